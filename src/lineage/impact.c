/* Runs the analysis for each change of a subject, and sums up the results for the policy. */
#include "postgres.h"

#include "contract/contract.h"
#include "inspect/scan.h"
#include "lineage/analysis.h"
#include "lineage/audience.h"
#include "lineage/lookup.h"
#include "lineage/results.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* That of the latest plan in this transaction; NULL until it assesses something. */
static EtlPlanWork *plan_work;

static void
forget_plan_work(void *argument)
{
	plan_work = NULL;
}

/* Starts a new count of the work that etl_lineage_assess() keeps in bounds. */
void
etl_lineage_begin_plan(void)
{
	if (plan_work != NULL)
		MemoryContextDelete(plan_work->memory);
}

static EtlPlanWork *
current_plan_work(void)
{
	MemoryContextCallback *callback;
	MemoryContext outer;
	EtlPlanWork *work;

	if (plan_work != NULL)
		return plan_work;
	outer = MemoryContextSwitchTo(
		AllocSetContextCreate(TopTransactionContext, "etlantic lineage", ALLOCSET_DEFAULT_SIZES));
	work = palloc(sizeof(EtlPlanWork));
	*work = (EtlPlanWork){CurrentMemoryContext, etl_map_create(64)};
	callback = palloc0(sizeof(MemoryContextCallback));
	callback->func = forget_plan_work;
	MemoryContextRegisterResetCallback(work->memory, callback);
	MemoryContextSwitchTo(outer);
	return plan_work = work;
}

/*
 * Where the analysis was cut short, an unknown consumer that another subject found may lie beyond.
 * The finding then counts as having one too.
 */
static void
share_unknown_dependency(EtlFinding *finding, const EtlGraph *graph)
{
	EtlPlanWork *work = graph->work;

	if (finding->unknown_dependency)
		work->found_unknown = true;
	else if (graph->was_cut_short && work->found_unknown &&
			 finding->change->impact > ETL_COMPATIBLE)
	{
		finding->unknown_dependency = true;
		finding->unknown_consumer = "something further downstream";
	}
}

/*
 * Returns true if it matters to the policy that this consumer's verdict is unknown.  The
 * change must be worse than compatible.  A low severity counts only for a direct consumer,
 * which may also write to the subject.  Doubt that the change itself brings does not count.
 */
static bool
is_serious_if_affected(const EtlConsequence *consequence)
{
	return consequence->change->impact > ETL_COMPATIBLE &&
		   etl_audience_of(consequence->change, true) != ETL_FOR_SOME_READERS &&
		   (consequence->severity > ETL_SEVERITY_LOW || consequence->depth == 1);
}

/*
 * Sets a finding's severity, affected consumers and unknown dependency from its
 * consequences.  "reader" decides which consumers appear under a pseudonym.
 */
static void
summarize_finding(EtlFinding *finding, const List *consequences, EtlHistoryReader *reader)
{
	List *consumers = NIL;
	ListCell *cell;

	finding->severity = ETL_SEVERITY_NONE;
	finding->unknown_dependency = false;
	finding->affected = NIL;
	foreach(cell, consequences)
	{
		const EtlConsequence *consequence = lfirst(cell);

		if (consequence->verdict == ETL_AFFECTED)
		{
			finding->severity = Max(finding->severity, consequence->severity);
			consumers = etl_append_text(consumers, etl_reach_name(consequence, reader));
			finding->affected = lappend(finding->affected, lfirst(cell));
		}
		else if (consequence->verdict == ETL_MAYBE_AFFECTED &&
				 is_serious_if_affected(consequence) && !finding->unknown_dependency)
		{
			finding->unknown_dependency = true;
			finding->unknown_consumer = etl_reach_stored_name(consequence);
		}
	}
	finding->consumers = etl_sorted_set(consumers);
}

/* Returns a copy of the text, or NULL for NULL.  Equal texts share one copy, through "strings". */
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

