/* SQL functions that read schemas in outside formats.  They read no table, so they need no right.
 */
#include "postgres.h"

#include "formats/delta_checkpoint.h"
#include "server/call.h"
#include "utils/builtins.h"

/*
 * Reads a document with the call's arguments "format" and "object", and returns its schema as an
 * observation.  That has a subject only if the document names both a namespace and a table.
 */
static Datum
parse_document(FunctionCallInfo fcinfo, EtlBytes document)
{
	const char *format = etl_text_arg(fcinfo, 1, "format");
	EtlParsedSchema *schema =
		linitial(etl_read_document(document, format, etl_optional_text_arg(fcinfo, 2), false));
	const char *subject = schema->namespace != NULL && schema->relation != NULL
							  ? etl_subject_name(schema->namespace, schema->relation)
							  : NULL;

	return etl_observation_datum(etl_observe(subject, schema->shape, &schema->provenance));
}

/* etl_schema_parse(text, format, object) returns the document's schema, or NULL for NULL. */
PG_FUNCTION_INFO_V1(etl_schema_parse_text);
Datum
etl_schema_parse_text(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	return parse_document(fcinfo, etl_document_of_text(PG_GETARG_TEXT_PP(0)));
}

/* etl_schema_parse(bytea, format, object) does the same for a binary file, or for text in UTF-8. */
PG_FUNCTION_INFO_V1(etl_schema_parse_bytea);
Datum
etl_schema_parse_bytea(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	return parse_document(fcinfo, etl_bytes_of_varlena(PG_GETARG_BYTEA_PP(0)));
}

/* etlantic.checkpoint_parts(tail) lists the parts of a Delta checkpoint that hold its schema. */
PG_FUNCTION_INFO_V1(etl_delta_checkpoint_parts);
Datum
etl_delta_checkpoint_parts(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(
		cstring_to_text(etl_checkpoint_parts(etl_bytes_of_varlena(PG_GETARG_BYTEA_PP(0)))));
}

/* etlantic.checkpoint_action(tail, parts) returns the "metaData" action in those parts, or NULL. */
PG_FUNCTION_INFO_V1(etl_delta_checkpoint_action);
Datum
etl_delta_checkpoint_action(PG_FUNCTION_ARGS)
{
	EtlBytes parts = etl_bytes_of_varlena(PG_GETARG_BYTEA_PP(1));
	char *action = etl_checkpoint_action(etl_bytes_of_varlena(PG_GETARG_BYTEA_PP(0)), &parts);

	if (action == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(action));
}
