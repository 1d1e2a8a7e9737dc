/* The signs that a subject's latest version was out of date when the transaction began. */
#include "postgres.h"

#include "capture/missed.h"
#include "capture/triggers.h"
#include "capture/worker.h"
#include "model/text.h"
#include "store/markers.h"

/* Returns whether an earlier commit could not record the subject, or any subject. */
static bool
capture_has_failed(const char *subject)
{
	ListCell *cell;

	foreach(cell, etl_markers_exist() ? etl_markers() : NIL)
	{
		const EtlMarker *marker = lfirst(cell);

		if (marker->failure != NULL &&
			(marker->subject == NULL || strcmp(marker->subject, subject) == 0))
			return true;
	}
	return false;
}

/* Returns whether the object was there unrecorded, or with another owner, as after REASSIGN OWNED.
 */
static bool
was_not_as_recorded(EtlPlan *plan, const EtlTarget *target)
{
	const EtlTouch *holder = target->holder;
	const EtlVersion *head = target->draft->head;
	bool is_recorded = etl_version_is_present(head);
	const EtlObject *before;

	if (holder == NULL || holder->created ||
		(is_recorded && head->owner.oid == target->draft->version.owner.oid))
		return false;
	before = etl_object_describe(holder->class, holder->oid, etl_plan_before(plan));
	return before != NULL && strcmp(before->subject, target->subject) == 0 &&
		   (is_recorded ? before->owner != head->owner.oid
						: etl_object_can_be_watched(before) &&
							  (before->relation == NULL || !before->relation->is_partition));
}

/* Returns the drafts of a judged plan that may hold changes from before the transaction. */
List *
etl_drafts_in_doubt(EtlPlan *plan)
{
	bool was_off = etl_triggers_were_altered(plan->settings);
	List *drafts = NIL;
	ListCell *cell;

	foreach(cell, plan->targets)
	{
		const EtlTarget *target = lfirst(cell);
		EtlDraft *draft = target->draft;

		/* A subject that needs a temporary object has an unknown change, and may lose a part
		 * unseen. */
		if (draft != NULL && draft->cause == ETL_CAUSE_TRANSACTION &&
			(was_off || (draft->head != NULL && draft->head->impact == ETL_UNKNOWN_IMPACT) ||
			 capture_has_failed(target->subject) || was_not_as_recorded(plan, target)))
			drafts = lappend(drafts, draft);
	}
	etl_plan_end(plan);
	return drafts;
}

/*
 * Has a worker record what capture had missed in the drafts' subjects.  Returns whether one of them
 * has a new version since it was drafted.
 */
bool
etl_record_missed_changes(const List *drafts)
{
	EtlWorkerTask task = {NIL};
	ListCell *cell;

	foreach(cell, drafts)
		task.subjects =
			etl_append_text(task.subjects, ((EtlDraft *) lfirst(cell))->version.subject);
	if (etl_run_worker_task(&task) != NULL)
		return false;
	foreach(cell, drafts)
	{
		const EtlVersion *drafted = &((EtlDraft *) lfirst(cell))->version;
		const EtlVersion *head = etl_version_latest(drafted->subject);

		if (head != NULL && head->version >= drafted->version)
			return true;
	}
	return false;
}
