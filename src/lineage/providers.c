/* Joins the uses that the catalogs, the loaded sources and the contracts know of. */
#include "postgres.h"

#include "contract/contract.h"
#include "inspect/no_wait.h"
#include "lineage/catalog.h"
#include "lineage/loaded.h"
#include "lineage/providers.h"

/* See etl_graph_is_brief() and etl_graph_should_follow(). */
#define MAX_COLUMN_RESULTS 2000
#define MAX_REPEATS 1000

/*
 * Gives the flows of a view to each loaded use that writes that view and names no fields.
 * That is how a dbt model gets column lineage, although dbt gives none.
 */
static void
copy_view_flows(const List *loaded, const List *catalog)
{
	EtlMap *views = etl_map_create(list_length(catalog));
	ListCell *cell;
	ListCell *view;

	foreach(cell, catalog)
	{
		EtlUse *use = lfirst(cell);

		if (use->columns != NIL && use->basis == ETL_BY_COLUMN)
			*etl_map_slot(views, use->writes) = lappend(etl_map_get(views, use->writes), use);
	}
	foreach(cell, loaded)
	{
		EtlUse *use = lfirst(cell);

		if (use->basis != ETL_BY_DATASET || use->writes == NULL)
			continue;
		foreach(view, (List *) etl_map_get(views, use->writes))
		{
			use->basis = ETL_BY_COLUMN;
			use->flows = list_concat(use->flows, ((EtlUse *) lfirst(view))->flows);
			use->columns = ((EtlUse *) lfirst(view))->columns;
		}
	}
}

/*
 * Returns a use for each quality rule in a subject's contract.  Like constraints, they are
 * parts of the subject, and so count only where they name a changed field.
 */
static List *
quality_rule_uses(const char *dataset)
{
	List *uses = NIL;
	ListCell *cell;
	ListCell *path;

	if (!etl_dataset_is_subject(dataset) || !etl_contract_concerns(dataset))
		return NIL;
	foreach(cell, etl_contract_quality_rules(dataset, NULL))
	{
		const EtlQualityRule *rule = lfirst(cell);
		EtlUse *use = palloc(sizeof(EtlUse));

		*use = (EtlUse){dataset, psprintf("%s on %s", rule->name, dataset), "quality_rule",
						.source = "contract", .is_part = true};
		foreach(path, rule->paths)
			etl_use_add_flow(use, lfirst(path), ETL_EVERY);
		uses = lappend(uses, use);
	}
	return uses;
}

/*
 * Returns the sorted uses of a dataset, from all providers.  The list belongs to the
 * graph, which reads it only once.
 */
const List *
etl_graph_uses(EtlGraph *graph, const char *dataset)
{
	List **uses = etl_map_get(graph->uses, dataset);
	MemoryContext outer;
	List *loaded = NIL;
	List *names;
	EtlNoWait no_wait;
	ListCell *cell;

	if (uses != NULL)
		return *uses;
	outer = MemoryContextSwitchTo(graph->memory);
	dataset = pstrdup(dataset);
	uses = palloc(sizeof(List *));
	names = etl_append_text(NIL, dataset);
	etl_no_wait_begin(&no_wait);
	*uses = etl_catalog_uses(dataset, strcmp(dataset, graph->subject) == 0, graph->catalog, &names);
	etl_no_wait_end(&no_wait);
	foreach(cell, names)
		loaded = list_concat(
			loaded, etl_loaded_uses(lfirst(cell), cell != list_head(names), graph->loaded));
	if (loaded != NIL && *uses != NIL)
		copy_view_flows(loaded, *uses);
	*uses = list_concat(list_concat(*uses, loaded), quality_rule_uses(dataset));
	etl_uses_sort(*uses);
	*etl_map_slot(graph->uses, dataset) = uses;
	MemoryContextSwitchTo(outer);
	return *uses;
}

/*
 * Returns true if anything reads the graph's subject, under any of its names.  The
 * subject's own parts, such as its constraints, do not count.
 */
bool
etl_graph_has_consumers(EtlGraph *graph)
{
	List *names = etl_append_text(NIL, graph->subject);
	EtlMap *seen = etl_map_create(8);
	ListCell *cell;

	for (int i = 0; i < list_length(names); i++)
	{
		foreach(cell, etl_graph_uses(graph, list_nth(names, i)))
		{
			EtlUse *use = lfirst(cell);

			if (!etl_use_is_symlink(use) && !use->is_part)
				return true;
			if (etl_use_is_symlink(use) && etl_map_add(seen, use->writes))
				names = etl_append_text(names, use->writes);
		}
	}
	return false;
}

/* Returns the index of the flows of one of the graph's uses.  It is made on first use. */
const EtlFlowIndex *
etl_graph_flow_index(EtlGraph *graph, const EtlUse *use)
{
	MemoryContext outer = MemoryContextSwitchTo(graph->memory);
	void **slot;

	if (graph->flow_indexes == NULL)
		graph->flow_indexes = etl_id_map_create();
	slot = etl_id_map_slot(graph->flow_indexes, (uintptr_t) use);
	if (*slot == NULL)
		*slot = etl_flow_index_create(use);
	MemoryContextSwitchTo(outer);
	return *slot;
}

/*
 * Returns true once a plan has so many results that a consumer whose every column is affected
 * gets just one.
 */
bool
etl_graph_is_brief(const EtlGraph *graph)
{
	return graph->work != NULL && graph->work->column_results >= MAX_COLUMN_RESULTS;
}

/*
 * Returns whether to follow an effect on a view, which is given as a key.  When each view of a
 * chain changes, each would list all that come after it.  So after many such repeats, an effect is
 * left to the subject that followed it first.
 */
bool
etl_graph_should_follow(EtlGraph *graph, const char *effect)
{
	EtlPlanWork *work = graph->work;
	const char *first;

	if (work == NULL)
		return true;
	if ((first = etl_map_get(work->followed, effect)) == NULL)
		*etl_map_slot(work->followed, MemoryContextStrdup(work->memory, effect)) =
			MemoryContextStrdup(work->memory, graph->subject);
	else if (strcmp(first, graph->subject) != 0 && ++work->repeats > MAX_REPEATS)
	{
		graph->was_cut_short = true;
		return false;
	}
	return true;
}
