/* Gives each consumer that the analysis meets its verdict, severity and reason. */
#include "postgres.h"

#include "lineage/report.h"

/* The results for one consumer. */
typedef struct Consumer
{
	List *consequences;	   /* one for each affected column */
	EtlConsequence *whole; /* the worst for the consumer as a whole */
} Consumer;

/* Returns true if no reader can notice the change. */
bool
etl_is_imperceptible(const EtlChange *change)
{
	return change->kind == ETL_SUBJECT_ADDED || change->kind == ETL_REPRESENTATION_CHANGED;
}

/* Returns the severity of a change for a consumer that it certainly affects. */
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

/* Returns true if the consumer is a constraint or foreign key of the dataset itself. */
static bool
is_own_constraint(const EtlUse *use)
{
	return use->is_part &&
		   (strcmp(use->kind, "constraint") == 0 || strcmp(use->kind, "foreign_key") == 0);
}

/*
 * Returns true if the consumer is a parent table and only some fields are affected.  An
 * inherited column is changed through the parent, so the parent itself cannot break; only
 * its readers can.
 */
static bool
is_inherited_field_change(const Contact *contact)
{
	return contact->use->is_parent && contact->effect->extent == SOME_FIELDS;
}

/*
 * Returns the subjects, other than the changed one, that a role must be allowed to read to
 * learn of this use.  What the catalog says is open to all.  A loaded use needs the last
 * subject on the route and, if the consumer is itself a dataset with a subject, that one
 * too.
 */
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

/* Returns "reason", followed by the use's note and by sentences on what the verdict rests on. */
static const char *
full_reason(const Contact *contact, const char *reason, EtlConsumerVerdict verdict)
{
	const Effect *effect = contact->effect;

	if (contact->use->note != NULL)
		reason = psprintf("%s %s", reason, contact->use->note);
	if (verdict == ETL_UNAFFECTED)
		return reason;
	if (contact->analysis->audience == ETL_FOR_SOME_READERS && effect->depth == 0)
		reason = psprintf("%s Whether it now gets other rows is not known.", reason);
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

/*
 * Returns a consequence for the consumer as a whole: unaffected unless "is_reached" is
 * set.  The severity is the change's, but at most medium if the effect is uncertain, and
 * at most low if the consumer follows a rename or is changed along with the dataset.
 */
static EtlConsequence *
create_consequence(const Contact *contact, bool is_reached, const char *cause)
{
	const EtlUse *use = contact->use;
	const Effect *effect = contact->effect;
	List *guards = etl_contact_guards(contact);
	EtlConsequence *consequence = palloc(sizeof(EtlConsequence));

	Assert(contact->weakness >= 0 && contact->weakness < STRENGTHS);
	*consequence = (EtlConsequence){
		.change = contact->analysis->change,
		.consumer = use->consumer,
		.kind = use->kind,
		.owner = use->owner,
		.source = use->source,
		.depth = effect->depth + 1,
		.via = effect->via,
		.guards =
			guards != NIL ? etl_sorted_set(list_concat(guards, effect->guards)) : effect->guards};
	consequence->written = Max(effect->written, use->written);
	if (is_reached)
	{
		consequence->verdict = contact->weakness & UNCERTAIN ? ETL_MAYBE_AFFECTED : ETL_AFFECTED;
		consequence->severity = severity_of(consequence->change);
		if (contact->weakness & UNCERTAIN)
			consequence->severity = Min(consequence->severity, ETL_SEVERITY_MEDIUM);
		if ((contact->weakness & SHIELDED) || is_own_constraint(use) ||
			is_inherited_field_change(contact))
			consequence->severity = Min(consequence->severity, ETL_SEVERITY_LOW);
	}
	consequence->reason = full_reason(contact, cause, consequence->verdict);
	return consequence;
}

/* Returns the results for the contact's consumer, which are empty on first sight. */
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

/* Returns true if "a" has a higher severity than "b", or the same one and a worse verdict. */
static bool
is_worse(const EtlConsequence *a, const EtlConsequence *b)
{
	return a->severity != b->severity ? a->severity > b->severity : a->verdict > b->verdict;
}

/*
 * Reports the consumer as a whole, as affected or not according to "is_reached".  "cause"
 * is the first sentence of the reason.  Of several such reports, the worst is kept.
 */
void
etl_report_whole(const Contact *contact, bool is_reached, const char *cause)
{
	Consumer *consumer = consumer_of(contact);
	EtlConsequence *consequence = create_consequence(contact, is_reached, cause);

	if (consumer->whole == NULL || is_worse(consequence, consumer->whole))
		consumer->whole = consequence;
}

/*
 * Reports these columns of the consumer as affected, except those that were reported
 * before.  "cause" is the first sentence of the reason.
 */
void
etl_report_columns(const Contact *contact, const List *paths, const char *cause)
{
	Consumer *consumer = consumer_of(contact);
	const EtlConsequence *shared = create_consequence(contact, true, cause);
	ListCell *cell;

	foreach(cell, paths)
	{
		const char *path = lfirst(cell);
		EtlConsequence *consequence;

		if (path == NULL ||
			!etl_map_add(contact->analysis->seen, psprintf("r %p %s", consumer, path)))
			continue;
		consequence = palloc(sizeof(EtlConsequence));
		*consequence = *shared;
		consequence->consumer_path = path;
		if (contact->analysis->graph->work != NULL)
			contact->analysis->graph->work->column_results++;
		consumer->consequences = lappend(consumer->consequences, consequence);
	}
}

static int
compare_consequences(const ListCell *first, const ListCell *second)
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

/*
 * Returns all consequences, sorted by depth, consumer and column.  One for a whole
 * consumer is left out if that for its first column is at least as bad.
 */
List *
etl_collect_reaches(const Analysis *analysis)
{
	List *consequences = NIL;
	ListCell *cell;

	foreach(cell, analysis->consumers)
	{
		const Consumer *consumer = lfirst(cell);

		/* Stronger effects are followed first, so the first column has the worst result. */
		if (consumer->whole != NULL &&
			(consumer->consequences == NIL ||
			 is_worse(consumer->whole, linitial(consumer->consequences))))
			consequences = lappend(consequences, consumer->whole);
		consequences = list_concat(consequences, consumer->consequences);
	}
	list_sort(consequences, compare_consequences);
	return consequences;
}
