/* Carrying what the owner gave a sink over to its shadow table. */
#include "postgres.h"

#include "catalog/pg_policy.h"
#include "diff/lattice.h"
#include "inspect/scan.h"
#include "server/call.h"
#include "sink/belongings.h"
#include "sink/naming.h"
#include "sink/owner.h"
#include "utils/builtins.h"
#include "utils/ruleutils.h"

/* $1 is the sink's name, and $2 its shadow's. */
static List *
ask(const char *query, const EtlSink *sink)
{
	return etl_query_texts(query, list_make2(unconstify(char *, etl_table_sql(sink->name)),
											 unconstify(char *, etl_table_sql(sink->shadow))));
}

static List *
texts_from(const char *function, const EtlSink *sink)
{
	return ask(psprintf("SELECT * FROM etlantic.%s($1::regclass, $2)", function), sink);
}

/* The statements name the sink's columns, which the shadow may no longer have: so few are run. */
List *
etl_copy_belongings(EtlSink *sink)
{
	List *belongings = texts_from("sink_belongings", sink);
	List *statements = etl_labels_outside(belongings, sink->belongings);

	if (etl_labels_outside(sink->belongings, belongings) != NIL)
		statements = list_concat(texts_from("sink_strip", sink), belongings);
	sink->belongings = belongings;
	etl_execute(statements);
	return statements;
}

List *
etl_furnish_shadow(EtlSink *sink)
{
	List *statements =
		list_concat(texts_from("sink_strip", sink), texts_from("sink_settings", sink));

	etl_execute(statements);
	sink->parts = texts_from("sink_parts", sink);
	sink->naming = texts_from("sink_names", sink);
	sink->belongings = NIL;
	return list_concat(statements, etl_copy_belongings(sink));
}

List *
etl_parts_left_behind(const EtlSink *sink)
{
	return etl_labels_outside(
		ask("SELECT part FROM etlantic.sink_parts($1::regclass, $2) WHERE lacking", sink),
		sink->parts);
}

/* An index on a column that was renamed since is known only by how it was paired at first. */
EtlHandover
etl_prepare_handover(const EtlSink *sink)
{
	List *naming = texts_from("sink_names", sink);

	return (EtlHandover){ask("SELECT statement FROM etlantic.sink_views($1::regclass)", sink),
						 ask("SELECT role FROM etlantic.sink_views($1::regclass)", sink),
						 texts_from("sink_dependents", sink),
						 list_concat(naming, etl_labels_outside(sink->naming, naming))};
}

void
etl_repoint_dependents(const EtlSink *sink, const EtlHandover *handover)
{
	ListCell *view;
	ListCell *role;

	forboth(view, handover->views, role, handover->view_roles)
	{
		EtlImpersonation impersonation = etl_become(atooid(lfirst(role)), &sink->options);

		etl_execute(list_make1(lfirst(view)));
		etl_unbecome(impersonation);
	}
	etl_execute(handover->dependents);
}

/* Some may have gone with their columns, which is worth no notice.  etl_unbecome() ends that. */
void
etl_restore_names(const EtlHandover *handover)
{
	etl_execute(list_make1("SET LOCAL client_min_messages = warning"));
	etl_execute(handover->naming);
}

/* pg_get_expr() calls the table by its own name wherever a subquery refers to it. */
PG_FUNCTION_INFO_V1(etl_policy_clauses);
Datum
etl_policy_clauses(PG_FUNCTION_ARGS)
{
	const char *alias = etl_text_arg(fcinfo, 1, "alias");
	EtlScan scan =
		etl_scan(PolicyRelationId, PolicyOidIndexId, Anum_pg_policy_oid, PG_GETARG_OID(0));
	Form_pg_policy policy = etl_scan_next(&scan);
	const char *clauses = "";
	const char *trees[2];
	Oid relid;

	if (policy == NULL)
		PG_RETURN_NULL();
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
	PG_RETURN_TEXT_P(cstring_to_text(clauses));
}
