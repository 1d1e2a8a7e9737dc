/*
 * A view's query.  pg_get_viewdef() would read pg_rewrite through SQL, with the
 * transaction's snapshot and the caller's privileges.
 */
#include "postgres.h"

#include "catalog/pg_rewrite.h"
#include "inspect/inspection.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

static void name_outputs(Query *query, const List *columns);

/* Applies name_outputs() to each SELECT of a UNION, INTERSECT or EXCEPT. */
static void
name_set_operation_outputs(Node *operation, const Query *query, const List *columns)
{
	check_stack_depth();
	if (IsA(operation, RangeTblRef))
		name_outputs(rt_fetch(((RangeTblRef *) operation)->rtindex, query->rtable)->subquery,
					 columns);
	else
	{
		name_set_operation_outputs(((SetOperationStmt *) operation)->larg, query, columns);
		name_set_operation_outputs(((SetOperationStmt *) operation)->rarg, query, columns);
	}
}

/*
 * Names the query's outputs after the view's columns.  The stored query keeps the names
 * that it was created with, whereas a dump has the present ones.
 */
static void
name_outputs(Query *query, const List *columns)
{
	ListCell *target;
	ListCell *column;

	forboth(target, query->targetList, column, columns)
		lfirst_node(TargetEntry, target)->resname = pstrdup(((EtlField *) lfirst(column))->name);
	if (query->setOperations != NULL)
		name_set_operation_outputs(query->setOperations, query, columns);
}

static void
print_query(EtlText *text, Node *query)
{
	const char *sql = pg_get_querydef(etl_query_as_restored(castNode(Query, query)), false);

	etl_text_add(text, sql + strspn(sql, " "));
}

/* Sets the shape's query to that of the inspected view or materialized view. */
void
etl_inspect_view_query(EtlInspection *inspection)
{
	HeapTuple rule = SearchSysCache2(RULERELNAME, ObjectIdGetDatum(inspection->relation->relid),
									 CStringGetDatum(ViewSelectRuleName));
	EtlText body = etl_text_begin(inspection);
	const char *tree;
	Query *query;
	bool isnull;

	if (!HeapTupleIsValid(rule))
		elog(ERROR, "cache lookup failed for the query of %s", inspection->relation->subject);
	tree =
		TextDatumGetCString(SysCacheGetAttr(RULERELNAME, rule, Anum_pg_rewrite_ev_action, &isnull));
	query = linitial_node(Query, stringToNode(tree));
	name_outputs(query, inspection->shape->root.children);
	etl_print(&body, print_query, (Node *) query);

	inspection->shape->query = palloc(sizeof(EtlExpression));
	*inspection->shape->query =
		etl_text_end(&body, etl_definition_id_of_tree(etl_tree_identity(tree)), rule);
	ReleaseSysCache(rule);
}
