/* Triggers, rules, row security and statistics objects. */
#include "postgres.h"

#include "ddl/plan_item.h"

#define ON_TABLE "{@name} ON {@subject}"

#define TRIGGER                                                                                    \
	"[{?deferral}CONSTRAINT ]TRIGGER {@name} {timing} {events} ON {@subject}[ FROM {from}]"        \
	"[ {deferral}][ REFERENCING {referencing}] FOR EACH {for_each}[ WHEN ({when})]"                \
	" EXECUTE FUNCTION {function}([{arguments}])"

/* A trigger or rule that is created or replaced is enabled.  A copy has its parent's state. */
static void
write_state(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted, const char *initial)
{
	bool is_kept = old != NULL && (wanted->fate == ETL_KEPT || etl_item_is(wanted, ETL_ITEM_RULE));

	if (!etl_same_text(is_kept ? etl_item_get(old, "state") : initial,
					   etl_item_get(wanted, "state")))
		etl_write(planner, wanted, "ALTER TABLE {@subject} {state} {@noun} {@name}", NULL);
}

static void
write_with_state(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	etl_write_definition(planner, old, wanted);
	write_state(planner, old, wanted, "ENABLE");
}

/* A constraint trigger cannot be replaced. */
static EtlFate
compare_triggers(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	EtlFate fate = etl_compare_property(planner, old, wanted);

	return fate == ETL_REPLACED &&
				   (etl_item_get(old, "deferral") != NULL ||
					etl_item_get(wanted, "deferral") != NULL || etl_item_is_partitioned(wanted))
			   ? ETL_MADE_AGAIN
			   : fate;
}

const EtlItemClass etl_trigger_class = {
	ETL_ITEM_TRIGGER,
	"TRIGGER",
	ON_TABLE,
	ETL_IN_PARENT,
	.create = "CREATE " TRIGGER,
	.replace = "CREATE OR REPLACE " TRIGGER,
	.settings = ETL_SETTINGS({&etl_trigger_property, "depends_on",
							  "ALTER {@object} DEPENDS ON EXTENSION {@value}",
							  "ALTER {@object} NO DEPENDS ON EXTENSION {@value}", ETL_NAME_LIST}),
	.is_relative = true,
	.blocks_retyping = true,
	.compare = compare_triggers,
	.write = write_with_state};

static EtlFate
compare_copies(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	return etl_same_text(etl_item_get(old->target, "state"), etl_item_get(wanted->target, "state"))
			   ? ETL_KEPT
			   : ETL_REPLACED;
}

static void
write_trigger_copy(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	write_state(planner, old, wanted, etl_item_get(wanted->target, "state"));
}

static void
reset_trigger_copy(EtlPlanner *planner, EtlItem *old)
{
	if (etl_survivor(old->target) != NULL && etl_survivor(old->parent) != NULL)
		etl_write(planner, old, "ALTER TABLE {@subject} {@value} TRIGGER {@name}",
				  etl_item_get(old->target->other, "state"));
}

/* A partition's copy of a trigger, which is in another state than its parent's. */
const EtlItemClass etl_trigger_copy_class = {ETL_ITEM_TRIGGER,
											 "TRIGGER",
											 ON_TABLE,
											 .compare = compare_copies,
											 .write = write_trigger_copy,
											 .write_drop = reset_trigger_copy};

#define RULE "RULE {@name} AS ON {event} TO {@subject}[ WHERE {where}] DO {do} {actions}"

const EtlItemClass etl_rule_class = {ETL_ITEM_RULE,
									 "RULE",
									 ON_TABLE,
									 ETL_IN_PARENT,
									 .create = "CREATE " RULE,
									 .replace = "CREATE OR REPLACE " RULE,
									 .is_relative = true,
									 .blocks_retyping = true,
									 .write = write_with_state};

