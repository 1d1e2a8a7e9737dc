/*
 * Triggers and rules.  Their text is put together here, because pg_get_triggerdef() locks the table
 * and pg_get_ruledef() uses SPI.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "commands/comment.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "inspect/property_parts.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

/* Returns the words of ALTER TABLE for a trigger's or rule's state.  Both use the same letters. */
static const char *
state_words(char state)
{
	switch (state)
	{
		case TRIGGER_DISABLED:
			return "DISABLE";
		case TRIGGER_FIRES_ALWAYS:
			return "ENABLE ALWAYS";
		case TRIGGER_FIRES_ON_REPLICA:
			return "ENABLE REPLICA";
		default:
			return "ENABLE";
	}
}

/* Returns a text such as "INSERT OR UPDATE OF a, b".  "columns" are attribute numbers. */
static const char *
trigger_events(const EtlInspection *inspection, int16 type, const List *columns)
{
	List *events = NIL;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, columns)
		names = etl_append_text(names, etl_column_sql(inspection, lfirst_int(cell)));
	if (TRIGGER_FOR_INSERT(type))
		events = etl_append_text(events, "INSERT");
	if (TRIGGER_FOR_DELETE(type))
		events = etl_append_text(events, "DELETE");
	if (TRIGGER_FOR_UPDATE(type))
		events = etl_append_text(
			events, names != NIL ? psprintf("UPDATE OF %s", etl_list_sql(names)) : "UPDATE");
	if (TRIGGER_FOR_TRUNCATE(type))
		events = etl_append_text(events, "TRUNCATE");
	return etl_join(events, " OR ");
}

/* Returns the names of the current trigger's transition tables as a clause, or NULL. */
static const char *
transition_tables(const EtlScan *scan)
{
	Datum old = etl_scan_datum(scan, Anum_pg_trigger_tgoldtable);
	Datum new = etl_scan_datum(scan, Anum_pg_trigger_tgnewtable);
	List *clauses = NIL;

	if (old != (Datum) 0)
		clauses = lappend(clauses, psprintf("OLD TABLE AS %s", etl_name_sql(DatumGetCString(old))));
	if (new != (Datum) 0)
		clauses = lappend(clauses, psprintf("NEW TABLE AS %s", etl_name_sql(DatumGetCString(new))));
	return clauses != NIL ? etl_join(clauses, " ") : NULL;
}

/* Returns the current trigger's arguments as literals, or NULL if it has none. */
static const char *
trigger_arguments(const EtlScan *scan, int count)
{
	const char *next = VARDATA_ANY(DatumGetByteaPP(etl_scan_datum(scan, Anum_pg_trigger_tgargs)));
	List *literals = NIL;

	for (int i = 0; i < count; i++, next += strlen(next) + 1)
		literals = lappend(literals, etl_literal(next));
	return etl_list_sql(literals);
}

static void
add_trigger(EtlInspection *inspection, const EtlScan *scan, Form_pg_trigger row)
{
	EtlProperty *trigger = etl_shape_add_property(inspection->shape, &etl_trigger_property, NULL,
												  etl_name_sql(NameStr(row->tgname)));
	const char *when = etl_scan_text(scan, Anum_pg_trigger_tgqual);
	List *columns = NIL;

	for (int i = 0; i < row->tgattr.dim1; i++)
		columns = lappend_int(columns, row->tgattr.values[i]);
	etl_property_set(trigger, "timing",
					 TRIGGER_FOR_BEFORE(row->tgtype)  ? "BEFORE"
					 : TRIGGER_FOR_AFTER(row->tgtype) ? "AFTER"
													  : "INSTEAD OF");
	etl_property_set(trigger, "events", trigger_events(inspection, row->tgtype, columns));
	if (OidIsValid(row->tgconstrrelid))
		etl_property_set(trigger, "from", etl_relation_name_sql(inspection, row->tgconstrrelid));
	if (OidIsValid(row->tgconstraint))
		etl_property_set(trigger, "deferral",
						 !row->tgdeferrable	   ? "NOT DEFERRABLE"
						 : row->tginitdeferred ? "DEFERRABLE INITIALLY DEFERRED"
											   : "DEFERRABLE");
	etl_property_set(trigger, "referencing", transition_tables(scan));
	etl_property_set(trigger, "for_each", TRIGGER_FOR_ROW(row->tgtype) ? "ROW" : "STATEMENT");
	if (when != NULL)
		etl_property_set(trigger, "when",
						 etl_row_expression_sql(inspection, stringToNode(when), true));
	etl_property_set(trigger, "function",
					 etl_member_name_sql(inspection, get_func_namespace(row->tgfoid),
										 get_func_name(row->tgfoid)));
	etl_property_set(trigger, "arguments", trigger_arguments(scan, row->tgnargs));
	etl_property_set(trigger, "state", state_words(row->tgenabled));
	etl_property_set(trigger, "depends_on",
					 etl_extensions_depended_on(TriggerRelationId, row->oid));
	etl_property_set(trigger, "comment", GetComment(row->oid, TriggerRelationId, 0));
	trigger->id = row->oid;
	trigger->definition_id = etl_definition_id_of_tree(
		psprintf("%u %d %u %s %s", row->tgfoid, row->tgtype, row->tgconstrrelid,
				 nodeToString(columns), etl_tree_identity(when)));
	trigger->predates_transaction = !etl_written_by_us(scan->tuple);
}

