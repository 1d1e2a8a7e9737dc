/* Choosing subjects, for the functions that take a list of names and patterns. */
#include "postgres.h"

#include "access/transam.h"
#include "capture/reference.h"
#include "inspect/catalog/catalog.h"
#include "inspect/catalog/scan.h"
#include "model/call.h"
#include "store/rights.h"
#include "store/settings.h"

PG_FUNCTION_INFO_V1(etl_patterns);
Datum
etl_patterns(PG_FUNCTION_ARGS)
{
	List *patterns = NIL;
	ListCell *cell;

	foreach(cell, etl_text_list(PG_GETARG_DATUM(0)))
	{
		const char *name = lfirst(cell);

		if (strchr(name, '*') == NULL)
			name = etl_subject_resolve(name);
		patterns = etl_append_text(patterns, etl_pattern_canonical(name));
	}
	return etl_text_array(patterns);
}

PG_FUNCTION_INFO_V1(etl_matches);
Datum
etl_matches(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		etl_any_pattern_matches(etl_text_list(PG_GETARG_DATUM(1)),
								etl_subject_unquoted(etl_text_arg(fcinfo, 0, "subject"))));
}

PG_FUNCTION_INFO_V1(etl_watched_relations);
Datum
etl_watched_relations(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	EtlScan scan = etl_scan(RelationRelationId, InvalidOid, 0, InvalidOid);
	List *relids = NIL;
	Form_pg_class row;
	ListCell *cell;

	etl_require_clearance(NULL);
	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->oid >= FirstNormalObjectId && etl_relation_kind_has_shape(row->relkind) &&
			!row->relispartition)
			relids = lappend_oid(relids, row->oid);
	}
	foreach(cell, relids)
	{
		const EtlRelation *relation = etl_relation_describe(lfirst_oid(cell), NULL);

		if (relation == NULL || !etl_relation_is_users(relation) ||
			!etl_name_is_watched(etl_settings(), relation->subject))
			continue;
		etl_rows_add_text(rows, relation->subject);
		etl_rows_add(rows, ObjectIdGetDatum(relation->relid), false);
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}
