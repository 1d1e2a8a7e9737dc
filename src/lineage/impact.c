/* Joins the providers into one graph, and sums up what the analysis finds in it. */
#include "postgres.h"

#include "contract/contract.h"
#include "inspect/scan.h"
#include "lineage/analysis.h"
#include "lineage/catalog.h"
#include "lineage/loaded.h"
#include "lineage/lookup.h"
#include "lineage/results.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* A dbt model that is a view here has the view's column evidence, though dbt gave none. */
static void
borrow_columns(const List *loaded, const List *catalog)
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

/* Like its constraints, a subject's quality rules count only where they name a changed field. */
static List *
quality_rules(const char *dataset)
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

const List *
etl_graph_uses(EtlGraph *graph, const char *dataset)
{
	List **uses = etl_map_get(graph->uses, dataset);
	MemoryContext outer;
	List *loaded = NIL;
	List *names;
	ListCell *cell;

	if (uses != NULL)
		return *uses;
	outer = MemoryContextSwitchTo(graph->memory);
	dataset = pstrdup(dataset);
	uses = palloc(sizeof(List *));
	names = etl_append_text(NIL, dataset);
	*uses = etl_catalog_uses(dataset, strcmp(dataset, graph->subject) == 0, graph->catalog, &names);
	foreach(cell, names)
		loaded = list_concat(
			loaded, etl_loaded_uses(lfirst(cell), cell != list_head(names), graph->loaded));
	if (loaded != NIL && *uses != NIL)
		borrow_columns(loaded, *uses);
	*uses = list_concat(list_concat(*uses, loaded), quality_rules(dataset));
	etl_uses_sort(*uses);
	*etl_map_slot(graph->uses, dataset) = uses;
	MemoryContextSwitchTo(outer);
	return *uses;
}

/* Under any of its names; its own constraints and the like do not count. */
static bool
has_consumers(EtlGraph *graph)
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

/* What touches the subject itself may also write to it, and so feels even a mild change. */
static bool
may_hurt(const EtlConsequence *reach)
{
	return reach->change->impact > ETL_COMPATIBLE &&
		   (reach->severity > ETL_SEVERITY_LOW || reach->depth == 1);
}

static void
sum_up(EtlFinding *finding, const List *reaches, EtlHistoryReader *reader)
{
	List *consumers = NIL;
	ListCell *cell;

	finding->severity = ETL_SEVERITY_NONE;
	finding->unknown_dependency = false;
	finding->affected = NIL;
	foreach(cell, reaches)
	{
		const EtlConsequence *reach = lfirst(cell);

		if (reach->verdict == ETL_AFFECTED)
		{
			finding->severity = Max(finding->severity, reach->severity);
			consumers = etl_append_text(consumers, etl_reach_name(reach, reader));
			finding->affected = lappend(finding->affected, lfirst(cell));
		}
		else if (reach->verdict == ETL_MAYBE_AFFECTED && may_hurt(reach) &&
				 !finding->unknown_dependency)
		{
			finding->unknown_dependency = true;
			finding->unknown_consumer = etl_reach_stored_name(reach);
		}
	}
	finding->consumers = etl_sorted_set(consumers);
}

/* Results share their strings, and so do the copies. */
static const char *
copy_text(EtlMap *strings, const char *text)
{
	char *copy;

	if (text == NULL)
		return NULL;
	if ((copy = etl_map_get(strings, text)) == NULL)
	{
		copy = pstrdup(text);
		*etl_map_slot(strings, copy) = copy;
	}
	return copy;
}

static List *
copy_texts(EtlMap *strings, const List *texts)
{
	List *copies = NIL;
	ListCell *cell;

	foreach(cell, texts)
		copies = etl_append_text(copies, copy_text(strings, lfirst(cell)));
	return copies;
}

static List *
copy_reaches(EtlMap *strings, const List *reaches)
{
	const EtlConsequence *previous = NULL;
	List *copies = NIL;
	ListCell *cell;

	foreach(cell, reaches)
	{
		const EtlConsequence *reach = lfirst(cell);
		EtlConsequence *copy = palloc(sizeof(EtlConsequence));

		*copy = *reach;
		copy->consumer = copy_text(strings, reach->consumer);
		copy->kind = copy_text(strings, reach->kind);
		copy->owner = copy_text(strings, reach->owner);
		copy->source = copy_text(strings, reach->source);
		copy->consumer_path = copy_text(strings, reach->consumer_path);
		copy->reason = copy_text(strings, reach->reason);
		copy->guards = copy_texts(strings, reach->guards);
		copy->via = previous != NULL && previous->via == reach->via
						? ((EtlConsequence *) llast(copies))->via
						: copy_texts(strings, reach->via);
		copies = lappend(copies, copy);
		previous = reach;
	}
	return copies;
}

/* One transaction may drop thousands of subjects, so only the results outlive the call. */
static EtlAssessment *
assess(EtlEvaluation *evaluation, Snapshot catalog)
{
	EtlAssessment *assessment = palloc0(sizeof(EtlAssessment));
	MemoryContext outer = CurrentMemoryContext;
	EtlGraph graph = {evaluation->subject, catalog, RegisterSnapshot(GetLatestSnapshot()),
					  AllocSetContextCreate(outer, "etlantic graph", ALLOCSET_DEFAULT_SIZES)};
	MemoryContext scratch =
		AllocSetContextCreate(graph.memory, "etlantic analysis", ALLOCSET_DEFAULT_SIZES);
	EtlHistoryReader *reader;
	EtlMap *strings;
	ListCell *cell;

	MemoryContextSwitchTo(graph.memory);
	graph.uses = etl_map_create(64);
	strings = etl_map_create(64);
	reader = etl_history_reader();
	evaluation->empty_graph = evaluation->subject == NULL || !has_consumers(&graph);
	foreach(cell, evaluation->findings)
	{
		List *reaches;

		MemoryContextSwitchTo(scratch);
		reaches = evaluation->subject != NULL ? etl_analyze(&graph, lfirst(cell)) : NIL;
		MemoryContextSwitchTo(outer);
		reaches = copy_reaches(strings, reaches);
		sum_up(lfirst(cell), reaches, reader);
		assessment->reaches = list_concat(assessment->reaches, reaches);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(graph.memory);
	UnregisterSnapshot(graph.loaded);
	return assessment;
}

EtlAssessment *
etl_lineage_assess(EtlEvaluation *evaluation)
{
	Snapshot before = etl_snapshot_before_transaction();
	EtlAssessment *assessment = assess(evaluation, before);

	UnregisterSnapshot(before);
	return assessment;
}

List *
etl_lineage_impact(const EtlChangeSet *set)
{
	EtlEvaluation *evaluation = etl_evaluation_create(set->subject, ETL_MODE_CI, set->changes);
	Snapshot snapshot = etl_snapshot_before_transaction();
	List *reaches;

	if (set->subject != NULL && etl_contract_concerns(set->subject))
		etl_contract_judge_changes(evaluation, set);

	/* A relation that this transaction created has no earlier consumers, only its present ones. */
	if (set->subject != NULL && etl_lookup_subject(set->subject, snapshot) == NULL)
	{
		UnregisterSnapshot(snapshot);
		snapshot = RegisterSnapshot(GetLatestSnapshot());
	}
	reaches = assess(evaluation, snapshot)->reaches;
	UnregisterSnapshot(snapshot);
	return etl_reaches_visible(reaches);
}
