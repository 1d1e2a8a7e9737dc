/*
 * The early refusal.
 *
 * It judges the transaction as if it committed right after the running statement.  So the request
 * has the id that such a commit would have, and one approval serves both.
 *
 * Later statements can still take a change back, or excuse it.  So unless the statement is the
 * whole transaction, only a *lasting* finding fails it: a hazard, which nothing takes back, or the
 * very type or key that the work is done for.  Everything else is left to the commit.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "capture/dry_run.h"
#include "capture/early_refusal.h"
#include "capture/hazards.h"
#include "capture/no_commit.h"
#include "capture/recent.h"
#include "capture/refusal.h"
#include "capture/releases.h"
#include "capture/requests.h"
#include "capture/scratch_copy.h"
#include "capture/triggers.h"
#include "model/errcodes.h"
#include "server/subtransaction.h"
#include "store/approvals.h"
#include "store/refusals.h"
#include "store/rights.h"
#include "store/sinks.h"
#include "utils/syscache.h"

typedef struct Trial
{
	const EtlComingWork *work;
	const EtlPolicy *policy;
	EtlRequest *refused; /* set if the statement has to fail */
} Trial;

/* Returns whether a target is the copy into which the server is about to rewrite a table. */
static bool
is_copy_for_rewrite(const EtlTarget *target)
{
	HeapTuple tuple;
	bool result;

	if (target->holder == NULL || target->holder->class != RelationRelationId ||
		!HeapTupleIsValid(tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(target->holder->oid))))
		return false;
	result = OidIsValid(((Form_pg_class) GETSTRUCT(tuple))->relrewrite);
	ReleaseSysCache(tuple);
	return result;
}

/* Returns whether later statements could make the draft a correction or an undo. */
static bool
may_become_return(const EtlDraft *draft, const EtlChange *change, const EtlPolicy *policy)
{
	const EtlVersion *head = draft->head;

	if (draft->open_drift.first_open != NULL)
		return true;

	/* An undo converts values only where that loses none, and it goes back past no creation. */
	return change->kind != ETL_TYPE_CHANGED && change->kind != ETL_FIELD_REPLACED && head != NULL &&
		   head->mode == ETL_MODE_DDL && head->approval == 0 && !etl_version_is_creation(head) &&
		   head->actor.role.oid == draft->version.actor.role.oid &&
		   head->recorded_at > draft->version.recorded_at - policy->undo_within;
}

/* Returns whether a change is the new type or key for which the statement does this work. */
static bool
is_purpose_of_work(const EtlChange *change, const EtlHazard *hazard, const EtlComingWork *work)
{
	ListCell *cell;

	if (change->kind == ETL_KEY_CHANGED)
		return change->after != NULL && hazard->kind == ETL_INDEX_BUILD &&
			   work->statement.command == CMDTAG_ALTER_TABLE;
	if (!etl_kind_is(change->kind, ETL_KIND_TYPE) && change->kind != ETL_FIELD_REPLACED)
		return false;
	foreach(cell, work->retyped_columns)
	{
		if (etl_same_text(change->path, etl_path_of_name(lfirst(cell))))
			return true;
	}
	return false;
}

/* Returns whether a gated finding will still be one at the commit. */
static bool
is_lasting(const Trial *trial, const EtlDraft *draft, const EtlFinding *finding,
		   const EtlHazard *hazard)
{
	const EtlChange *change = finding->change;

	if (trial->work->completes_transaction)
		return true;
	if (change->kind == ETL_HAZARD)
		return etl_hazard_of_change(change) == (int) hazard->kind;

	/* A reason or a verdict means that an adapter, lineage or a contract can still change it. */
	return is_purpose_of_work(change, hazard, trial->work) &&
		   (finding->reason == NULL || change->impact == ETL_UNKNOWN_IMPACT) &&
		   (finding->verdict == ETL_NO_CONTRACT || finding->verdict == ETL_HOLDS) &&
		   !may_become_return(draft, change, trial->policy);
}

static bool
is_same_change(const EtlChange *a, const EtlChange *b)
{
	StringInfoData first;
	StringInfoData second;

	initStringInfo(&first);
	initStringInfo(&second);
	etl_change_put_identity(&first, a);
	etl_change_put_identity(&second, b);
	return first.len == second.len && memcmp(first.data, second.data, first.len) == 0;
}

/*
 * Returns whether the request of an approval may have this change of the subject.  Only a stored
 * refusal or release tells what a request has: one from a dry run may have anything.
 */
