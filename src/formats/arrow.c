/*
 * The reader of the format "arrow".  It passes an IPC file or stream to arrow_ipc.c, and itself
 * decodes the JSON that Arrow's integration tests use.
 */
#include "postgres.h"

#include "formats/arrow.h"
#include "formats/formats.h"
#include "formats/frames.h"
#include "formats/parquet.h"

/* Each word stands at the number that Schema.fbs gives it. */
static const char *const kind_words[] = {NULL,
										 "null",
										 "int",
										 "floatingpoint",
										 "binary",
										 "utf8",
										 "bool",
										 "decimal",
										 "date",
										 "time",
										 "timestamp",
										 "interval",
										 "list",
										 "struct",
										 "union",
										 "fixedsizebinary",
										 "fixedsizelist",
										 "map",
										 "duration",
										 "largebinary",
										 "largeutf8",
										 "largelist",
										 "runendencoded",
										 "binaryview",
										 "utf8view",
										 "listview",
										 "largelistview"};
static const char *const precision_words[] = {"HALF", "SINGLE", "DOUBLE"};
static const char *const date_words[] = {"DAY", "MILLISECOND"};
static const char *const time_words[] = {"SECOND", "MILLISECOND", "MICROSECOND", "NANOSECOND"};
static const char *const interval_words[] = {"YEAR_MONTH", "DAY_TIME", "MONTH_DAY_NANO"};
static const char *const mode_words[] = {"SPARSE", "DENSE"};

static const EtlVocabulary kinds = ETL_VOCABULARY("type", kind_words);

/* The kinds whose variant is a word.  The noun is also the word's key. */
static const EtlVocabulary variants[ETL_LAST_ARROW_KIND + 1] = {
	[ETL_ARROW_FLOAT] = ETL_VOCABULARY("precision", precision_words),
	[ETL_ARROW_DATE] = ETL_VOCABULARY("unit", date_words),
	[ETL_ARROW_TIME] = ETL_VOCABULARY("unit", time_words),
	[ETL_ARROW_TIMESTAMP] = ETL_VOCABULARY("unit", time_words),
	[ETL_ARROW_DURATION] = ETL_VOCABULARY("unit", time_words),
	[ETL_ARROW_INTERVAL] = ETL_VOCABULARY("unit", interval_words),
	[ETL_ARROW_UNION] = ETL_VOCABULARY("mode", mode_words)};

/* Returns the member "key", which must be present and fit in 32 bits. */
static int32
need_int(const EtlJson *object, const char *key)
{
	EtlJson member = etl_json_require(object, key);

	return (int32) etl_json_int(&member, PG_INT32_MIN, PG_INT32_MAX);
}

/* Returns the position in the vocabulary of the member "key", which must be one of its words. */
static int
need_word(const EtlJson *object, const char *key, const EtlVocabulary *vocabulary)
{
	EtlJson member = etl_json_require(object, key);

	return etl_json_word(&member, vocabulary);
}

/* Returns the result of a type's lookup, or raises an error if there was no type of that width. */
static const EtlArrowType *
require_known_width(const EtlJson *json, const EtlArrowType *type)
{
	if (type == NULL)
		etl_json_error(json, "the type cannot have this \"bitWidth\"");
	return type;
}

/* Returns the integer type that "bitWidth" and "isSigned" describe. */
static const EtlArrowType *
read_int_type(const EtlJson *json)
{
	return require_known_width(
		json,
		etl_arrow_int_type(need_int(json, "bitWidth"), etl_json_get_bool(json, "isSigned", false)));
}

/*
 * Returns the type that a "type" object describes, and stores its size, scale or zone in the
 * field.
 */
