/*
 * The state of versions.
 *
 * Each version notes where the open ones began when it was written.  Reviews
 * since then can only have closed some, or be among the few that reopened one.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "store/installation.h"
#include "store/reviews.h"
#include "store/signing.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

static EtlCache reopening_cache;

/* Returns the status that a row of review_log gives its version. */
static EtlVersionStatus
read_status(EtlRecord *record)
{
	return (EtlVersionStatus){(EtlState) etl_word_of(record, "state", &etl_states, ETL_OBSERVED),
							  (EtlAction) etl_word_of(record, "action", &etl_actions, ETL_RECORD),
							  true};
}

/* Returns a version's state and action: those of its latest review, or else its own. */
EtlVersionStatus
etl_version_status(const EtlVersion *version)
{
	EtlVersionStatus status = {version->state, version->action, false};
	EtlCursor *cursor = etl_cursor("review_log_version");
	EtlRecord *record;

	cursor->backward = true;
	etl_where_text(cursor, version->subject);
	etl_where_number(cursor, BTEqualStrategyNumber, version->version);
	if ((record = etl_cursor_next(cursor)) == NULL)
		return status;
	status = read_status(record);
	etl_cursor_close(cursor);
	return status;
}

/*
 * Returns true if the version is its subject's latest, and a removal whose grace period is
 * over but has not been acted on.  "version" may be NULL.
 */
bool
etl_grace_is_overdue(const EtlVersion *version)
{
	EtlVersionStatus status;

	if (version == NULL || version->grace_until == 0 ||
		version->grace_until > GetCurrentTimestamp() ||
		etl_cursor_finds(etl_version_cursor(version->subject, version->version + 1)))
		return false;

	/* An acknowledgement of the drop settles it.  A review that leaves it open does not. */
	status = etl_version_status(version);
	return !status.reviewed ||
		   (etl_state_is_open(status.state) && status.action != version->deferred_action);
}

/* Returns a version's status as it will be once an overdue grace period has been acted on. */
EtlVersionStatus
etl_status_due(const EtlVersion *version)
{
	return etl_grace_is_overdue(version)
			   ? (EtlVersionStatus){ETL_OBSERVED, version->deferred_action}
			   : etl_version_status(version);
}

/* Returns true if the version is open and, with "and_gated", also closes the gate. */
static bool
is_open(const EtlVersion *version, bool and_gated)
{
	EtlVersionStatus status = etl_version_status(version);

	return and_gated ? etl_status_closes_gate(status) : etl_state_is_open(status.state);
}

/*
 * Returns the first version, from number "from" on, for which is_open() holds.  Returns NULL
 * if there is none, or "from" is 0.
 */
static const EtlVersion *
first_open_from(const EtlVersion *head, int32 from, bool and_gated)
{
	const EtlVersion *version;
	EtlCursor *cursor;
	EtlRecord *record;
	ListCell *cell;

	if (from == 0)
		return NULL;

	/* It is usually still open, and finding one row costs less than starting a range. */
	version = from == head->version ? head : etl_version_get(head->subject, from);
	if (version != NULL && is_open(version, and_gated))
		return version;
	cursor = etl_version_cursor(head->subject, from + 1);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		version = etl_version_read(record);
		if (is_open(version, and_gated))
		{
			etl_cursor_close(cursor);
			return version;
		}
	}
	foreach(cell, etl_assumed_versions(head->subject, from + 1))
	{
		if (is_open(lfirst(cell), and_gated))
			return lfirst(cell);
	}
	return NULL;
}

/* Sets *first to the version, unless it already points to an earlier one. */
static void
keep_earlier(const EtlVersion **first, const EtlVersion *version)
{
	if (*first == NULL || version->version < (*first)->version)
		*first = version;
}

/* Sets the baseline: the version before the first open one, or else the latest. */
static EtlOpenDrift
with_baseline(EtlOpenDrift drift, const EtlVersion *head)
{
	drift.baseline = drift.first_open != NULL ? drift.first_open->version - 1 : head->version;
	return drift;
}

static void *
find_any_reopening(void)
{
	return etl_cursor_finds(etl_cursor("review_log_reopened")) ? &reopening_cache : NULL;
}

/*
 * Returns where a subject's open versions begin, by what is stored.  This is for writers.
 * "head" is the latest version, or NULL.  The cost does not grow with the history.
 */
