/* Standing in for the rows that only the original of a scratch copy has. */
#include "postgres.h"

#include "hazard/omitted_rows.h"
#include "nodes/parsenodes.h"
#include "store/copied_tables.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

bool etl_rows_are_omitted;

/* The tables that this session may have emptied by DELETE or TRUNCATE. */
static List *deleted_from;

/* Notes that a table may no longer have the original's rows. */
void
etl_note_deletion(Oid relid)
{
	MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);

	deleted_from = list_append_unique_oid(deleted_from, relid);
	MemoryContextSwitchTo(outer);
}

/*
 * Returns how many rows a statement that changed none would have changed in the original.  That is
 * 0 unless it reads a table whose rows were left out, and then 1 or 2 for one row or several.
 */
uint64
etl_guess_changed_rows(const PlannedStmt *plan)
{
	const Plan *source = IsA(plan->planTree, ModifyTable) ? outerPlan(plan->planTree) : NULL;
	ListCell *cell;

	foreach(cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);
		bool is_only_written =
			plan->commandType == CMD_INSERT &&
			list_member_int(plan->resultRelations, foreach_current_index(cell) + 1);

		if (entry->rtekind == RTE_RELATION && !is_only_written &&
			etl_copied_table_lacks_rows(entry->relid))
			return source != NULL && source->plan_rows <= 1 ? 1 : 2;
	}
	return 0;
}

/* Raises the error that the original would, for a new NOT NULL column that has no default. */
void
etl_refuse_nulls_in_omitted_rows(Oid relid, const char *column)
{
	if (etl_copied_table_lacks_rows(relid) && !list_member_oid(deleted_from, relid))
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("column \"%s\" of relation \"%s\" would contain null values", column,
					   get_rel_name(relid)),
				errdetail("The table has rows in the database that was copied."),
				errhint("Give the column a default. If the table is in truth empty, check it with "
						"--with-data."));
}
