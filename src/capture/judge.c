/* The decision on one draft, before approvals. */
#include "postgres.h"

#include "capture/plan.h"

bool
etl_returns_to_baseline(const EtlDraft *draft)
{
	const EtlVersion *first_open = draft->standing.first_open;

	return first_open != NULL && etl_hash_equal(&first_open->prior, &draft->version.fingerprint) &&
		   !etl_hash_equal(&draft->version.prior, &draft->version.fingerprint);
}

/*
 * Undoing open drift is no new drift.  But it is judged as usual if it breaks
 * the contract, or if it destroys values that the policy can still save.
 */
static bool
is_correction(const EtlDraft *draft)
{
	ListCell *cell;

	if (!etl_returns_to_baseline(draft))
		return false;
	foreach(cell, draft->matter->findings)
	{
		const EtlFinding *finding = lfirst(cell);

		if (finding->verdict == ETL_VIOLATED ||
			(draft->refusable && etl_action_refuses(finding->action) &&
			 (finding->change->risks & ETL_RISK_DATA_DESTRUCTIVE)))
			return false;
	}
	return true;
}

static void
pass_as_correction(EtlDraft *draft)
{
	const char *reason =
		psprintf("it returns to the baseline, version %d", draft->standing.first_open->version - 1);
	ListCell *cell;

	foreach(cell, draft->matter->findings)
	{
		((EtlFinding *) lfirst(cell))->action = ETL_RECORD;
		((EtlFinding *) lfirst(cell))->reason = reason;
	}
	draft->decision = (EtlDecision){.action = ETL_RECORD, .cause = draft->decision.cause};
}

void
etl_judge(EtlDraft *draft, const EtlPolicy *policy)
{
	EtlVersion *version = &draft->version;
	const EtlDecision *decision = &draft->decision;

	draft->standing = etl_standing(draft->head);
	draft->matter = etl_case_create(version->subject, version->mode, draft->changes->changes);
	etl_gather_evidence(draft, policy);
	draft->decision = etl_policy_decide(policy, draft->matter);
	if (is_correction(draft))
		pass_as_correction(draft);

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