static const EtlArrowType *
read_type(EtlArrowField *field, const EtlJson *json)
{
	EtlArrowKind kind = need_word(json, "name", &kinds);
	int32 variant = 0;

	if (kind == ETL_ARROW_INT)
		return read_int_type(json);
	if (variants[kind].noun != NULL)
		variant = need_word(json, variants[kind].noun, &variants[kind]);
	if (kind == ETL_ARROW_DECIMAL)
	{
		field->size = need_int(json, "precision");
		field->scale = need_int(json, "scale");
		variant = (int32) etl_json_get_int(json, "bitWidth", 0, PG_INT32_MAX, 128);
	}
	else if (kind == ETL_ARROW_FIXED_BINARY || kind == ETL_ARROW_FIXED_LIST)
		field->size = need_int(json, kind == ETL_ARROW_FIXED_LIST ? "listSize" : "byteWidth");
	else if (kind == ETL_ARROW_TIMESTAMP)
		field->zone = etl_json_get_string(json, "timezone");
	return require_known_width(json, etl_arrow_type(kind, variant));
}

/* Returns the string member "key", which must be present, in UTF-8. */
static EtlBytes
need_bytes(const EtlJson *object, const char *key)
{
	const char *utf8 = etl_to_utf8(etl_json_need_string(object, key));

	return (EtlBytes){utf8, strlen(utf8)};
}

/* Passes each pair of a field's "metadata" array to etl_arrow_note_metadata(). */
static void
read_metadata(EtlArrowField *field, const EtlJson *pairs)
{
	for (int i = 0; i < etl_json_length(pairs); i++)
	{
		EtlJson pair = etl_json_item(pairs, i);
		EtlRegion value = {"metadata value", need_bytes(&pair, "value")};

		etl_arrow_note_metadata(field, need_bytes(&pair, "key"), &value);
	}
}

/* Adds the fields of a JSON array, and their descendants, as children of "parent". */
static void
read_fields(EtlArrowField *parent, const EtlJson *fields)
{
	for (int i = 0; i < etl_json_length(fields); i++)
	{
		EtlJson json = etl_json_item(fields, i);
		EtlArrowField *field = etl_arrow_add_child(parent, etl_json_need_string(&json, "name"),
												   etl_json_get_bool(&json, "nullable", true));
		EtlJson type = etl_json_require(&json, "type");
		EtlJson dictionary = etl_json_member(&json, "dictionary");
		EtlJson metadata = etl_json_member(&json, "metadata");
		EtlJson children = etl_json_member(&json, "children");

		field->type = read_type(field, &type);
		if (dictionary.value != NULL)
		{
			EtlJson index = etl_json_require(&dictionary, "indexType");

			field->index_type = read_int_type(&index);
			field->is_ordered = etl_json_get_bool(&dictionary, "isOrdered", false);
		}
		read_metadata(field, &metadata);
		read_fields(field, &children);
	}
}

/* Fills the schema from a JSON document, which is a whole test file or only its schema. */
static void
read_json_document(const EtlReading *reading, EtlParsedSchema *schema)
{
	EtlJson fields = etl_json_require(etl_reading_json_schema(reading), "fields");
	EtlArrowField *root = etl_arrow_root();

	read_fields(root, &fields);
	etl_arrow_map_schema(schema, root);
}

/* Reads an Arrow IPC file or stream, or Arrow's JSON, and adds its one schema to the reading. */
void
etl_read_arrow(EtlReading *reading)
{
	EtlParsedSchema *schema = etl_reading_add_only_schema(reading);

	if (etl_arrow_is_ipc(reading->document))
		etl_arrow_read_ipc(schema, reading->document, "arrow file");
	else if (etl_bytes_start_with(etl_skip_preamble(reading->document), "{"))
	{
		etl_reading_require_text(reading);
		read_json_document(reading, schema);
	}
	else
		ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
				errmsg("invalid arrow document: it is no IPC file, IPC stream or JSON object"),
				etl_bytes_start_with(reading->document, "FEA1")
					? errhint("This is version 1 of Feather. Write the file as version 2.")
				: etl_parquet_is_file(reading->document)
					? errhint("This is a Parquet file. Read it with the format \"parquet\".")
					: errhint("Pass a binary file as bytea, and name the format that it has."));
}
