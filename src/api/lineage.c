/* The SQL functions of lineage: loading a source, and the impact of a change set. */
#include "postgres.h"

#include "lineage/impact.h"
#include "lineage/loaded.h"
#include "server/call.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/varlena.h"

#define MAX_SOURCE_BYTES 200

/* Returns the comma-separated items of the argument "namespace", or NIL if it is null. */
static List *
namespace_argument(FunctionCallInfo fcinfo)
{
	const char *text = etl_optional_text_arg(fcinfo, 3);
	List *namespaces = NIL;

	if (text != NULL && (!SplitGUCList(pstrdup(text), ',', &namespaces) || namespaces == NIL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid namespace \"%s\"", text),
				errhint("Separate namespaces with commas, and double-quote one that has a space."));
	return namespaces;
}

/*
 * etl_lineage_load(document, format, source, namespace) replaces the lineage of a source
 * with what the document says, and returns a row for each warning.
 */
PG_FUNCTION_INFO_V1(etl_lineage_load);
Datum
etl_lineage_load(PG_FUNCTION_ARGS)
{
	const char *format = etl_text_arg(fcinfo, 1, "format");
	const char *source = etl_text_arg(fcinfo, 2, "source");
	List *namespaces = namespace_argument(fcinfo);
	EtlRows *rows = etl_rows_begin(fcinfo);
	List *warnings;
	ListCell *cell;

	etl_require_arg(fcinfo, 0, "document");
	if (source[0] == '\0' || strlen(source) > MAX_SOURCE_BYTES)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the name of a source must have 1 to %d bytes", MAX_SOURCE_BYTES));
	etl_require_some_right(ETL_RIGHT_RECORD);
	etl_prepare_to_write("etl_lineage_load");

	warnings =
		etl_load_lineage(source, format, etl_document_of_text(PG_GETARG_TEXT_PP(0)), namespaces);
	foreach(cell, warnings)
	{
		etl_rows_add_text(rows, ((EtlWarning *) lfirst(cell))->code);
		etl_rows_add_text(rows, ((EtlWarning *) lfirst(cell))->message);
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}

/*
 * etl_schema_impact(change_set) returns a row for each change and each consumer, or column
 * of one, that reads the subject directly or indirectly.  The caller needs the right to
 * read the subject.
 */
PG_FUNCTION_INFO_V1(etl_schema_impact);
Datum
etl_schema_impact(PG_FUNCTION_ARGS)
{
	const EtlChangeSet *set = ETL_GETARG_CHANGE_SET(0);
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	if (set->subject == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("change set has no subject, so its consumers cannot be found"),
				errhint("Compare with a baseline that has one, such as etl_schema('orders')."));
	etl_require_right(ETL_RIGHT_READ, set->subject);
	foreach(cell, etl_lineage_impact(set))
	{
		const EtlConsequence *consequence = lfirst(cell);

		etl_rows_add_text(rows, consequence->consumer);
		etl_rows_add_text(rows, consequence->kind);
		etl_rows_add_text(rows, consequence->change->path);
		etl_rows_add_text(rows, consequence->consumer_path);
		etl_rows_add_int(rows, consequence->depth);
		etl_rows_add(rows, etl_text_array(consequence->via), false);
		etl_rows_add_text(rows, etl_reach_verdicts.words[consequence->verdict]);
		etl_rows_add_text(rows, etl_severities.words[consequence->severity]);
		etl_rows_add_text(rows, consequence->reason);
		etl_rows_add_text(rows, etl_change_kinds.words[consequence->change->kind]);
		etl_rows_add_text(rows, consequence->owner);
		etl_rows_add_text(rows, consequence->source);
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}
