/*
 * Whether a relation that is no table can be read and written.  For views this follows the server's
 * relation_is_updatable(), which cannot be used because it waits for locks.
 */
#include "postgres.h"

#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "foreign/foreign.h"
#include "inspect/property_parts.h"
#include "model/property_privileges.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#define ALL_WRITES (ACL_INSERT | ACL_UPDATE | ACL_DELETE)

/* The ways in which a view takes writes, as sets of privileges. */
typedef struct ViewWrites
{
	uint32 handled; /* by its own rules and triggers */
	uint32 passed;	/* on to "base" */
	Oid base;
} ViewWrites;

/* Notes the writes that the server would turn into writes of the one relation that a query reads.
 */
static void
note_automatic_writes(ViewWrites *writes, Query *query)
{
	if (view_query_is_auto_updatable(query, false) != NULL)
		return;

	/* Only DELETE works without a column that can be written. */
	writes->passed = view_query_is_auto_updatable(query, true) == NULL ? ALL_WRITES : ACL_DELETE;
	writes->base =
		rt_fetch(linitial_node(RangeTblRef, query->jointree->fromlist)->rtindex, query->rtable)
			->relid;
}

static ViewWrites
view_writes(Oid view)
{
	EtlScan scan =
		etl_scan(RewriteRelationId, RewriteRelRulenameIndexId, Anum_pg_rewrite_ev_class, view);
	ViewWrites writes = {0};
	Form_pg_rewrite rule;
	Form_pg_trigger trigger;

	while ((rule = etl_scan_next(&scan)) != NULL)
	{
		CmdType event = (CmdType) (rule->ev_type - '0');

		if (event == CMD_SELECT)
			note_automatic_writes(
				&writes, linitial_node(
							 Query, stringToNode(etl_scan_text(&scan, Anum_pg_rewrite_ev_action))));
		else if (rule->is_instead &&
				 stringToNode(etl_scan_text(&scan, Anum_pg_rewrite_ev_qual)) == NULL)
			writes.handled |= event == CMD_INSERT	? ACL_INSERT
							  : event == CMD_UPDATE ? ACL_UPDATE
													: ACL_DELETE;
	}
	scan = etl_scan(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, view);
	while ((trigger = etl_scan_next(&scan)) != NULL)
	{
		if (TRIGGER_FOR_INSTEAD(trigger->tgtype))
			writes.handled |= (TRIGGER_FOR_INSERT(trigger->tgtype) ? ACL_INSERT : 0) |
							  (TRIGGER_FOR_UPDATE(trigger->tgtype) ? ACL_UPDATE : 0) |
							  (TRIGGER_FOR_DELETE(trigger->tgtype) ? ACL_DELETE : 0);
	}
	return writes;
}

/* Returns the writes that reach a table, a rule or a trigger through any number of views. */
static uint32
effective_writes(ViewWrites writes)
{
	List *visited = NIL;

	while (writes.passed != 0 && get_rel_relkind(writes.base) == RELKIND_VIEW)
	{
		ViewWrites inner;

		/* CREATE OR REPLACE VIEW can make views that read each other. */
		if (list_member_oid(visited, writes.base))
			return writes.handled;
		visited = lappend_oid(visited, writes.base);
		inner = view_writes(writes.base);
		writes = (ViewWrites){writes.handled | (writes.passed & inner.handled),
							  writes.passed & inner.passed, inner.base};
	}
	return writes.handled | writes.passed;
}

static bool
is_populated(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool populated;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	populated = ((Form_pg_class) GETSTRUCT(tuple))->relispopulated;
	ReleaseSysCache(tuple);
	return populated;
}

/* Returns whether a foreign table's wrapper has a handler.  It does not load or call that. */
static bool
has_handler(Oid relid)
{
	Oid wrapper = GetForeignServer(GetForeignTable(relid)->serverid)->fdwid;

	return OidIsValid(GetForeignDataWrapper(wrapper)->fdwhandler);
}

/* Adds what can be done with the inspected view, materialized view or foreign table. */
void
etl_inspect_operations(EtlInspection *inspection)
{
	const EtlRelation *relation = inspection->relation;
	EtlProperty *operations =
		etl_shape_add_property(inspection->shape, &etl_operations_property, NULL, NULL);
	uint32 working = 0;

	if (relation->kind == RELKIND_VIEW)
	{
		ViewWrites writes = view_writes(relation->relid);

		etl_property_set(operations, "writes", etl_privileges_text(writes.handled | writes.passed));
		working = ACL_SELECT | effective_writes(writes);
	}
	else if (relation->kind == RELKIND_MATVIEW)
		working = is_populated(relation->relid) ? ACL_SELECT : 0;
	else
	{
		etl_property_set(operations, "writes", etl_privileges_text(ALL_WRITES));
		if (has_handler(relation->relid))
			working = ACL_SELECT | ALL_WRITES | ETL_WRITES_IN_DOUBT;
	}
	operations->definition_id = ETL_OPERATIONS_KNOWN | working;
}
