/* A plan's subjects and touched objects. */
#include "postgres.h"

#include "capture/plan.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "store/locks.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* Returns an empty plan under the settings and the policy in force. */
EtlPlan *
etl_plan_create(bool dry)
{
	EtlPlan *plan = palloc(sizeof(EtlPlan));

	*plan = (EtlPlan){.settings = etl_settings(),
					  .policy = etl_policy_in_force(),
					  .dry = dry,
					  .touches = etl_id_map_create(),

					  .by_subject = etl_map_create(4)};
	return plan;
}

/*
 * Returns a snapshot of the catalogs without this transaction's work.  etl_plan_end() releases
 * it.
 */
Snapshot
etl_plan_before(EtlPlan *plan)
{
	if (plan->before == NULL)
		plan->before = etl_snapshot_before_transaction();
	return plan->before;
}

/* Releases the plan's snapshot.  Its targets and drafts can still be read. */
void
etl_plan_end(EtlPlan *plan)
{
	UnregisterSnapshot(plan->before);
	plan->before = NULL;
}

/* Returns an attribution to this session's login, with "role" as the role in effect. */
EtlAttribution
etl_attribution(EtlCause cause, Oid role)
{
	EtlActor *actor = palloc(sizeof(EtlActor));

	*actor = etl_actor(role);
	return (EtlAttribution){cause, actor};
}

/* Returns the attribution of a subject that the current role only asked to have compared. */
EtlAttribution
etl_monitor_attribution(void)
{
	return etl_attribution(ETL_CAUSE_MONITOR, GetUserId());
}

/* Returns the plan's target for a name, or NULL. */
EtlTarget *
etl_plan_target(EtlPlan *plan, const char *subject)
{
	return etl_map_get(plan->by_subject, subject);
}

/*
 * Adds a name to the plan, and returns its target; NULL if the name is not watched.  If it is
 * there already, the stronger cause wins.
 */
EtlTarget *
etl_plan_add_subject(EtlPlan *plan, const char *subject, EtlAttribution attribution)
{
	EtlTarget *target = etl_plan_target(plan, subject);

	if (target == NULL && !etl_subject_is_uri(subject) &&
		etl_name_is_watched(plan->settings, subject))
	{
		*etl_map_slot(plan->by_subject, subject) = target = palloc0(sizeof(EtlTarget));
		target->subject = subject;
		plan->targets = lappend(plan->targets, target);
	}
	if (target != NULL && attribution.cause >= target->attribution.cause)
		target->attribution = attribution;
	if (target != NULL && attribution.cause == ETL_CAUSE_MONITOR)
		target->is_monitored = true;
	return target;
}

/*
 * Gets the right to append to the chains of all targets so far, for a plan that holds the capture
 * lock.  Returns false if it cannot within a moment.
 */
bool
etl_plan_lock_targets(EtlPlan *plan)
{
	ListCell *cell;

	if (plan->exclusive)
		return true;
	if (list_length(plan->targets) > ETL_MAX_CHAIN_LOCKS)
		return plan->exclusive = etl_lock_capture_exclusively(true);
	foreach(cell, plan->targets)
	{
		if (!etl_lock_chain(((EtlTarget *) lfirst(cell))->subject, true))
			return false;
	}
	return true;
}

/*
 * Returns whether the plan can take on a subject that the transaction need not have touched.  It
 * locks the subject's chain if that is needed and free.
 */
bool
etl_plan_may_add(EtlPlan *plan, const char *subject)
{
	if (etl_plan_target(plan, subject) != NULL)
		return true;
	if (plan->dry)
		return !plan->defers;
	return plan->exclusive ||
		   (list_length(plan->targets) < ETL_MAX_CHAIN_LOCKS && etl_lock_chain(subject, false));
}

/*
 * Returns a subject's latest version, counting the pending ones that a dry plan takes as
 * recorded.
 */
const EtlVersion *
etl_plan_head(EtlPlan *plan, const char *subject)
{
	EtlTarget *target = etl_plan_target(plan, subject);
	const EtlVersion *head = etl_version_latest(subject);

	if (target != NULL && target->pending != NULL &&
		(head == NULL || head->version < target->pending->version))
		return target->pending;
	return head;
}

/* Returns what the transaction did to an object, or NULL if the plan knows of nothing. */
const EtlTouch *
etl_plan_touch(const EtlPlan *plan, const EtlObject *object)
{
	return etl_id_map_get(plan->touches, etl_id_pair(object->class, object->oid));
}

/* Returns the touch of an object, and first adds an empty one if there is none. */
EtlTouch *
etl_plan_enter_touch(EtlPlan *plan, Oid class, Oid oid)
{
	void **slot = etl_id_map_slot(plan->touches, etl_id_pair(class, oid));

	if (*slot == NULL)
	{
		EtlTouch *touch = MemoryContextAlloc(GetMemoryChunkContext(plan), sizeof(EtlTouch));

		*touch = (EtlTouch){.class = class, .oid = oid};
		*slot = touch;
	}
	return *slot;
}
