/* The table of formats, and the function that runs the reader of one. */
#include "postgres.h"

#include "formats/compression.h"
#include "formats/formats.h"

/* A format, under the name that users pass to etl_schema_parse(). */
typedef struct Format
{
	const char *name;
	EtlReader read;
	bool may_be_binary;
	bool may_be_gzip;
} Format;

/* Reads the format "etlantic", which is an observation's own JSON, and adds its one schema. */
static void
read_etlantic(EtlReading *reading)
{
	EtlJson json = etl_reading_json(reading);
	EtlObservation *observation = etl_observation_from_json(&json);
	EtlParsedSchema *schema = etl_reading_add_schema(reading, observation->subject, 0);

	if (reading->object != NULL && !etl_same_text(reading->object, observation->subject))
		etl_reading_reject_object(reading, schema->name ? etl_append_text(NIL, schema->name) : NIL);
	schema->shape = observation->shape;
	schema->provenance = etl_observation_provenance(observation);
	if (observation->subject != NULL && !etl_subject_is_uri(observation->subject))
	{
		List *parts = etl_subject_parts(observation->subject);

		schema->namespace = linitial(parts);
		schema->relation = lsecond(parts);
	}
}

static const Format formats[] = {
	{"avro", etl_read_avro, true},
	{"jsonschema", etl_read_jsonschema},
	{"protobuf", etl_read_protobuf, true},
	{"spark", etl_read_spark},
	{"delta", etl_read_delta, true},
	{"iceberg", etl_read_iceberg, .may_be_gzip = true},
	{"arrow", etl_read_arrow, true},
	{"parquet", etl_read_parquet, true},
	{"pandas", etl_read_pandas},
	{"polars", etl_read_polars, true},
	{"debezium", etl_read_debezium},
	{"odcs", etl_read_odcs},
	{"dbt", etl_read_dbt},
	{"information_schema", etl_read_information_schema},
	{"etlantic", read_etlantic},
};

/* Returns the format of this name, in any letter case.  An unknown name is an error. */
static const Format *
find_format(const char *name)
{
	List *names = NIL;

	for (size_t i = 0; i < lengthof(formats); i++)
	{
		if (pg_strcasecmp(formats[i].name, name) == 0)
			return &formats[i];
		names = etl_append_text(names, formats[i].name);
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown format \"%s\"", name),
			errhint("Use one of: %s.", etl_join(names, ", ")));
}

/*
 * Runs the reader of a format over a document, and returns a list of EtlParsedSchema.
 *
 * "object" picks a schema in a document that has several, and may be NULL.  The list has
 * exactly one schema unless "every_table" is set.  The result may point into the document and
 * into trees that the current memory context owns.
 */
List *
etl_read_document(EtlBytes document, const char *format_name, const char *object, bool every_table)
{
	const Format *format = find_format(format_name);
	EtlReading reading = {format->name, document, object, every_table};

	if (format->may_be_gzip && etl_is_gzip(document))
		reading.document = etl_gunzip(document, psprintf("%s document", format->name));
	if (!format->may_be_binary)
		etl_reading_require_text(&reading);
	format->read(&reading);
	if (!every_table && list_length(reading.schemas) != 1)
		elog(ERROR, "%s reader gave %d schemas", format->name, list_length(reading.schemas));
	return reading.schemas;
}
