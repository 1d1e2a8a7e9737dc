/* etl_schema_parse(): picks the reader of a format, and what all readers share. */
#include "postgres.h"

#include "formats/formats.h"
#include "formats/json_cursor.h"
#include "mb/pg_wchar.h"
#include "server/call.h"
#include "utils/builtins.h"

#define MAX_DOCUMENT_MB 512
#define MAX_NAMES_IN_HINT 20

typedef struct Format
{
	const char *name;
	EtlReader read;
	bool may_be_binary;
} Format;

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
	{"spark", etl_read_spark},
	{"delta", etl_read_delta},
	{"iceberg", etl_read_iceberg},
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

EtlParsedSchema *
etl_reading_add_schema(EtlReading *reading, const char *name, uint32 unstated)
{
	EtlParsedSchema *schema = palloc0(sizeof(EtlParsedSchema));

	schema->name = name;
	schema->shape = etl_shape_create();
	schema->shape->unstated = unstated;
	schema->provenance = (EtlProvenance){reading->format, ETL_VERSION, "declared", ETL_EXACT};
	reading->schemas = lappend(reading->schemas, schema);
	return schema;
}

void
etl_schema_add_limitation(EtlParsedSchema *schema, const char *sentence)
{
	ListCell *cell;

	foreach(cell, schema->provenance.limitations)
	{
		if (strcmp(lfirst(cell), sentence) == 0)
			return;
	}
	schema->provenance.limitations = etl_append_text(schema->provenance.limitations, sentence);
}

void
etl_reading_require_text(const EtlReading *reading)
{
	size_t valid;

	if (reading->document.length > (size_t) MAX_DOCUMENT_MB << 20)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s document is larger than %d MB", reading->format, MAX_DOCUMENT_MB));
	valid =
		pg_encoding_verifymbstr(PG_UTF8, reading->document.data, (int) reading->document.length);
	if (valid < reading->document.length)
		etl_json_syntax_error(reading->document, valid, psprintf("%s document", reading->format),
							  ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
							  "expected uncompressed text in UTF-8");
}

EtlJson
etl_reading_json(const EtlReading *reading)
{
	return etl_json_parse_bounded(reading->document, psprintf("%s document", reading->format),
								  ETL_BAD_DOCUMENT);
}

void
etl_reading_reject_object(const EtlReading *reading, const List *names)
{
	List *shown = list_truncate(list_copy(names), MAX_NAMES_IN_HINT);

	ereport(ERROR, errcode(reading->object ? ERRCODE_UNDEFINED_OBJECT : ETL_BAD_DOCUMENT),
			reading->object != NULL
				? errmsg("%s document has no object \"%s\"", reading->format, reading->object)
				: errmsg("%s document holds %d schemas", reading->format, list_length(names)),
			names != NIL ? errhint("Pass one of these as \"object\": %s%s.", etl_join(shown, ", "),
								   list_length(names) > MAX_NAMES_IN_HINT ? ", ..." : "")
						 : 0);
}

List *
etl_read_document(EtlBytes document, const char *format_name, const char *object, bool every_table)
{
	const Format *format = find_format(format_name);
	EtlReading reading = {format->name, document, object, every_table};

	if (!format->may_be_binary)
		etl_reading_require_text(&reading);
	format->read(&reading);
	if (!every_table && list_length(reading.schemas) != 1)
		elog(ERROR, "%s reader gave %d schemas", format->name, list_length(reading.schemas));
	return reading.schemas;
}

EtlBytes
etl_document_of_text(text *document)
{
	EtlBytes bytes = etl_bytes_of_varlena(document);
	const char *utf8 = pg_server_to_any(bytes.data, (int) bytes.length, PG_UTF8);

	return utf8 == bytes.data ? bytes : (EtlBytes){utf8, strlen(utf8)};
}

static Datum
parse(FunctionCallInfo fcinfo, EtlBytes document)
{
	const char *format = etl_text_arg(fcinfo, 1, "format");
	EtlParsedSchema *schema =
		linitial(etl_read_document(document, format, etl_optional_text_arg(fcinfo, 2), false));
	const char *subject = schema->namespace != NULL && schema->relation != NULL
							  ? etl_subject_name(schema->namespace, schema->relation)
							  : NULL;

	return etl_observation_datum(etl_observe(subject, schema->shape, &schema->provenance));
}

PG_FUNCTION_INFO_V1(etl_schema_parse_text);
Datum
etl_schema_parse_text(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	return parse(fcinfo, etl_document_of_text(PG_GETARG_TEXT_PP(0)));
}

PG_FUNCTION_INFO_V1(etl_schema_parse_bytea);
Datum
etl_schema_parse_bytea(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	return parse(fcinfo, etl_bytes_of_varlena(PG_GETARG_BYTEA_PP(0)));
}
