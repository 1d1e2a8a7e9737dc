/*
 * Markers, and pending versions.
 *
 * A commit that does not get its locks cannot extend a subject's chain.  Nor can a prepared
 * transaction, which may stay open for days, or any while the installed SQL awaits its update.
 * These are judged like any other, and leave pending versions.  Those become visible with their
 * changes, and whoever next locks the subject appends them before it looks at anything else.
 *
 * A marker is deleted by the holder of the lock on what it names: a subject's chain, the
 * notifications, or for anything else the exclusive capture lock.
 */
#include "postgres.h"

#include "capture/collect.h"
#include "capture/markers.h"
#include "capture/notes.h"
#include "capture/record.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "store/impacts.h"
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

/* Leaves a marker that has the next holder of the exclusive capture lock take a baseline. */
void
etl_mark_baseline(void)
{
	etl_marker_store(&(EtlMarker){.actor = etl_actor(GetUserId())});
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
	etl_markers_delete(plan->taken_markers);
	mark_undrafted(plan);
}

/*
 * Marks every object that the transaction touched.  Until it commits, others can make tables
 * that use what it changed.
 */
void
etl_mark_notes(void)
{
	int count;
	const EtlNote *notes = etl_notes(&count);

	for (int i = 0; i < count; i++)
		etl_marker_store(&(EtlMarker){
			.actor = etl_actor(notes[i].role), .class = notes[i].class, .object = notes[i].object});
}

