/* The hooks that see rows change.  In a transaction that has run no DDL, each tests only flags. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "executor/executor.h"
#include "hazard/changed_rows.h"
#include "hazard/log.h"
#include "hazard/omitted_rows.h"
#include "parser/parsetree.h"
#include "tcop/utility.h"

bool etl_count_changed_rows;

static ExecutorEnd_hook_type previous_executor_end;
static ProcessUtility_hook_type previous_process_utility;

static void
count_query(const QueryDesc *query)
{
	const PlannedStmt *plan = query->plannedstmt;
	uint64 rows = query->estate->es_processed;
	List *relids = NIL;
	ListCell *cell;

	if (plan->resultRelations == NIL || (query->estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY))
		return;

	/* The executor does not count the rows that a WITH clause changes. */
	if (plan->hasModifyingCTE)
		rows = Max(rows, 1);
	if (rows == 0 && etl_rows_are_omitted)
		rows = etl_guess_changed_rows(plan);
	if (rows == 0)
		return;
	foreach(cell, plan->resultRelations)
		relids = lappend_oid(relids, rt_fetch(lfirst_int(cell), plan->rtable)->relid);
	etl_log_changed_rows(relids, rows);
	list_free(relids);
}

static void
on_executor_end(QueryDesc *query)
{
	const PlannedStmt *plan = query->plannedstmt;
	ListCell *cell;

	if (etl_count_changed_rows && etl_log_has_locks())
		count_query(query);
	if (etl_rows_are_omitted && (query->operation == CMD_DELETE || plan->hasModifyingCTE))
	{
		foreach(cell, plan->resultRelations)
			etl_note_deletion(rt_fetch(lfirst_int(cell), plan->rtable)->relid);
	}
	(previous_executor_end != NULL ? previous_executor_end : standard_ExecutorEnd)(query);
}

/* Counts COPY FROM, which does not go through the executor. */
static void
on_utility(PlannedStmt *plan, const char *text, bool read_only_tree, ProcessUtilityContext context,
		   ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination,
		   QueryCompletion *completion)
{
	const CopyStmt *copy = (const CopyStmt *) plan->utilityStmt;
	bool counts = etl_count_changed_rows && IsA(copy, CopyStmt) && copy->is_from &&
				  completion != NULL && etl_log_has_locks();

	(previous_process_utility != NULL ? previous_process_utility : standard_ProcessUtility)(
		plan, text, read_only_tree, context, parameters, environment, destination, completion);
	if (counts && completion->nprocessed > 0)
		etl_log_changed_rows(list_make1_oid(RangeVarGetRelid(copy->relation, NoLock, true)),
							 completion->nprocessed);
}

/* Installs the hooks. */
void
etl_changed_rows_init(void)
{
	previous_executor_end = ExecutorEnd_hook;
	ExecutorEnd_hook = on_executor_end;
	previous_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}
