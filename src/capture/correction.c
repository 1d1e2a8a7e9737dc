/* Corrections: changes that undo a subject's open drift, and so are no drift themselves. */
#include "postgres.h"

#include "capture/correction.h"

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

/* Returns whether "first" or any later version of its subject passes the test. */
static bool
any_since(const EtlVersion *first, bool (*test)(const EtlVersion *version))
{
	EtlCursor *cursor = etl_version_cursor(first->subject, first->version);
	const EtlVersion *version;
	ListCell *cell;

	while ((version = etl_version_next(cursor)) != NULL)
	{
		if (test(version))
		{
			etl_cursor_close(cursor);
			return true;
		}
	}
	foreach(cell, etl_assumed_versions(first->subject, first->version))
	{
		if (test(lfirst(cell)))
			return true;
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

/*
 * Returns whether the draft gives its subject the fingerprint that it had before its open drift.
 * A removal in its grace is half of a rebuild, and returns to nothing.
 */
bool
etl_returns_to_baseline(const EtlDraft *draft)
{
	const EtlVersion *first_open = draft->open_drift.first_open;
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
 * Returns whether the draft only undoes open drift, which is no new drift.  It is still judged
 * as usual if it breaks the contract, destroys values that a refusal can save, or also undoes a
 * change that was approved.
 */
bool
etl_is_correction(const EtlDraft *draft)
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
	return !any_since(draft->open_drift.first_open, was_approved);
}

/* Replaces the action of each of the draft's changes with "record", and gives the reason. */
void
etl_pass_as_correction(EtlDraft *draft)
{
	const char *reason = psprintf("it returns to the baseline, version %d",
								  draft->open_drift.first_open->version - 1);
	ListCell *cell;

	foreach(cell, draft->evaluation->findings)
	{
		((EtlFinding *) lfirst(cell))->action = ETL_RECORD;
		((EtlFinding *) lfirst(cell))->reason = reason;
	}
	draft->decision = (EtlDecision){.action = ETL_RECORD, .cause = draft->decision.cause};
}