EtlOpenDrift
etl_recorded_open_drift(const EtlVersion *head)
{
	EtlOpenDrift drift = {NULL};
	EtlCursor *cursor;
	EtlRecord *record;

	if (head == NULL)
		return drift;
	drift.first_open = first_open_from(head, head->open_from, false);
	drift.first_gated = first_open_from(head, head->gated_from, true);
	if (etl_cached(&reopening_cache, find_any_reopening) == NULL)
		return with_baseline(drift, head);

	cursor = etl_cursor("review_log_reopened");
	etl_where_text(cursor, head->subject);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const EtlVersion *version =
			etl_version_get(head->subject, (int32) etl_number_of(record, "version"));
		EtlVersionStatus status;

		if (version == NULL)
			continue;
		status = etl_version_status(version);
		if (etl_state_is_open(status.state))
			keep_earlier(&drift.first_open, version);
		if (etl_status_closes_gate(status))
			keep_earlier(&drift.first_gated, version);
	}
	return with_baseline(drift, head);
}

/*
 * Does what etl_recorded_open_drift() does, but counts an overdue grace period.  This is for
 * readers.
 */
EtlOpenDrift
etl_open_drift(const EtlVersion *head)
{
	EtlOpenDrift drift = etl_recorded_open_drift(head);

	if (etl_grace_is_overdue(head))
	{
		keep_earlier(&drift.first_open, head);
		if (etl_status_closes_gate(etl_status_due(head)))
			keep_earlier(&drift.first_gated, head);
		drift = with_baseline(drift, head);
	}
	return drift;
}

/* Returns the number of a subject's baseline version, or 0 if it has none. */
int32
etl_baseline_number(const char *subject)
{
	return etl_open_drift(etl_version_latest(subject)).baseline;
}

/*
 * Appends a review of a version.  A concurrent review may have closed the version, so any
 * that leaves it open is marked as reopening it.
 */
void
etl_review_append(const EtlVersion *version, const EtlReview *review)
{
	EtlRecord *record = etl_record_create("review_log");

	Assert(review->status.state <= ETL_RESOLVED);
	etl_set_text(record, "subject", version->subject);
	etl_set_number(record, "version", version->version);
	etl_set_optional_number(record, "confirmed_by", review->confirmed_by);
	etl_set_bool(record, "reopens", etl_state_is_open(review->status.state));
	etl_set_text(record, "state", etl_states.words[review->status.state]);
	etl_set_text(record, "action", etl_actions.words[review->status.action]);
	etl_set_text(record, "note", review->note);
	etl_set_text(record, "link", review->link);
	etl_evidence_append(record);
	if (etl_state_is_open(review->status.state))
		etl_store_changed();
}

/*
 * Gives the review's state to each open version from "first" to number "last", and returns
 * how many there were.  Each keeps its action.
 */
int
etl_review_open_versions(const EtlVersion *first, int32 last, EtlReview review)
{
	EtlCursor *cursor = etl_version_cursor(first->subject, first->version);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic reviews", ALLOCSET_DEFAULT_SIZES);
	EtlState state = review.status.state;
	EtlRecord *record;
	int count = 0;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		MemoryContext outer;
		const EtlVersion *version;

		if (etl_number_of(record, "version") > last)
		{
			etl_cursor_close(cursor);
			break;
		}
		outer = MemoryContextSwitchTo(scratch);
		version = etl_version_read(record);
		review.status = etl_version_status(version);
		if (etl_state_is_open(review.status.state))
		{
			review.status.state = state;
			etl_review_append(version, &review);
			count++;
		}
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return count;
}

/* Appends the audit event "baseline_moved", unless the two versions are the same. */
void
etl_audit_baseline(const char *subject, int32 from, int32 to, const char *cause)
{
	if (from != to)
		etl_audit("baseline_moved", subject, to, NULL,
				  etl_detail("from", psprintf("%d", from), "to", psprintf("%d", to), "cause", cause,
							 NULL));
}

/*
 * Reads the latest reviews of "count" consecutive versions of a subject, as the active snapshot
 * has them.  The status of a version that has no review is left as it is.
 */
void
etl_read_reviews(const char *subject, int32 first, int count, EtlVersionStatus *statuses)
{
	EtlCursor *cursor = etl_cursor("review_log_version");
	EtlRecord *record;

	cursor->snapshot = GetActiveSnapshot();
	etl_where_text(cursor, subject);
	etl_where_number(cursor, BTGreaterEqualStrategyNumber, first);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		int64 place = etl_number_of(record, "version") - first;

		if (place < 0 || place >= count)
		{
			etl_cursor_close(cursor);
			break;
		}
		statuses[place] = read_status(record);
	}
}
