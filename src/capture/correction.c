/* Corrections: changes that undo a subject's open drift, and so are no drift themselves. */
#include "postgres.h"

#include "capture/correction.h"
#include "diff/diff.h"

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

/* Returns whether the draft has all that its baseline had, and not only the fingerprint. */
static bool
restores_digest(const EtlDraft *draft)
{
	const EtlVersion *first_open = draft->open_drift.first_open;
	const EtlVersion *baseline = etl_version_get(first_open->subject, first_open->version - 1);

	return baseline != NULL && etl_hash_equal(&baseline->digest, &draft->version.digest);
}

/*
 * Returns whether a return to the baseline shows that a change is undone.  No hash covers values,
 * and only the digest covers privileges and other properties.
 */
static bool
is_covered(const EtlChange *change, bool by_digest)
{
	if (change->impact <= ETL_COMPATIBLE)
		return true;
	if (change->kind == ETL_FIELD_REPLACED)
		return false;
	return etl_change_is_structural(change) ||
		   (by_digest && (change->risks & ETL_RISK_DATA_DESTRUCTIVE) == 0);
}

/* Returns whether any version from the draft's first open one on passes the test. */
static bool
any_since(const EtlDraft *draft, bool (*test)(const EtlVersion *version, bool by_digest))
{
	const EtlVersion *first = draft->open_drift.first_open;
	bool by_digest = restores_digest(draft);
	EtlCursor *cursor = etl_version_cursor(first->subject, first->version);
	const EtlVersion *version;
	ListCell *cell;

	while ((version = etl_version_next(cursor)) != NULL)
	{
		if (test(version, by_digest))
		{
			etl_cursor_close(cursor);
			return true;
		}
	}
	foreach(cell, etl_assumed_versions(first->subject, first->version))
	{
		if (test(lfirst(cell), by_digest))
			return true;
	}
	return false;
}

/* Returns whether a version is open for a change that the return does not show to be undone. */
static bool
is_lasting_drift(const EtlVersion *version, bool by_digest)
{
	bool lasts;
	ListCell *cell;

	if (version->impact <= ETL_COMPATIBLE)
		return false;
	lasts = !by_digest && etl_hash_equal(&version->prior, &version->fingerprint);
	foreach(cell, etl_version_changes(version)->changes)
		lasts |= !is_covered(lfirst(cell), by_digest);
	return lasts && etl_state_is_open(etl_version_status(version).state);
}

static bool
was_approved(const EtlVersion *version, bool by_digest)
{
	return version->approval != 0;
}

static bool
returns_empty(const EtlVersion *version)
{
	ListCell *cell;

	foreach(cell, etl_version_changes(version)->changes)
	{
		if (((EtlChange *) lfirst(cell))->kind == ETL_SUBJECT_EMPTIED)
			return true;
	}
	return false;
}

/* An outside format has rules, such as a JSON Schema's limits, that no fingerprint covers. */
static bool
breaks_rules_of_baseline(const EtlDraft *draft)
{
	const char *subject = draft->version.subject;
	EtlObservation *baseline;

	if (!etl_subject_is_uri(subject) || restores_digest(draft))
		return false;
	baseline = etl_version_observation(
		etl_version_get(subject, draft->open_drift.first_open->version - 1));
	return baseline != NULL &&
		   etl_overall_impact_of(etl_diff(baseline, draft->observation)->changes) > ETL_COMPATIBLE;
}

/*
 * Returns whether the draft gives its subject the fingerprint that it had before its open drift,
 * and the digest too where that drift is in properties.  A removal in its grace is half of a
 * rebuild, and returns to nothing.
 */
bool
etl_returns_to_baseline(const EtlDraft *draft)
{
	const EtlVersion *first_open = draft->open_drift.first_open;
	const EtlVersion *version = &draft->version;
	EtlHash wanted;

	if (first_open == NULL || draft->decision.grace > 0 || version->grace_until != 0)
		return false;
	wanted = fingerprint_to_restore(first_open);
	if (!etl_hash_equal(&wanted, &version->fingerprint))
		return false;
	if (etl_hash_equal(&version->prior, &version->fingerprint) &&
		(etl_hash_equal(&draft->head->digest, &version->digest) || !restores_digest(draft)))
		return false;
	return !returns_empty(version) && !breaks_rules_of_baseline(draft) &&
		   !any_since(draft, is_lasting_drift);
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
	return !any_since(draft, was_approved);
}

/*
 * Replaces the action of the draft's changes with "record", and gives the reason.  A change keeps
 * its action if it widens access, or the return to the baseline does not cover it.
 */
void
etl_pass_as_correction(EtlDraft *draft)
{
	const char *reason = psprintf("it returns to the baseline, version %d",
								  draft->open_drift.first_open->version - 1);
	bool by_digest = restores_digest(draft);
	EtlDecision decision = {.action = ETL_RECORD, .cause = draft->decision.cause};
	ListCell *cell;

	foreach(cell, draft->evaluation->findings)
	{
		EtlFinding *finding = lfirst(cell);

		if (is_covered(finding->change, by_digest) &&
			(finding->change->risks & ETL_RISK_ACCESS_WIDENED) == 0)
		{
			finding->action = ETL_RECORD;
			finding->reason = reason;
		}
		else if (finding->action > decision.action)
			decision = (EtlDecision){.action = finding->action, .cause = finding};
	}
	draft->decision = decision;
}
