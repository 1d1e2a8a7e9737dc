/* What contracts and lineage know of a draft's changes: gathered for the policy, and stored. */
#include "postgres.h"

#include "capture/plan.h"
#include "contract/contract.h"
#include "lineage/impact.h"

void
etl_draft_set_changes(EtlDraft *draft, List *changes)
{
	draft->changes->changes = changes;
	draft->version.changes = etl_changes_bytes(changes);
	draft->version.impact = etl_overall_impact_of(changes);
}

/* A subject that returns is held against its last known shape. */
static EtlObservation *
shape_before(const EtlVersion *head)
{
	return etl_version_observation(head == NULL || etl_version_is_present(head)
									   ? head
									   : etl_version_get(head->subject, head->version - 1));
}

/* The history shows what the policy saw, so a violation keeps its impact and its note. */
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

/* Runs under the capture lock, so nothing here may wait or run a user's code. */
void
etl_gather_evidence(EtlDraft *draft, const EtlPolicy *policy)
{
	ListCell *cell;

	if (draft->evaluation->findings != NIL && etl_contract_concerns(draft->evaluation->subject))
		judge_by_contract(draft);
	foreach(cell, draft->evaluation->findings)
		((EtlFinding *) lfirst(cell))->fell_with_scratch = draft->with_scratch;
	if (etl_evaluation_needs_lineage(draft->evaluation, policy))
		draft->assessment = etl_lineage_assess(draft->evaluation);
}

/* The draft's version has its number by now.  Also called for a prepared transaction. */
void
etl_store_evidence(const EtlDraft *draft)
{
	if (draft->observation != NULL)
		etl_shape_store(draft->observation);

	/* Each dbt run drops and rebuilds views; keeping all their readers every time is only bulk. */
	if (!draft->with_scratch || draft->decision.grace == 0)
		etl_assessment_store(draft->assessment, &draft->version);
}
