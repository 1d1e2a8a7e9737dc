/* The decision on each draft, before approvals. */
#include "postgres.h"

#include "capture/compare.h"
#include "capture/correction.h"
#include "capture/hazards.h"
#include "capture/judge.h"
#include "capture/markers.h"
#include "capture/successor.h"
#include "contract/contract.h"
#include "lineage/impact.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "server/subtransaction.h"
#include "store/markers.h"
#include "utils/inval.h"

/* How often a subject is drafted, if other commits keep landing while it is. */
#define MAX_ROUNDS 5

/* A subject that returns is held against its last known shape. */
static EtlObservation *
shape_before(const EtlVersion *head)
{
	return etl_version_observation(head == NULL || etl_version_is_present(head)
									   ? head
									   : etl_version_get(head->subject, head->version - 1));
}

/*
 * Gives each change its verdict.  The history shows what the policy saw, so the impact and the
 * note of a violation go back into the draft.
 */
static void
judge_by_contract(EtlDraft *draft)
{
	/* etl_policy_evaluate() has only the changes. */
	if (draft->version.version == 0)
	{
		etl_contract_judge_changes(draft->evaluation, draft->changes);
		return;
	}
	etl_contract_judge(draft->evaluation, shape_before(draft->head), draft->observation);
	etl_draft_set_changes(draft, etl_evaluation_changes(draft->evaluation));
}

/* Adds to the draft's evaluation what contracts and lineage know of its changes. */
void
etl_add_contract_and_lineage(EtlDraft *draft, const EtlPolicy *policy)
{
	ListCell *cell;

	if (draft->evaluation->findings != NIL && etl_contract_concerns(draft->evaluation->subject))
		judge_by_contract(draft);
	foreach(cell, draft->evaluation->findings)
		((EtlFinding *) lfirst(cell))->fell_with_scratch = draft->with_scratch;
	if (etl_evaluation_needs_lineage(draft->evaluation, policy))
		draft->assessment = etl_lineage_assess(draft->evaluation);
}

/* Evaluates the draft's changes, and has the policy decide. */
static void
decide(EtlDraft *draft, const EtlPolicy *policy)
{
	const EtlVersion *version = &draft->version;

	draft->evaluation =
		etl_evaluation_create(version->subject, version->mode, draft->changes->changes);
	etl_add_contract_and_lineage(draft, policy);
	draft->decision = etl_policy_decide(policy, draft->evaluation);
}

/*
 * Turns the removal of a table that joins its root into an informational change.  Tools fill a
 * new table and then attach it.  But anyone can make a table look like that, so one that has a
 * contract or a consumer is still a removal.
 */
static void
pass_as_partition(EtlDraft *draft, const EtlPolicy *policy)
{
	const EtlFinding *removal = linitial(draft->evaluation->findings);
	EtlChange *change = etl_subject_change(ETL_REPRESENTATION_CHANGED, NULL, NULL);

	if (removal->consumers != NIL || etl_contract_concerns(draft->version.subject))
		return;
	change->note = removal->change->note;
	etl_draft_set_changes(draft, list_make1(change));
	draft->assessment = NULL;
	decide(draft, policy);
}

/* Has the policy decide on a draft, and sets its version's action, state, rule and grace. */
void
etl_judge_draft(EtlDraft *draft, const EtlPolicy *policy)
{
	EtlVersion *version = &draft->version;
	const EtlDecision *decision = &draft->decision;

	draft->open_drift = etl_recorded_open_drift(draft->head);
	decide(draft, policy);
	if (draft->joins_its_root)
		pass_as_partition(draft, policy);
	if (etl_is_correction(draft))
		etl_pass_as_correction(draft);
	version->predecessor = etl_predecessor_for(draft->head, version->owner.oid);
	if (draft->head != NULL && version->predecessor == draft->head->version)
		etl_conceal_predecessor(draft);

	version->action = decision->action;
	version->state = etl_state_after(decision->action);
	version->profile = policy->profile;
	version->policy_revision = policy->revision;
	if (decision->cause != NULL)
	{
		version->rule = decision->cause->rule;
		version->reason = decision->cause->reason;
	}
	if (decision->grace > 0)
	{
		version->grace_until = version->recorded_at + decision->grace;
		version->deferred_action = decision->deferred_action;
	}
}

/* The arguments of draft_target(). */
typedef struct Drafting
{
	EtlPlan *plan;
	EtlTarget *target;
} Drafting;

/* Compares one subject and judges its draft. */
static void
draft_target(void *argument)
{
	Drafting *drafting = argument;
	EtlDraft *draft;

	AcceptInvalidationMessages();
	if ((draft = etl_draft_subject(drafting->plan, drafting->target)) != NULL)
	{
		etl_judge_draft(draft, drafting->plan->policy);
		etl_draft_add_hazards(draft, drafting->target);
	}
	drafting->target->draft = draft;
	drafting->target->is_judged = true;
}

