/* Writing a judged draft, and what follows from it. */
#include "postgres.h"

#include "capture/commit_queue.h"
#include "capture/correction.h"
#include "capture/hooks.h"
#include "capture/messages.h"
#include "capture/record.h"
#include "capture/warnings.h"
#include "lineage/impact.h"
#include "store/partitions.h"

EtlGateClosedHook etl_gate_closed_hook;

/* Resolves the open versions that the draft undoes. */
static void
resolve_open_drift(EtlDraft *draft)
{
	const EtlVersion *first = draft->open_drift.first_open;
	const EtlVersion *version = &draft->version;

	etl_review_open_versions(
		first, version->version - 1,
		(EtlReview){.status.state = ETL_RESOLVED,
					.confirmed_by = version->version,
					.note = psprintf("Version %d returned to the baseline.", version->version)});
	etl_audit_baseline(version->subject, first->version - 1,
					   version->version - etl_state_is_open(version->state), "resolved");
	draft->open_drift = (EtlOpenDrift){NULL};
}

/* Returns the number of "first", or else that of the new version if it counts, or else 0. */
static int32
first_or_own(const EtlVersion *first, bool counts, const EtlVersion *version)
{
	if (first != NULL)
		return first->version;
	return counts ? version->version : 0;
}

static void
notify_of_version(const char *event, const EtlVersion *version, EtlAction action)
{
	EtlNotification notification = etl_notification_of(event, etl_version_changes(version), action);

	notification.version = version->version;
	notification.request = version->request;

	/*
	 * An approved change repeats its refusal.  Any other repeats only within one stretch of open
	 * drift, so neither a refusal nor drift that was settled silences it.
	 */
	if (version->approval == 0)
	{
		StringInfoData out;

		initStringInfo(&out);
		etl_put_hash(&out, &notification.identity);
		etl_put_uint(&out, version->open_from != 0 ? version->open_from : version->version);
		notification.identity = etl_hash(etl_bytes_of(&out));
	}
	else
		etl_set_repetition(&notification, version->version);
	etl_notify_at_commit(&notification);
}

/* Notes in a draft's version where the subject's open drift begins. */
static void
set_open_drift(EtlDraft *draft)
{
	EtlVersion *version = &draft->version;
	EtlVersionStatus status = {version->state, version->action};

	version->open_from =
		first_or_own(draft->open_drift.first_open, etl_state_is_open(status.state), version);
	version->gated_from =
		first_or_own(draft->open_drift.first_gated, etl_status_closes_gate(status), version);
}

/*
 * Gives the version of an EtlDraft all that etl_record_draft() would, and writes nothing.  Its id
 * is above those of stored versions, and rises with the time of its transaction.
 */
void
etl_assume_draft(void *argument)
{
	EtlDraft *draft = argument;

	draft->open_drift = etl_recorded_open_drift(draft->head);
	if (etl_returns_to_baseline(draft))
		draft->open_drift = (EtlOpenDrift){NULL};
	set_open_drift(draft);
	etl_version_place(&draft->version, draft->head);
	draft->version.id = draft->version.recorded_at;
}

/* Signs and appends a judged draft's version, resolves the drift that it undoes, and notifies. */
void
etl_record_draft(EtlDraft *draft)
{
	EtlVersion *version = &draft->version;
	EtlVersionStatus status = {version->state, version->action};

	Assert(version->version == (draft->head != NULL ? draft->head->version + 1 : 1));
	if (etl_returns_to_baseline(draft))
		resolve_open_drift(draft);
	set_open_drift(draft);
	etl_version_append(version, draft->head);
	etl_partitions_append(version);
	if (etl_status_closes_gate(status))
		etl_gate_closed_hook(version->subject);
	if (version->action >= ETL_NOTIFY)
		notify_of_version("schema_drift", version, version->action);
}

/* Applies the deferred action of a removal whose grace is over. */
void
etl_end_grace(const EtlVersion *head)
{
	const char *note = "It did not return within its grace.";
	EtlOpenDrift open_drift = etl_recorded_open_drift(head);

	etl_review_append(head,
					  &(EtlReview){.status = {ETL_OBSERVED, head->deferred_action}, .note = note});
	if (open_drift.first_open == NULL)
		etl_audit_baseline(head->subject, head->version, head->version - 1, "grace_ended");
	if (head->deferred_action >= ETL_NOTIFY)
		notify_of_version("schema_grace_ended", head, head->deferred_action);
	etl_warn_of_version(head, head->deferred_action, etl_append_text(NIL, note));
}

/* Stores the shape and the impact of a draft whose version is recorded or pending. */
void
etl_store_shape_and_impact(const EtlDraft *draft)
{
	if (draft->observation != NULL)
		etl_shape_store(draft->observation);

	/* Each dbt run drops and rebuilds views; keeping all their readers every time is only bulk. */
	if (!draft->with_scratch || draft->decision.grace == 0)
		etl_assessment_store(draft->assessment, &draft->version);
}
