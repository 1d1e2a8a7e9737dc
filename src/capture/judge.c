/* The decision on one draft, before approvals. */
#include "postgres.h"

#include "capture/plan.h"
#include "contract/contract.h"

/* A subject that came back in another shape has drifted from its last one, not from absence. */
static EtlHash
fingerprint_to_restore(const EtlVersion *first_open)
{
	const EtlVersion *removal = etl_hash_is_absent(&first_open->prior)
									? etl_version_get(first_open->subject, first_open->version - 1)
									: NULL;

	return removal != NULL && !etl_hash_equal(&removal->prior, &first_open->fingerprint)
			   ? removal->prior
			   : first_open->prior;
}

static bool
any_since(const EtlVersion *first, bool (*test)(const EtlVersion *version))
{
	EtlCursor *cursor = etl_version_cursor(first->subject, first->version);
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		if (test(etl_version_read(record)))
		{
			etl_cursor_close(cursor);
			return true;
		}
	}
	return false;
}

/* Such as a field with other values: no later fingerprint can show that it was undone. */
static bool
is_invisible_drift(const EtlVersion *version)
{
	return version->impact > ETL_COMPATIBLE &&
		   etl_hash_equal(&version->prior, &version->fingerprint) &&
		   etl_state_is_open(etl_version_status(version).state);
}

static bool
was_approved(const EtlVersion *version)
{
	return version->approval != 0;
}

/* A removal in its grace is half of a rebuild, and corrects nothing. */
bool
etl_returns_to_baseline(const EtlDraft *draft)
{
	const EtlVersion *first_open = draft->standing.first_open;
	const EtlVersion *version = &draft->version;
	EtlHash wanted;

	if (first_open == NULL || draft->decision.grace > 0 || version->grace_until != 0 ||
		etl_hash_equal(&version->prior, &version->fingerprint))
		return false;
	wanted = fingerprint_to_restore(first_open);
	return etl_hash_equal(&wanted, &version->fingerprint) &&
		   !any_since(first_open, is_invisible_drift);
}

/*
 * Undoing open drift is no new drift.  But it is judged as usual if it breaks the
 * contract, destroys values that the policy can still save, or also undoes a change
 * that was approved.
 */
static bool
is_correction(const EtlDraft *draft)
{
	ListCell *cell;

	if (!etl_returns_to_baseline(draft))
		return false;
	foreach(cell, draft->evaluation->findings)
	{
		const EtlFinding *finding = lfirst(cell);

		if (finding->verdict == ETL_VIOLATED ||
			(draft->refusable && etl_action_refuses(finding->action) &&
			 (finding->change->risks & ETL_RISK_DATA_DESTRUCTIVE)))
			return false;
	}
	return !any_since(draft->standing.first_open, was_approved);
}

static void
pass_as_correction(EtlDraft *draft)
{
	const char *reason =
		psprintf("it returns to the baseline, version %d", draft->standing.first_open->version - 1);
	ListCell *cell;

	foreach(cell, draft->evaluation->findings)
	{
		((EtlFinding *) lfirst(cell))->action = ETL_RECORD;
		((EtlFinding *) lfirst(cell))->reason = reason;
	}
	draft->decision = (EtlDecision){.action = ETL_RECORD, .cause = draft->decision.cause};
}

static void
decide(EtlDraft *draft, const EtlPolicy *policy)
{
	const EtlVersion *version = &draft->version;

	draft->evaluation =
		etl_evaluation_create(version->subject, version->mode, draft->changes->changes);
	etl_gather_evidence(draft, policy);
	draft->decision = etl_policy_decide(policy, draft->evaluation);
}

/*
 * Tools fill a new table and then attach it, which is no news.  But anyone can make a
 * table look like that, so one that has a contract or a consumer is still a removal.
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

void
etl_judge(EtlDraft *draft, const EtlPolicy *policy)
{
	EtlVersion *version = &draft->version;
	const EtlDecision *decision = &draft->decision;

	draft->standing = etl_recorded_open_drift(draft->head);
	decide(draft, policy);
	if (draft->joins_its_root)
		pass_as_partition(draft, policy);
	if (is_correction(draft))
		pass_as_correction(draft);
	version->predecessor = etl_predecessor_for(draft->head, version->owner.oid);
	if (draft->head != NULL && version->predecessor == draft->head->version)
		etl_conceal_predecessor(draft);

	version->action = decision->action;
	version->state = decision->action == ETL_RECORD || decision->action == ETL_ADAPT ? ETL_ACCEPTED
																					 : ETL_OBSERVED;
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