/* Copies consequences, with their strings and lists, into the current memory context. */
static List *
copy_consequences(EtlMap *strings, const List *consequences)
{
	const EtlConsequence *previous = NULL;
	List *copies = NIL;
	ListCell *cell;

	foreach(cell, consequences)
	{
		const EtlConsequence *consequence = lfirst(cell);
		EtlConsequence *copy = palloc(sizeof(EtlConsequence));

		*copy = *consequence;
		copy->consumer = copy_text(strings, consequence->consumer);
		copy->kind = copy_text(strings, consequence->kind);
		copy->owner = copy_text(strings, consequence->owner);
		copy->source = copy_text(strings, consequence->source);
		copy->consumer_path = copy_text(strings, consequence->consumer_path);
		copy->reason = copy_text(strings, consequence->reason);
		copy->guards = copy_texts(strings, consequence->guards);
		copy->via = previous != NULL && previous->via == consequence->via
						? ((EtlConsequence *) llast(copies))->via
						: copy_texts(strings, consequence->via);
		copies = lappend(copies, copy);
		previous = consequence;
	}
	return copies;
}

/* Returns true if a reader can notice some change of an evaluation. */
static bool
concerns_readers(const EtlEvaluation *evaluation, bool of_relation)
{
	ListCell *cell;

	foreach(cell, evaluation->findings)
	{
		EtlAudience audience = etl_audience_of(((EtlFinding *) lfirst(cell))->change, of_relation);

		if (audience != ETL_FOR_NO_READER && audience != ETL_FOR_GRANTEE)
			return true;
	}
	return false;
}

/*
 * Does the work of etl_lineage_assess(), with the catalogs as "catalog" sees them.  One
 * transaction may drop thousands of subjects, so the graph is freed and only the results
 * outlive the call.  "work" is NULL if their number need not be bounded.
 */
static EtlAssessment *
assess(EtlEvaluation *evaluation, Snapshot catalog, EtlPlanWork *work)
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
	graph.work = work;
	strings = etl_map_create(64);
	reader = etl_history_reader();
	graph.is_of_object = graph.subject != NULL && concerns_readers(evaluation, false) &&
						 etl_lookup_used_object(graph.subject, catalog) != NULL;
	evaluation->empty_graph =
		graph.subject == NULL ||
		(concerns_readers(evaluation, !graph.is_of_object) && !etl_graph_has_consumers(&graph));
	foreach(cell, evaluation->findings)
	{
		List *consequences;

		graph.was_cut_short = false;
		MemoryContextSwitchTo(scratch);
		consequences = evaluation->subject != NULL ? etl_analyze(&graph, lfirst(cell)) : NIL;
		MemoryContextSwitchTo(outer);
		consequences = copy_consequences(strings, consequences);
		summarize_finding(lfirst(cell), consequences, reader);
		if (work != NULL)
			share_unknown_dependency(lfirst(cell), &graph);
		assessment->consequences = list_concat(assessment->consequences, consequences);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(graph.memory);
	UnregisterSnapshot(graph.loaded);
	return assessment;
}

/*
 * Returns the consequences of all findings of an evaluation.  It also sets each finding's
 * severity, consumers and unknown_dependency, and the evaluation's empty_graph.  In a
 * finding, a consumer that the current role may not see gets a pseudonym.  The results grow
 * briefer once there are very many since etl_lineage_begin_plan().
 */
EtlAssessment *
etl_lineage_assess(EtlEvaluation *evaluation)
{
	Snapshot before = etl_snapshot_before_transaction();
	EtlAssessment *assessment = assess(evaluation, before, current_plan_work());

	UnregisterSnapshot(before);
	return assessment;
}

/*
 * Returns the rows of etl_schema_impact() as a list of EtlConsequence.  Those that the
 * current role may not see are reduced to one for each change.  The caller checks the
 * right to read the subject itself.
 */
List *
etl_lineage_impact(const EtlChangeSet *set)
{
	EtlEvaluation *evaluation = etl_evaluation_create(set->subject, ETL_MODE_CI, set->changes);
	Snapshot snapshot = etl_snapshot_before_transaction();
	List *consequences;

	if (set->subject != NULL && etl_contract_concerns(set->subject))
		etl_contract_judge_changes(evaluation, set);

	/* An object that this transaction created has no earlier consumers, only its present ones. */
	if (set->subject != NULL && etl_lookup_subject(set->subject, snapshot) == NULL &&
		etl_lookup_used_object(set->subject, snapshot) == NULL)
	{
		UnregisterSnapshot(snapshot);
		snapshot = RegisterSnapshot(GetLatestSnapshot());
	}
	consequences = assess(evaluation, snapshot, NULL)->consequences;
	UnregisterSnapshot(snapshot);
	return etl_visible_consequences(consequences);
}
