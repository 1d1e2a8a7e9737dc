/* What contracts and lineage know of a draft's changes: gathered for the policy, and stored. */
#include "postgres.h"

#include "capture/plan.h"
#include "lineage/impact.h"

/* Runs under the capture lock, so nothing here may wait or run a user's code. */
void
etl_gather_evidence(EtlDraft *draft, const EtlPolicy *policy)
{
	ListCell *cell;

	foreach(cell, draft->matter->findings)
		((EtlFinding *) lfirst(cell))->fell_with_scratch = draft->with_scratch;
	if (etl_case_needs_lineage(draft->matter, policy))
		draft->assessment = etl_lineage_assess(draft->matter);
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
