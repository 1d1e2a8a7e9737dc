/*
 * What every reader uses: adding a schema and its limitations, and checking and parsing the
 * document.
 */
#include "postgres.h"

#include "formats/json_cursor.h"
#include "formats/reader.h"
#include "mb/pg_wchar.h"

#define MAX_NAMES_IN_HINT 20

/*
 * Appends an empty schema to the reading, and returns it.  "name" may be NULL.  "unstated" has
 * the ETL_FACET() bits of what the source cannot state.
 */
EtlParsedSchema *
etl_reading_add_schema(EtlReading *reading, const char *name, uint32 unstated)
{
	EtlParsedSchema *schema = palloc0(sizeof(EtlParsedSchema));

	Assert((unstated & ~ETL_ALL_FACETS) == 0);
	schema->name = name;
	schema->shape = etl_shape_create();
	schema->shape->unstated = unstated;
	schema->provenance = (EtlProvenance){reading->format, ETL_VERSION, "declared", ETL_EXACT};
	reading->schemas = lappend(reading->schemas, schema);
	return schema;
}

/*
 * Adds a sentence on what the source could not tell to the schema's provenance, unless it is
 * there already.
 */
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

/*
 * Raises an error unless the document is valid UTF-8 and within the size limit for text.
 * etl_read_document() does this for every format but those that may be binary.
 */
void
etl_reading_require_text(const EtlReading *reading)
{
	size_t valid;

	if (reading->document.length > (size_t) ETL_MAX_DOCUMENT_MB << 20)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s document is larger than %d MB", reading->format, ETL_MAX_DOCUMENT_MB));
	valid =
		pg_encoding_verifymbstr(PG_UTF8, reading->document.data, (int) reading->document.length);
	if (valid < reading->document.length)
		etl_json_syntax_error(reading->document, valid, psprintf("%s document", reading->format),
							  ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
							  "expected uncompressed text in UTF-8");
}

/* Parses the whole document as JSON, within the limits on a tree's size, and returns its root. */
EtlJson
etl_reading_json(const EtlReading *reading)
{
	return etl_json_parse_bounded(reading->document, psprintf("%s document", reading->format),
								  ETL_BAD_DOCUMENT);
}

/*
 * Raises the error for an object that the document does not have or, if the reading names none,
 * for a document in which one must be named.  The hint lists the first of the valid names.
 */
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

/* Returns a text value as the UTF-8 that readers take.  It may point into the value. */
EtlBytes
etl_document_of_text(text *document)
{
	EtlBytes bytes = etl_bytes_of_varlena(document);
	const char *utf8 = pg_server_to_any(bytes.data, (int) bytes.length, PG_UTF8);

	return utf8 == bytes.data ? bytes : (EtlBytes){utf8, strlen(utf8)};
}