static bool
may_contain(const EtlApproval *approval, const char *subject, const EtlChange *change)
{
	List *refusals = etl_latest_refusal(approval->request);
	ListCell *cell;
	ListCell *item;

	if (etl_release_steps(approval->request) != NIL)
		return etl_release_may_cover(approval, subject, change);

	/* Release 0.1.0 knew no hazards, and its approvals cover those of their changes. */
	if (refusals == NIL || (approval->of_first_release && change->kind == ETL_HAZARD))
		return true;
	foreach(cell, refusals)
	{
		const EtlRefusal *refusal = lfirst(cell);

		if (strcmp(refusal->changes.subject, subject) != 0)
			continue;
		foreach(item, refusal->changes.changes)
		{
			if (is_same_change(lfirst(item), change))
				return true;
		}
	}
	return false;
}

/*
 * Returns whether the approval of another request has a finding.  The rest of the statement, or
 * later ones, may yet complete that request.
 */
static bool
may_be_approved(const EtlDraft *draft, const EtlFinding *finding)
{
	const EtlVersion *version = &draft->version;
	ListCell *cell;

	if (finding->action > ETL_REQUIRE_APPROVAL)
		return false;
	foreach(cell, etl_unused_approvals())
	{
		const EtlApproval *approval = lfirst(cell);

		if (strcmp(approval->request, version->request) != 0 &&
			etl_has_right(approval->approver.role.oid, ETL_RIGHT_REVIEW, version->subject) &&
			may_contain(approval, version->subject, finding->change))
			return true;
	}
	return false;
}

/* Returns whether a draft of the refused request makes it pointless to start this work. */
static bool
rules_out(const Trial *trial, const EtlDraft *draft, const EtlHazard *hazard)
{
	ListCell *cell;

	if (!trial->work->completes_transaction && strcmp(draft->version.subject, hazard->subject) != 0)
		return false;
	foreach(cell, etl_gated_findings(draft))
	{
		if (is_lasting(trial, draft, lfirst(cell), hazard) && !may_be_approved(draft, lfirst(cell)))
			return true;
	}
	return false;
}

/*
 * Returns whether the statement has to fail for this refused request.  A sink's table is left to
 * the commit, because a reviewer's decision covers only the shape at the end of its step.
 */
static bool
must_fail(const Trial *trial, const EtlRequest *request)
{
	ListCell *cell;
	ListCell *draft;

	foreach(cell, trial->work->hazards)
	{
		const EtlHazard *hazard = lfirst(cell);

		if (hazard->bytes < ETL_LARGE_TABLE_BYTES || etl_sink_find(hazard->subject) != NULL)
			continue;
		foreach(draft, request->drafts)
		{
			if (rules_out(trial, lfirst(draft), hazard))
				return true;
		}
	}
	return false;
}

/* Judges the transaction.  It always ends with an error, which releases the approvals it reserved.
 */
static void
try_commit(void *argument)
{
	Trial *trial = argument;
	EtlPlan *plan = etl_unfinished_dry_run(is_copy_for_rewrite);
	EtlRequest *request = etl_check_approvals(plan->drafts, plan->policy);

	trial->policy = plan->policy;
	if (request != NULL && must_fail(trial, request))
		trial->refused = request;
	ereport(ERROR, errcode(ERRCODE_ETL_REFUSED), errmsg("the trial is over"));
}

/*
 * Is the etl_coming_work_hook.  It stores and raises the refusal if the policy will refuse the
 * statement.  If it cannot judge, as when something is locked, it lets the statement run.
 */
void
etl_refuse_before_work(const EtlComingWork *work)
{
	Trial trial = {work};

	if (etl_is_dry_run() || !etl_capture_is_on() || !etl_can_record() || etl_is_scratch_copy() ||
		!etl_policy_can_refuse(etl_policy_in_force()))
		return;
	CommandCounterIncrement();
	etl_assumed_hazards = work->hazards;
	PG_TRY();
	{
		etl_try_subtransaction(try_commit, &trial);
	}
	PG_FINALLY();
	{
		etl_assumed_hazards = NIL;
	}
	PG_END_TRY();
	if (trial.refused == NULL)
		return;
	trial.refused->remarks = etl_append_text(
		trial.refused->remarks,
		"The statement was stopped before its work. After SET LOCAL etlantic.dry_run = on it runs, "
		"and cannot commit.");
	etl_refuse(trial.refused, trial.policy);
}