/* Like draft_target(), as if the plan's pending versions had been appended. */
static void
draft_after_pending(void *drafting)
{
	etl_assume_versions(((Drafting *) drafting)->plan->pending, draft_target, drafting);
}

/*
 * Drafts each of the targets anew.  Returns those that failed with an internal error, which is what
 * a commit that lands in the middle of an inspection causes.
 */
static List *
draft_targets(EtlPlan *plan, const List *targets)
{
	List *failed = NIL;
	ListCell *cell;

	/* A snapshot has to be released by the subtransaction that took it. */
	if (plan->tolerates_errors)
		etl_plan_before(plan);
	foreach(cell, targets)
	{
		EtlTarget *target = lfirst(cell);
		Drafting drafting = {plan, target};
		const ErrorData *error = NULL;

		CHECK_FOR_INTERRUPTS();
		target->draft = NULL;
		target->failure = NULL;
		target->is_judged = target->busy = target->overdue = false;
		if (plan->tolerates_errors)
			error = etl_try_subtransaction(draft_after_pending, &drafting);
		else
			draft_after_pending(&drafting);
		if (error != NULL && error->sqlerrcode == ERRCODE_ETL_BUSY)
			target->busy = true;
		else if (error != NULL)
			target->failure = error->message;
		if (error != NULL && error->sqlerrcode == ERRCODE_INTERNAL_ERROR)
			failed = lappend(failed, target);
	}
	etl_plan_end(plan);
	return failed;
}

/* Returns whether a draft is still relative to its subject's latest version. */
static bool
follows_head(EtlPlan *plan, const EtlDraft *draft)
{
	const EtlVersion *head = etl_plan_head(plan, draft->version.subject);

	if (head == NULL || draft->head == NULL)
		return head == draft->head;
	return head->version == draft->head->version && head->lsn == draft->head->lsn;
}

/*
 * Returns the targets whose drafts another commit has overtaken, and which may so hold its changes.
 * If the plan has its locks, that can only be a commit that deferred, and so left a marker.
 */
static List *
overtaken_targets(EtlPlan *plan)
{
	List *overtaken = NIL;
	ListCell *cell;

	if (!plan->dry && !etl_markers_exist())
		return NIL;
	etl_plan_refresh_pending(plan);
	foreach(cell, plan->targets)
	{
		EtlTarget *target = lfirst(cell);

		if (target->draft != NULL && !follows_head(plan, target->draft))
			overtaken = lappend(overtaken, target);
	}
	return overtaken;
}

/*
 * Returns the targets of a dry plan whose drafts would refuse the transaction or close a gate.  A
 * commit is visible a moment before it sends its invalidations, so without locks a draft can hold
 * stale catalog entries against a fresh version.  If there are such targets, it empties the caches.
 */
static List *
targets_to_confirm(const EtlPlan *plan)
{
	List *targets = NIL;
	ListCell *cell;

	foreach(cell, plan->targets)
	{
		EtlTarget *target = lfirst(cell);

		if (target->draft != NULL && target->draft->decision.action >= ETL_QUARANTINE)
			targets = lappend(targets, target);
	}
	if (targets != NIL)
		InvalidateSystemCaches();
	return targets;
}

static int
compare_targets(const ListCell *a, const ListCell *b)
{
	return strcmp(((EtlTarget *) lfirst(a))->subject, ((EtlTarget *) lfirst(b))->subject);
}

/*
 * Drafts and judges the plan's targets in the order of their names, and then ends the plan.  A
 * target whose history will not stand still is left busy.
 */
void
etl_plan_judge(EtlPlan *plan)
{
	List *failed;
	List *overtaken;
	ListCell *cell;

	list_sort(plan->targets, compare_targets);
	failed = draft_targets(plan, plan->targets);
	if (plan->dry && !plan->is_unfinished)
		failed = list_concat(failed, draft_targets(plan, targets_to_confirm(plan)));
	for (int round = 1;; round++)
	{
		overtaken = overtaken_targets(plan);
		if (round == MAX_ROUNDS || (overtaken == NIL && failed == NIL))
			break;
		failed = draft_targets(plan, list_concat(overtaken, failed));
	}
	foreach(cell, overtaken)
	{
		EtlTarget *target = lfirst(cell);

		target->draft = NULL;
		target->is_judged = false;
		target->busy = true;
	}
	foreach(cell, plan->targets)
	{
		if (((EtlTarget *) lfirst(cell))->draft != NULL)
			plan->drafts = lappend(plan->drafts, ((EtlTarget *) lfirst(cell))->draft);
	}
}