/* ALTER POLICY can neither change what a policy is for, nor take an expression away. */
static EtlFate
compare_policies(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (!etl_same_text(etl_item_get(old, "as"), etl_item_get(wanted, "as")) ||
		!etl_same_text(etl_item_get(old, "command"), etl_item_get(wanted, "command")) ||
		(etl_item_get(old, "using") != NULL && etl_item_get(wanted, "using") == NULL) ||
		(etl_item_get(old, "check") != NULL && etl_item_get(wanted, "check") == NULL))
		return ETL_MADE_AGAIN;
	return etl_compare_property(planner, old, wanted);
}

/* Returns whether an item is a restrictive policy. */
bool
etl_policy_is_restrictive(const EtlItem *item)
{
	return etl_item_is(item, ETL_ITEM_POLICY) &&
		   etl_same_text(etl_item_get(item, "as"), "RESTRICTIVE");
}

static bool
gains_restrictive_policy(const EtlItem *table)
{
	ListCell *cell;

	if (table == NULL)
		return false;
	foreach(cell, table->parts)
	{
		if (etl_policy_is_restrictive(lfirst(cell)) && etl_survivor(lfirst(cell)) == NULL)
			return true;
	}
	return false;
}

/* Between a restrictive policy and its successor, a guard keeps its roles from all rows. */
static void
drop_policy(EtlPlanner *planner, EtlItem *old)
{
	if (!planner->request->single_transaction && !old->drops_late &&
		etl_policy_is_restrictive(old) && gains_restrictive_policy(old->parent->other))
	{
		old->guard = etl_spare_name(planner, "guard");
		planner->guarded_policies = lappend(planner->guarded_policies, old);
		etl_ddl_note(&planner->writer, "This hides the rows until the new policies are there.");
		etl_write(planner, old,
				  "CREATE POLICY {@value} ON {@subject} AS RESTRICTIVE TO {roles} USING (false)",
				  old->guard);
	}
	etl_write_usual_drop(planner, old);
}

/* Drops the guards, when all policies have been made. */
void
etl_drop_policy_guards(EtlPlanner *planner)
{
	ListCell *cell;

	foreach(cell, planner->guarded_policies)
	{
		const EtlItem *old = lfirst(cell);

		etl_begin_item(planner, old->parent->other);
		etl_write(planner, old, "DROP POLICY {@value} ON {@subject}", old->guard);
	}
	planner->guarded_policies = NIL;
}

#define POLICY_CLAUSES "TO {roles}[ USING ({using})][ WITH CHECK ({check})]"

const EtlItemClass etl_policy_class = {ETL_ITEM_POLICY,
									   "POLICY",
									   ON_TABLE,
									   ETL_IN_PARENT,
									   .create =
										   "CREATE {@object} AS {as} FOR {command} " POLICY_CLAUSES,
									   .replace = "ALTER {@object} " POLICY_CLAUSES,
									   .is_relative = true,
									   .blocks_retyping = true,
									   .compare = compare_policies,
									   .write_drop = drop_policy};

static void
end_row_security(EtlPlanner *planner, EtlItem *old)
{
	EtlItem without = *old;

	without.properties = NIL;
	etl_write_settings(planner, old, &without, old->item_class->settings);
}

const EtlItemClass etl_row_security_class = {
	ETL_ITEM_ROW_SECURITY, "ROW SECURITY",
	.settings = ETL_SETTINGS(
		{&etl_row_security_property, "enabled", "ALTER TABLE {@subject} ENABLE ROW LEVEL SECURITY",
		 "ALTER TABLE {@subject} DISABLE ROW LEVEL SECURITY"},
		{&etl_row_security_property, "forced", "ALTER TABLE {@subject} FORCE ROW LEVEL SECURITY",
		 "ALTER TABLE {@subject} NO FORCE ROW LEVEL SECURITY"}),
	.write_drop = end_row_security};

const EtlItemClass etl_statistics_class = {
	ETL_ITEM_STATISTICS,
	"STATISTICS",
	.space = ETL_AMONG_ITS_KIND,
	.create = "CREATE {@object}[ ({kinds})] ON {on} FROM {@subject}",
	.settings = ETL_SETTINGS({&etl_statistics_property, "statistics",
							  "ALTER {@object} SET STATISTICS {@value}",
							  "ALTER {@object} SET STATISTICS -1"}),
	.is_relative = true};
