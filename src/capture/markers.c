/*
 * Markers, and pending versions.
 *
 * A prepared transaction can stay open for days, so it cannot hold the capture lock or extend a
 * subject's chain.  Nor can any transaction while the installed SQL awaits its update.  These
 * are judged like any other, and leave pending versions.  Those become visible with their
 * changes, and the next capture appends them before it looks at anything else.
 */
#include "postgres.h"

#include "capture/collect.h"
#include "capture/commit_queue.h"
#include "capture/markers.h"
#include "capture/notes.h"
#include "capture/record.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "store/markers.h"
#include "store/pending_versions.h"

static void
mark_subject(const char *subject, const EtlActor *actor, int64 approval, const char *failure)
{
	etl_marker_store(&(EtlMarker){
		.actor = *actor, .subject = subject, .approval = approval, .failure = failure});
}

/* Leaves a marker for a failure that left no plan.  The next monitor then looks at everything. */
void
etl_mark_failure(const char *failure)
{
	EtlActor actor = etl_actor(GetUserId());

	mark_subject(NULL, &actor, 0, failure);
}

/* Leaves an encoded notification for the next capture to store. */
void
etl_mark_notification(EtlBytes notification)
{
	etl_marker_store(&(EtlMarker){.actor = etl_actor(GetUserId()), .notification = notification});
}

/* Leaves a marker for each subject that may have changed, and was busy or broken. */
static void
mark_undrafted(const EtlPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->targets)
	{
		const EtlTarget *target = lfirst(cell);

		/* Nothing says that a subject changed if only the monitor asked for it. */
		if ((target->busy || target->failure != NULL) &&
			(target->attribution.cause > ETL_CAUSE_MONITOR || plan->baseline))
			mark_subject(target->subject, target->attribution.actor, target->attribution.approval,
						 target->failure);
	}
}

/* Deletes the markers that the plan dealt with, and marks the subjects that it could not draft. */
void
etl_update_markers(const EtlPlan *plan)
{
	etl_markers_delete(plan->markers);
	mark_undrafted(plan);
}

/*
 * Marks every object that the transaction touched.  Until it commits, others can make tables
 * that use what it changed.
 */
static void
mark_notes(void)
{
	int count;
	const EtlNote *notes = etl_notes(&count);

	for (int i = 0; i < count; i++)
		etl_marker_store(&(EtlMarker){
			.actor = etl_actor(notes[i].role), .class = notes[i].class, .object = notes[i].object});
}

/* Stores the plan's drafts as pending versions, and marks all that the transaction touched. */
void
etl_store_pending(const EtlPlan *plan)
{
	ListCell *cell;

	mark_notes();
	foreach(cell, plan->drafts)
	{
		const EtlDraft *draft = lfirst(cell);
		const EtlVersion *version = &draft->version;

		Assert(draft->cause == ETL_CAUSE_TRANSACTION);
		etl_pending_version_store(version);
		mark_subject(version->subject, &version->actor, version->approval, NULL);
	}
	mark_undrafted(plan);
}

/*
 * Renaming a schema locks none of its tables.  So while a transaction is
 * prepared, others can record names that it never saw and that its commit ends.
 */
static void
add_vanished_subjects(EtlPlan *plan, EtlAttribution attribution)
{
	ListCell *cell;

	foreach(cell, etl_recorded_subjects())
	{
		const char *subject = lfirst(cell);

		if (etl_object_named(subject) == NULL &&
			etl_version_is_present(etl_version_latest(subject)))
			etl_plan_add_subject(plan, subject, attribution);
	}
}

/*
 * Appends a pending version, or in a dry plan takes it as the head.  Returns false if another
 * version came between: its changes are then not relative to the head, and the subject's marker
 * has it compared afresh.
 */
static bool
chain_pending_version(EtlPlan *plan, EtlVersion *version)
{
	const EtlVersion *head = etl_plan_head(plan, version->subject);
	EtlTarget *target = etl_plan_target(plan, version->subject);
	EtlDraft draft = {.version = *version, .head = head};

	if (version->version != (head != NULL ? head->version + 1 : 1))
		return false;
	if (target != NULL)
		target->attribution.approval = 0;
	plan->pending = lappend(plan->pending, version);
	if (!plan->dry)
	{
		draft.open_drift = etl_recorded_open_drift(head);
		etl_record_draft(&draft);
	}
	else if (target != NULL)
		target->pending = version;
	return true;
}

/*
 * Appends each pending version that still fits.  Returns the author of one that does not, or
 * NULL.
 */
static const EtlActor *
chain_pending_versions(EtlPlan *plan, const List *versions)
{
	EtlMap *overtaken = etl_map_create(4);
	const EtlActor *author = NULL;
	ListCell *cell;

	foreach(cell, versions)
	{
		EtlVersion *version = lfirst(cell);
		const EtlVersion *head = etl_version_latest(version->subject);

		if (head != NULL && head->version >= version->version)
			*etl_map_slot(overtaken, version->subject) = version;
	}
	foreach(cell, versions)
	{
		EtlVersion *version = lfirst(cell);

		/* Half of a rename could record a name that no relation ever had. */
		if ((version->link != NULL && etl_map_get(overtaken, version->link) != NULL) ||
			!chain_pending_version(plan, version))
			author = &version->actor;
	}
	return author;
}

/* Adds a marker's work to the plan.  Returns false if it is left for another plan. */
static bool
take_marker(EtlPlan *plan, const EtlMarker *marker, bool monitors_all)
{
	EtlAttribution attribution = {ETL_CAUSE_MARKER, &marker->actor, marker->approval};

	if (marker->failure != NULL && !monitors_all &&
		(marker->subject == NULL || etl_plan_target(plan, marker->subject) == NULL))
		return false;
	if (marker->subject != NULL)
		etl_plan_add_subject(plan, marker->subject, attribution);
	else if (OidIsValid(marker->object))
		etl_plan_add_object(plan, marker->class, marker->object, ETL_REACH_MENTIONS, attribution);
	else if (marker->notification.data != NULL && !plan->dry)
	{
		EtlBytes in = marker->notification;
		EtlNotification notification = etl_notification_decode(&in);

		etl_notify_at_commit(&notification);
	}
	return true;
}

/*
 * Adds what the markers name, after the plan's other subjects.  A plan that is not dry first
 * appends the pending versions.  A subject whose capture failed comes in only if it is in the
 * plan already, or the plan monitors all subjects.
 */
void
etl_plan_add_markers(EtlPlan *plan, bool monitors_all)
{
	const EtlActor *overtaken = NULL;
	const EtlActor *author;
	bool has_failed_capture = false;
	ListCell *cell;

	if (!etl_markers_exist())
		return;
	foreach(cell, etl_markers())
	{
		EtlMarker *marker = lfirst(cell);

		if (!take_marker(plan, marker, monitors_all))
			continue;
		plan->markers = lappend(plan->markers, marker);
		has_failed_capture |= marker->subject == NULL && marker->failure != NULL;
		if (marker->class == NamespaceRelationId)
			overtaken = &marker->actor;
	}

	/* The failure may be later than the monitor's own look at everything. */
	if (has_failed_capture)
		etl_plan_add_all(plan, list_make1("*"));
	if (plan->markers != NIL &&
		(author = chain_pending_versions(plan, etl_pending_versions(!plan->dry))) != NULL)
		overtaken = author;
	if (overtaken != NULL)
		add_vanished_subjects(plan, (EtlAttribution){ETL_CAUSE_MARKER, overtaken});
}