/* Stores the plan's drafts as pending versions, and marks their subjects for another look. */
void
etl_store_pending(const EtlPlan *plan)
{
	ListCell *cell;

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

	if (version->version != (head != NULL ? head->version + 1 : 1) ||
		(head != NULL && !etl_hash_equal(&version->prior, &head->fingerprint)))
		return false;
	if (plan->dry)
	{
		etl_assume_versions(plan->pending, etl_assume_draft, &draft);
		*version = draft.version;
	}
	if (target != NULL)
	{
		target->attribution.approval = 0;
		target->pending = version;
	}
	plan->pending = lappend(plan->pending, version);
	if (!plan->dry)
	{
		draft.open_drift = etl_recorded_open_drift(head);
		etl_record_draft(&draft);
	}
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

/*
 * Reads the pending versions of the plan's targets anew.  A dry plan takes them as recorded, and
 * any other appends them.  Returns the author of one that no longer fits, or NULL.
 */
static const EtlActor *
read_pending_versions(EtlPlan *plan)
{
	ListCell *cell;

	if (plan->dry)
	{
		plan->pending = NIL;
		foreach(cell, plan->targets)
			((EtlTarget *) lfirst(cell))->pending = NULL;
	}
	return chain_pending_versions(plan, etl_pending_versions(plan->by_subject, !plan->dry));
}

/* Has the subjects that have vanished looked for by a later plan, which can lock them all. */
static void
mark_vanished_subjects(EtlPlan *plan, const EtlActor *author)
{
	if (author == NULL || plan->dry)
		return;
	etl_marker_store(&(EtlMarker){.actor = *author, .class = NamespaceRelationId});
	plan->leaves_work = true;
}

/* Takes in the pending versions that have become visible since the plan last read them. */
void
etl_plan_refresh_pending(EtlPlan *plan)
{
	mark_vanished_subjects(plan, read_pending_versions(plan));
}

/* Returns whether the plan can take on work that may reach any subject. */
static bool
may_add_any(const EtlPlan *plan)
{
	return plan->dry ? !plan->defers : plan->exclusive;
}

/* Adds a marker's work to the plan.  Returns false if it is left for another plan. */
static bool
take_marker(EtlPlan *plan, const EtlMarker *marker, bool monitors_all)
{
	EtlAttribution attribution = {ETL_CAUSE_MARKER, &marker->actor, marker->approval};

	if (marker->notification.data != NULL)
		return plan->dry && !plan->defers;
	if (marker->failure != NULL && !monitors_all &&
		(marker->subject == NULL || etl_plan_target(plan, marker->subject) == NULL))
		return false;
	if (marker->subject != NULL ? !etl_plan_may_add(plan, marker->subject) : !may_add_any(plan))
	{
		plan->leaves_work = true;
		return false;
	}
	if (marker->subject != NULL)
		etl_plan_add_subject(plan, marker->subject, attribution);
	else if (marker->impact.data != NULL && !plan->dry)
		etl_impact_append_marked(marker);
	else if (OidIsValid(marker->object))
		etl_plan_add_object(plan, marker->class, marker->object, ETL_REACH_MENTIONS, attribution);
	else if (!OidIsValid(marker->class))
	{
		/* This holds for a failure too: it may be later than the monitor's look at everything. */
		plan->baseline |= marker->failure == NULL;
		etl_plan_add_all(plan, list_make1("*"));
	}
	return true;
}

/* Appends the pending versions of marked subjects that are no longer watched. */
static void
append_unwatched(EtlPlan *plan)
{
	EtlMap *unwatched = NULL;
	ListCell *cell;

	foreach(cell, plan->taken_markers)
	{
		const char *subject = ((EtlMarker *) lfirst(cell))->subject;

		if (subject == NULL || etl_plan_target(plan, subject) != NULL)
			continue;
		if (unwatched == NULL)
			unwatched = etl_map_create(4);
		*etl_map_slot(unwatched, subject) = lfirst(cell);
	}
	if (unwatched != NULL)
		chain_pending_versions(plan, etl_pending_versions(unwatched, true));
}

/*
 * Adds what the markers name, after the plan's other subjects, as far as the plan may.  A plan that
 * is not dry then appends its targets' pending versions.  A subject whose capture failed comes in
 * only if it is in the plan already, or the plan monitors all subjects.
 */
void
etl_plan_add_markers(EtlPlan *plan, bool monitors_all)
{
	const EtlActor *overtaken = NULL;
	const EtlActor *author;
	ListCell *cell;

	if (!etl_markers_exist())
		return;
	foreach(cell, etl_markers())
	{
		EtlMarker *marker = lfirst(cell);

		if (!take_marker(plan, marker, monitors_all))
			continue;
		plan->taken_markers = lappend(plan->taken_markers, marker);
		if (marker->class == NamespaceRelationId)
			overtaken = &marker->actor;
	}
	if ((author = read_pending_versions(plan)) != NULL)
		overtaken = author;
	if (!plan->dry)
		append_unwatched(plan);
	if (overtaken != NULL && may_add_any(plan))
		add_vanished_subjects(plan, (EtlAttribution){ETL_CAUSE_MARKER, overtaken});
	else
		mark_vanished_subjects(plan, overtaken);
	foreach(cell, plan->taken_markers)
	{
		EtlMarker *marker = lfirst(cell);
		const EtlTarget *target = marker->subject ? etl_plan_target(plan, marker->subject) : NULL;

		if (target == NULL || target->pending == NULL || author != NULL)
			plan->markers = lappend(plan->markers, marker);
	}
}

/* Returns whether there are markers that only a holder of the exclusive capture lock can clear. */
bool
etl_markers_need_exclusive_lock(void)
{
	int subjects = 0;
	ListCell *cell;

	if (!etl_markers_exist())
		return false;
	foreach(cell, etl_markers())
	{
		const EtlMarker *marker = lfirst(cell);

		if (marker->failure == NULL && marker->notification.data == NULL &&
			(marker->subject == NULL || ++subjects > ETL_MAX_CHAIN_LOCKS))
			return true;
	}
	return false;
}

/* Returns the markers that hold a notification. */
List *
etl_notification_markers(void)
{
	List *markers = etl_markers_exist() ? etl_markers() : NIL;
	List *found = NIL;
	ListCell *cell;

	foreach(cell, markers)
	{
		if (((EtlMarker *) lfirst(cell))->notification.data != NULL)
			found = lappend(found, lfirst(cell));
	}
	return found;
}