/* Returns true for the trigger that pg_repack keeps on a table while it copies it. */
static bool
is_repack_trigger(Form_pg_trigger row)
{
	Oid extension;

	if (strcmp(NameStr(row->tgname), "repack_trigger") != 0)
		return false;
	extension = getExtensionOfObject(ProcedureRelationId, row->tgfoid);
	return OidIsValid(extension) && extension == get_extension_oid("pg_repack", true);
}

/* Returns true for a partition's copy of its parent's trigger that is in the same state as that. */
static bool
is_plain_copy(Form_pg_trigger row)
{
	bool same_state = false;
	Form_pg_trigger parent;
	EtlScan scan;

	if (!OidIsValid(row->tgparentid))
		return false;
	scan = etl_scan(TriggerRelationId, TriggerOidIndexId, Anum_pg_trigger_oid, row->tgparentid);
	while ((parent = etl_scan_next(&scan)) != NULL)
		same_state = parent->tgenabled == row->tgenabled;
	return same_state;
}

/* Adds the relation's triggers, but for internal ones such as those of foreign keys and sinks. */
void
etl_inspect_triggers(EtlInspection *inspection)
{
	EtlScan scan = etl_scan(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid,
							inspection->relation->relid);
	Form_pg_trigger row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (!row->tgisinternal && !is_repack_trigger(row) && !is_plain_copy(row))
			add_trigger(inspection, &scan, row);
	}
}

static void
print_action(EtlText *text, Node *query)
{
	appendStringInfoString(&text->printed,
						   pg_get_querydef(etl_query_as_restored(castNode(Query, query)), false));
}

/* Returns a rule's list of queries as what follows DO INSTEAD or DO ALSO. */
static const char *
rule_actions(EtlInspection *inspection, const List *queries)
{
	List *statements = NIL;
	ListCell *cell;

	foreach(cell, queries)
	{
		Query *query = lfirst_node(Query, cell);
		const char *sql = "NOTHING";

		if (query->commandType != CMD_NOTHING)
			sql = etl_tree_sql(inspection, print_action, (Node *) query);
		if (strcmp(sql, ETL_UNPRINTED) == 0)
			return sql;
		statements = etl_append_text(statements, sql + strspn(sql, " \n"));
	}
	return list_length(statements) == 1 ? linitial(statements)
										: psprintf("(%s)", etl_join(statements, ";\n"));
}

static void
add_rule(EtlInspection *inspection, const EtlScan *scan, Form_pg_rewrite row)
{
	EtlProperty *rule = etl_shape_add_property(inspection->shape, &etl_rule_property, NULL,
											   etl_name_sql(NameStr(row->rulename)));
	const char *condition = etl_scan_text(scan, Anum_pg_rewrite_ev_qual);
	const char *actions = etl_scan_text(scan, Anum_pg_rewrite_ev_action);
	CmdType event = (CmdType) (row->ev_type - '0');

	etl_property_set(rule, "event",
					 event == CMD_INSERT   ? "INSERT"
					 : event == CMD_UPDATE ? "UPDATE"
										   : "DELETE");
	etl_property_set(
		rule, "where",
		etl_rule_condition_sql(inspection, stringToNode(condition), stringToNode(actions)));
	etl_property_set(rule, "do", row->is_instead ? "INSTEAD" : "ALSO");
	etl_property_set(rule, "actions", rule_actions(inspection, stringToNode(actions)));
	etl_property_set(rule, "state", state_words(row->ev_enabled));
	etl_property_set(rule, "comment", GetComment(row->oid, RewriteRelationId, 0));
	rule->id = row->oid;
	rule->definition_id = etl_definition_id_of_tree(
		psprintf("%s %s", etl_tree_identity(condition), etl_tree_identity(actions)));
	rule->predates_transaction = !etl_written_by_us(scan->tuple);
}

/* Adds the relation's rules, but for the one that is a view's query. */
void
etl_inspect_rules(EtlInspection *inspection)
{
	EtlScan scan = etl_scan(RewriteRelationId, RewriteRelRulenameIndexId, Anum_pg_rewrite_ev_class,
							inspection->relation->relid);
	Form_pg_rewrite row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->ev_type - '0' != CMD_SELECT)
			add_rule(inspection, &scan, row);
	}
}
