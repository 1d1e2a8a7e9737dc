/* What contracts and lineage know of a draft's changes: gathered for the policy, and stored. */
#include "postgres.h"

#include "capture/plan.h"

/* Runs under the capture lock, so nothing here may wait or run a user's code. */
void
etl_gather_evidence(EtlDraft *draft, const EtlPolicy *policy)
{
	ListCell *cell;

	foreach(cell, draft->matter->findings)
		((EtlFinding *) lfirst(cell))->fell_with_scratch = draft->with_scratch;
}

/* The draft's version has its number by now.  Also called for a prepared transaction. */
void
etl_store_evidence(const EtlDraft *draft)
{
	if (draft->observation != NULL)
		etl_shape_store(draft->observation);
}
