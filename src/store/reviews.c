/*
 * The state of versions.
 *
 * Each version notes where the open ones began when it was written.  Reviews
 * since then can only have closed some, or be among the few that reopened one.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "store/reviews.h"
#include "store/signing.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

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
	status.reviewed = true;
	status.state = (EtlState) etl_word_of(record, "state", &etl_states, ETL_OBSERVED);
	status.action = (EtlAction) etl_word_of(record, "action", &etl_actions, ETL_RECORD);
	etl_cursor_close(cursor);
	return status;
}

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

EtlVersionStatus
etl_status_due(const EtlVersion *version)
{
	return etl_grace_is_overdue(version)
			   ? (EtlVersionStatus){ETL_OBSERVED, version->deferred_action}
			   : etl_version_status(version);
}

static bool
is_open(const EtlVersion *version, bool and_gated)
{
	EtlVersionStatus status = etl_version_status(version);

	return and_gated ? etl_status_closes_gate(status) : etl_state_is_open(status.state);
}

static const EtlVersion *
first_open_from(const EtlVersion *head, int32 from, bool and_gated)
{
	const EtlVersion *version;
	EtlCursor *cursor;
	EtlRecord *record;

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
	return NULL;
}

static void
consider(const EtlVersion **first, const EtlVersion *version)
{
	if (*first == NULL || version->version < (*first)->version)
		*first = version;
}

static EtlOpenDrift
with_baseline(EtlOpenDrift standing, const EtlVersion *head)
{
	standing.baseline =
		standing.first_open != NULL ? standing.first_open->version - 1 : head->version;
	return standing;
}

EtlOpenDrift
etl_recorded_open_drift(const EtlVersion *head)
{
	EtlOpenDrift standing = {NULL};
	EtlCursor *cursor;
	EtlRecord *record;

	if (head == NULL)
		return standing;
	standing.first_open = first_open_from(head, head->open_from, false);
	standing.first_gated = first_open_from(head, head->gated_from, true);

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
			consider(&standing.first_open, version);
		if (etl_status_closes_gate(status))
			consider(&standing.first_gated, version);
	}
	return with_baseline(standing, head);
}

EtlOpenDrift
etl_open_drift(const EtlVersion *head)
{
	EtlOpenDrift standing = etl_recorded_open_drift(head);

	if (etl_grace_is_overdue(head))
	{
		consider(&standing.first_open, head);
		if (etl_status_closes_gate(etl_status_due(head)))
			consider(&standing.first_gated, head);
		standing = with_baseline(standing, head);
	}
	return standing;
}

int32
etl_baseline_number(const char *subject)
{
	return etl_open_drift(etl_version_latest(subject)).baseline;
}

/* A concurrent review may have closed the version, so any that leaves it open "reopens" it. */
void
etl_review_append(const EtlVersion *version, const EtlReview *review)
{
	EtlRecord *record = etl_record_create("review_log");

	etl_set_text(record, "subject", version->subject);
	etl_set_number(record, "version", version->version);
	etl_set_optional_number(record, "confirmed_by", review->confirmed_by);
	etl_set_bool(record, "reopens", etl_state_is_open(review->status.state));
	etl_set_text(record, "state", etl_states.words[review->status.state]);
	etl_set_text(record, "action", etl_actions.words[review->status.action]);
	etl_set_text(record, "note", review->note);
	etl_set_text(record, "link", review->link);
	etl_evidence_append(record);
}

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

void
etl_audit_baseline(const char *subject, int32 from, int32 to, const char *cause)
{
	if (from != to)
		etl_audit("baseline_moved", subject, to, NULL,
				  etl_detail("from", psprintf("%d", from), "to", psprintf("%d", to), "cause", cause,
							 NULL));
}
