/* The extended statistics objects of a relation. */
#include "postgres.h"

#include "catalog/pg_statistic_ext.h"
#include "commands/comment.h"
#include "inspect/property_parts.h"

/* Returns the kinds of statistics that the current row asks for, or NULL if it has no choice. */
static const char *
kinds_sql(const EtlScan *scan)
{
	ArrayType *array = DatumGetArrayTypeP(etl_scan_datum(scan, Anum_pg_statistic_ext_stxkind));
	const char *letters = ARR_DATA_PTR(array);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	List *kinds = NIL;

	if (memchr(letters, STATS_EXT_NDISTINCT, count) != NULL)
		kinds = etl_append_text(kinds, "ndistinct");
	if (memchr(letters, STATS_EXT_DEPENDENCIES, count) != NULL)
		kinds = etl_append_text(kinds, "dependencies");
	if (memchr(letters, STATS_EXT_MCV, count) != NULL)
		kinds = etl_append_text(kinds, "mcv");
	return etl_list_sql(kinds);
}

static void
add_statistics(EtlInspection *inspection, const EtlScan *scan, Form_pg_statistic_ext row)
{
	EtlProperty *statistics = etl_shape_add_property(
		inspection->shape, &etl_statistics_property, NULL,
		etl_member_name_sql(inspection, row->stxnamespace, NameStr(row->stxname)));
	const int2vector *keys =
		(int2vector *) DatumGetPointer(etl_scan_datum(scan, Anum_pg_statistic_ext_stxkeys));
	const char *tree = etl_scan_text(scan, Anum_pg_statistic_ext_stxexprs);
	List *expressions = tree != NULL ? stringToNode(tree) : NIL;
	List *parts = NIL;
	bool is_unprinted = false;
	ListCell *cell;

	for (int i = 0; i < keys->dim1; i++)
		parts = etl_append_text(parts, etl_column_sql(inspection, keys->values[i]));
	foreach(cell, expressions)
	{
		const char *sql = etl_row_expression_sql(inspection, lfirst(cell), false);

		is_unprinted |= strcmp(sql, ETL_UNPRINTED) == 0;
		parts = lappend(parts, psprintf("(%s)", sql));
	}
	etl_property_set(statistics, "kinds", kinds_sql(scan));
	etl_property_set(statistics, "on", is_unprinted ? ETL_UNPRINTED : etl_list_sql(parts));
	etl_property_set(statistics, "statistics",
					 etl_statistics_target(scan, Anum_pg_statistic_ext_stxstattarget));
	etl_property_set(statistics, "owner", etl_role_sql(row->stxowner));
	etl_property_set(statistics, "comment", GetComment(row->oid, StatisticExtRelationId, 0));
	statistics->id = row->oid;
	statistics->definition_id =
		etl_definition_id_of_tree(psprintf("%u %u", row->oid, row->stxowner));
	statistics->predates_transaction = !etl_written_by_us(scan->tuple);
}

/* Adds the statistics objects on the relation, whichever schema they are in. */
void
etl_inspect_statistics(EtlInspection *inspection)
{
	EtlScan scan = etl_scan(StatisticExtRelationId, StatisticExtRelidIndexId,
							Anum_pg_statistic_ext_stxrelid, inspection->relation->relid);
	Form_pg_statistic_ext row;

	while ((row = etl_scan_next(&scan)) != NULL)
		add_statistics(inspection, &scan, row);
}
