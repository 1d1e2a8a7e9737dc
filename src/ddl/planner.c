/* The passes of a plan, in their order.  ddl/plan_item.h describes them. */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "miscadmin.h"

/* Another engine has only tables, which need nothing from each other. */
static List *
steps_for_tables(const EtlPlanner *planner)
{
	List *stages[3] = {0};
	ListCell *cell;

	foreach(cell, list_concat_copy(planner->old.sources, planner->wanted.sources))
	{
		const EtlSource *source = lfirst(cell);
		bool is_old = foreach_current_index(cell) < list_length(planner->old.sources);
		int stage = source->other != NULL ? 1 : is_old ? 0 : 2;

		if (source->kind <= ETL_FOREIGN_TABLE_SUBJECT && source->partitioned == NULL &&
			!source->is_context && !(is_old && source->other != NULL))
			stages[stage] = list_concat(stages[stage], etl_table_steps(source->change));
	}
	return list_concat(list_concat(stages[0], stages[1]), stages[2]);
}

static void
reserve_names(EtlPlanner *planner)
{
	ListCell *cell;

	planner->reserved_names = etl_map_create(4);
	foreach(cell, list_concat_copy(planner->old.items, planner->wanted.items))
	{
		const char *name = ((EtlItem *) lfirst(cell))->name;

		if (name != NULL && strncmp(name, "etl_", strlen("etl_")) == 0)
			etl_map_add(planner->reserved_names, name);
	}
}

/* Returns whether the plan drops or retypes something that other subjects could depend on. */
static bool
may_touch_others(const EtlPlanner *planner)
{
	ListCell *cell;

	foreach(cell, planner->old.items)
	{
		const EtlItem *old = lfirst(cell);

		if (old->is_retyped ||
			(etl_survivor(old) == NULL && old->item_class->kind <= ETL_ITEM_INDEX) ||
			(old->source != NULL && old->source->other != NULL &&
			 old->source->other->translation != NULL))
			return true;
	}
	return false;
}

/*
 * Raises an error unless each step is one statement.  Only a schema from outside may have parts
 * that are left out with a note.
 */
static void
check_steps(const EtlPlanner *planner, const List *steps)
{
	bool is_translated = false;
	ListCell *cell;

	foreach(cell, planner->wanted.sources)
		is_translated |= ((EtlSource *) lfirst(cell))->translation != NULL;
	foreach(cell, steps)
	{
		EtlDdlStep *step = lfirst(cell);
		const char *subject = step->subject != NULL ? step->subject : "the table";

		if (step->is_incomplete && !is_translated)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot plan the change of %s", subject),
					errdetail("%s", (char *) llast(step->notes)));
		if (step->statement != NULL && (step->statement = etl_safe_statement(
											etl_with_lists_as_written(step->statement))) == NULL)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cannot plan the change of %s", subject),
					errdetail("A text in its observation is not a part of one statement."));
	}
}

static EtlDdlStep *
setting(const EtlDdlStep *neighbour, const char *statement)
{
	EtlDdlStep *step = palloc(sizeof(EtlDdlStep));

	*step = (EtlDdlStep){neighbour->subject, statement, .transactional = true};
	return step;
}

/*
 * Returns the EtlDdlSteps of a plan, ready to run in their order, or raises an error that names
 * what cannot be planned.  Unless "touches_dependents" is NULL, it is set to whether the plan could
 * be another if the baseline had more subjects.
 */
List *
etl_plan_steps(const EtlPlanRequest *request, bool *touches_dependents)
{
	EtlPlanner planner = {request, .wanted.is_new = true};
	List *steps;

	planner.old.counterpart = &planner.wanted;
	planner.wanted.counterpart = &planner.old;
	planner.writer = (EtlDdlWriter){request->dialect, &planner.operation};
	if (touches_dependents != NULL)
		*touches_dependents = false;
	etl_pair_sources(&planner);
	if (!request->dialect->is_postgresql)
		return steps_for_tables(&planner);
	etl_make_items(&planner.old);
	etl_make_items(&planner.wanted);
	etl_find_needs(&planner.old);
	etl_find_needs(&planner.wanted);
	etl_pair_items(&planner);
	etl_decide_fates(&planner);
	reserve_names(&planner);
	if (touches_dependents != NULL)
		*touches_dependents = may_touch_others(&planner);

	etl_write_drops(&planner, false);
	etl_write_renames(&planner, true);
	etl_write_changes(&planner, true);
	etl_write_renames(&planner, false);
	etl_write_changes(&planner, false);
	etl_write_drops(&planner, true);
	steps = planner.writer.steps;
	check_steps(&planner, steps);

	/* A body in a string may name what comes later, or what only exists when it runs. */
	if (planner.makes_functions)
		steps = lappend(lcons(setting(linitial(steps), "SET check_function_bodies = off"), steps),
						setting(llast(steps), "RESET check_function_bodies"));
	return etl_with_search_paths(steps);
}
