/* Carrying what the owner gave a sink over to its shadow table. */
#include "postgres.h"

#include "catalog/pg_policy.h"
#include "diff/lattice.h"
#include "inspect/scan.h"
#include "sink/naming.h"
#include "sink/owner.h"
#include "sink/properties.h"
#include "utils/builtins.h"
#include "utils/ruleutils.h"

/* Runs a query with the sink's name as $1 and its shadow's as $2, and returns the first column. */
static List *
query_texts(const char *query, const EtlSink *sink)
{
	Assert(sink->shadow != NULL);
	return etl_query_texts(query, list_make2(unconstify(char *, etl_table_sql(sink->name)),
											 unconstify(char *, etl_table_sql(sink->shadow))));
}

/* Returns the first column of one of our SQL functions that take a sink and its shadow. */
static List *
texts_from(const char *function, const EtlSink *sink)
{
	return query_texts(psprintf("SELECT * FROM etlantic.%s($1::regclass, $2)", function), sink);
}

/*
 * Brings the shadow's properties up to the sink's, and returns the SQL that it executed.  The
 * statements name the sink's columns, which the shadow may no longer have, so unless a property
 * has gone it runs only the new ones.
 */
List *
etl_shadow_copy_properties(EtlSink *sink)
{
	List *properties = texts_from("sink_properties", sink);
	List *statements = etl_labels_outside(properties, sink->properties);

	if (etl_labels_outside(sink->properties, properties) != NIL)
		statements = list_concat(texts_from("sink_strip", sink), properties);
	sink->properties = properties;
	etl_execute(statements);
	return statements;
}

/*
 * Gives a shadow that was just made with LIKE the sink's settings and properties, and notes in
 * the sink what the swap will need.  Returns the SQL that it executed.
 */
List *
etl_shadow_initialize(EtlSink *sink)
{
	List *statements =
		list_concat(texts_from("sink_strip", sink), texts_from("sink_settings", sink));

	etl_execute(statements);
	sink->parts = texts_from("sink_parts", sink);
	sink->naming = texts_from("sink_names", sink);
	sink->properties = NIL;
	return list_concat(statements, etl_shadow_copy_properties(sink));
}

/*
 * Returns the columns, indexes and checks that the sink has gained since the resync began, and
 * that the shadow lacks.
 */
List *
etl_shadow_missing_parts(const EtlSink *sink)
{
	return etl_labels_outside(
		query_texts("SELECT part FROM etlantic.sink_parts($1::regclass, $2) WHERE lacking", sink),
		sink->parts);
}

/*
 * Returns the statements for after the swap, which have to be written before the tables change
 * their names.  An index on a column that was renamed since is known only by how it was paired
 * at first.
 */
EtlSwapPlan
etl_plan_swap(const EtlSink *sink)
{
	List *naming = texts_from("sink_names", sink);

	return (EtlSwapPlan){
		query_texts("SELECT statement FROM etlantic.sink_views($1::regclass)", sink),
		query_texts("SELECT role FROM etlantic.sink_views($1::regclass)", sink),
		texts_from("sink_dependents", sink),
		list_concat(naming, etl_labels_outside(sink->naming, naming))};
}

/*
 * Points the views and other dependents of the old table at the new one.  Call it once the
 * shadow has the sink's name.
 */
void
etl_redefine_dependents(const EtlSink *sink, const EtlSwapPlan *plan)
{
	ListCell *view;
	ListCell *role;

	forboth(view, plan->views, role, plan->view_roles)
	{
		EtlSavedRole saved_role = etl_switch_role(atooid(lfirst(role)), &sink->options);

		etl_execute(list_make1(lfirst(view)));
		etl_restore_role(saved_role);
	}
	etl_execute(plan->dependents);
}

/*
 * Gives the new table's indexes and sequences the names of the old one's, once that is dropped.
 * Some may have gone with their columns, so notices are off until the caller's
 * etl_restore_role().
 */
void
etl_restore_names(const EtlSwapPlan *plan)
{
	etl_execute(list_make1("SET LOCAL client_min_messages = warning"));
	etl_execute(plan->naming);
}

/*
 * Returns a row security policy's USING and WITH CHECK clauses, written for a table named
 * "alias"; or NULL if there is no such policy.  pg_get_expr() will not do, because it uses the
 * table's own name wherever a subquery refers to it.
 */
const char *
etl_deparse_policy(Oid policy_id, const char *alias)
{
	EtlScan scan = etl_scan(PolicyRelationId, PolicyOidIndexId, Anum_pg_policy_oid, policy_id);
	Form_pg_policy policy = etl_scan_next(&scan);
	const char *clauses = "";
	const char *trees[2];
	Oid relid;

	if (policy == NULL)
		return NULL;
	relid = policy->polrelid;
	trees[0] = etl_scan_text(&scan, Anum_pg_policy_polqual);
	trees[1] = etl_scan_text(&scan, Anum_pg_policy_polwithcheck);
	etl_scan_end(&scan);
	for (size_t i = 0; i < lengthof(trees); i++)
	{
		if (trees[i] != NULL)
			clauses = psprintf("%s %s (%s)", clauses, i == 0 ? "USING" : "WITH CHECK",
							   deparse_expression(stringToNode(trees[i]),
												  deparse_context_for(alias, relid), false, false));
	}
	return clauses;
}
