/* The verdict, severity and reason that each consumer gets. */
#include "postgres.h"

#include "lineage/report.h"

typedef struct Consumer
{
	List *reaches;
	EtlConsequence *whole; /* shown only if it says more than the others */
} Consumer;

bool
etl_is_imperceptible(const EtlChange *change)
{
	return change->kind == ETL_SUBJECT_ADDED || change->kind == ETL_REPRESENTATION_CHANGED;
}

static EtlSeverity
severity_of(const EtlChange *change)
{
	bool is_destructive = (change->risks & ETL_RISK_DATA_DESTRUCTIVE) != 0;

	if (etl_is_imperceptible(change))
		return ETL_SEVERITY_NONE;
	if (change->impact == ETL_BREAKING)
		return is_destructive ? ETL_SEVERITY_CRITICAL : ETL_SEVERITY_HIGH;
	if (change->impact > ETL_COMPATIBLE && change->breaks_readers)
		return is_destructive ? ETL_SEVERITY_HIGH : ETL_SEVERITY_MEDIUM;
	return ETL_SEVERITY_LOW;
}

static bool
is_own_constraint(const EtlUse *use)
{
	return use->is_part &&
		   (strcmp(use->kind, "constraint") == 0 || strcmp(use->kind, "foreign_key") == 0);
}

/* An inherited column is changed through the parent, so only the parent's readers can be hurt. */
static bool
is_changed_with_heir(const Contact *contact)
{
	return contact->use->is_parent && contact->effect->extent == SOME_FIELDS;
}

List *
etl_contact_guards(const Contact *contact)
{
	const EtlUse *use = contact->use;
	const char *subject = contact->analysis->graph->subject;
	List *guards = NIL;

	if (use->source == NULL)
		return NIL;
	if (strcmp(contact->effect->last_subject, subject) != 0)
		guards = etl_append_text(guards, contact->effect->last_subject);
	if (use->writes != NULL && strcmp(use->kind, "dataset") == 0 &&
		etl_dataset_is_subject(use->writes) && strcmp(use->writes, subject) != 0)
		guards = etl_append_text(guards, use->writes);
	return guards;
}

static const char *
explain(const Contact *contact, const char *reason, EtlReachVerdict verdict)
{
	const Effect *effect = contact->effect;

	if (contact->use->note != NULL)
		reason = psprintf("%s %s", reason, contact->use->note);
	if (verdict == ETL_UNAFFECTED)
		return reason;
	if (contact->use->is_gone)
		reason = psprintf("%s This transaction drops it.", reason);
	if (effect->coarse_at != NULL && contact->use->basis != ETL_BY_DATASET)
		reason = psprintf("%s There is no column evidence for %s, so the whole dataset counts.",
						  reason, effect->coarse_at);
	if (effect->doubt_at != NULL)
		reason = psprintf("%s Whether %s is affected is not known.", reason, effect->doubt_at);
	if (contact->weakness & SHIELDED)
		reason = psprintf("%s PostgreSQL follows the rename, so it keeps working.", reason);
	return reason;
}

static EtlConsequence *
create_reach(const Contact *contact, bool is_reached, const char *cause)
{
	const EtlUse *use = contact->use;
	const Effect *effect = contact->effect;
	List *guards = etl_contact_guards(contact);
	EtlConsequence *reach = palloc(sizeof(EtlConsequence));

	*reach = (EtlConsequence){.change = contact->analysis->change,
							  .consumer = use->consumer,
							  .kind = use->kind,
							  .owner = use->owner,
							  .source = use->source,
							  .depth = effect->depth + 1,
							  .via = effect->via,
							  .guards = guards != NIL
											? etl_sorted_set(list_concat(guards, effect->guards))
											: effect->guards};
	reach->written = Max(effect->written, use->written);
	if (is_reached)
	{
		reach->verdict = contact->weakness & UNCERTAIN ? ETL_MAYBE_AFFECTED : ETL_AFFECTED;
		reach->severity = severity_of(reach->change);
		if (contact->weakness & UNCERTAIN)
			reach->severity = Min(reach->severity, ETL_SEVERITY_MEDIUM);
		if ((contact->weakness & SHIELDED) || is_own_constraint(use) ||
			is_changed_with_heir(contact))
			reach->severity = Min(reach->severity, ETL_SEVERITY_LOW);
	}
	reach->reason = explain(contact, cause, reach->verdict);
	return reach;
}

static Consumer *
consumer_of(const Contact *contact)
{
	Analysis *analysis = contact->analysis;
	void **slot = etl_map_slot(analysis->by_name,
							   psprintf("%s %s", contact->use->kind, contact->use->consumer));

	if (*slot == NULL)
	{
		*slot = palloc0(sizeof(Consumer));
		analysis->consumers = lappend(analysis->consumers, *slot);
	}
	return *slot;
}

static bool
says_more(const EtlConsequence *a, const EtlConsequence *b)
{
	return a->severity != b->severity ? a->severity > b->severity : a->verdict > b->verdict;
}

void
etl_report_whole(const Contact *contact, bool is_reached, const char *cause)
{
	Consumer *consumer = consumer_of(contact);
	EtlConsequence *reach = create_reach(contact, is_reached, cause);

	if (consumer->whole == NULL || says_more(reach, consumer->whole))
		consumer->whole = reach;
}

void
etl_report_columns(const Contact *contact, const List *paths, const char *cause)
{
	Consumer *consumer = consumer_of(contact);
	const EtlConsequence *model = create_reach(contact, true, cause);
	ListCell *cell;

	foreach(cell, paths)
	{
		const char *path = lfirst(cell);
		EtlConsequence *reach;

		if (path == NULL ||
			!etl_map_add(contact->analysis->seen, psprintf("r %p %s", consumer, path)))
			continue;
		reach = palloc(sizeof(EtlConsequence));
		*reach = *model;
		reach->consumer_path = path;
		consumer->reaches = lappend(consumer->reaches, reach);
	}
}

static int
compare_reaches(const ListCell *first, const ListCell *second)
{
	const EtlConsequence *a = lfirst(first);
	const EtlConsequence *b = lfirst(second);
	int order = a->depth - b->depth;

	order = order != 0 ? order : strcmp(a->consumer, b->consumer);
	order = order != 0 ? order : strcmp(a->kind, b->kind);
	return order != 0 ? order
					  : strcmp(a->consumer_path != NULL ? a->consumer_path : "",
							   b->consumer_path != NULL ? b->consumer_path : "");
}

List *
etl_collect_reaches(const Analysis *analysis)
{
	List *reaches = NIL;
	ListCell *cell;

	foreach(cell, analysis->consumers)
	{
		const Consumer *consumer = lfirst(cell);

		/* Its first is its worst. */
		if (consumer->whole != NULL &&
			(consumer->reaches == NIL || says_more(consumer->whole, linitial(consumer->reaches))))
			reaches = lappend(reaches, consumer->whole);
		reaches = list_concat(reaches, consumer->reaches);
	}
	list_sort(reaches, compare_reaches);
	return reaches;
}
