/* Writing a judged draft, and what follows from it. */
#include "postgres.h"

#include "capture/commit.h"
#include "capture/hooks.h"
#include "capture/plan.h"
#include "capture/messages.h"
#include "capture/warnings.h"

EtlGateClosedHook etl_gate_closed_hook;

static void
resolve_open_drift(EtlDraft *draft)
{
	const EtlVersion *first = draft->standing.first_open;
	const EtlVersion *version = &draft->version;

	etl_review_open_versions(
		first, version->version - 1,
		(EtlReview){.status.state = ETL_RESOLVED,
					.confirmed_by = version->version,
					.note = psprintf("Version %d returned to the baseline.", version->version)});
	etl_audit_baseline(version->subject, first->version - 1,
					   version->version - etl_state_is_open(version->state), "resolved");
	draft->standing = (EtlOpenDrift){NULL};
}

static int32
first_or_own(const EtlVersion *first, bool counts, const EtlVersion *version)
{
	if (first != NULL)
		return first->version;
	return counts ? version->version : 0;
}

static void
announce(const char *event, const EtlVersion *version, EtlAction action)
{
	EtlNotification news = etl_notification_of(event, etl_version_changes(version), action);

	news.version = version->version;
	news.request = version->request;

	/* "It was refused" must not silence "it happened all the same". */
	if (etl_action_refuses(action) && version->approval == 0)
		news.identity = etl_hash((EtlBytes){(const char *) news.identity.bytes, sizeof(EtlHash)});
	etl_notify_at_commit(&news);
}

void
etl_record_draft(EtlDraft *draft)
{
	EtlVersion *version = &draft->version;
	EtlVersionStatus status = {version->state, version->action};

	if (etl_returns_to_baseline(draft))
		resolve_open_drift(draft);
	version->open_from =
		first_or_own(draft->standing.first_open, etl_state_is_open(status.state), version);
	version->gated_from =
		first_or_own(draft->standing.first_gated, etl_status_closes_gate(status), version);
	etl_version_append(version, draft->head);
	if (etl_status_closes_gate(status))
		etl_gate_closed_hook(version->subject);
	if (version->action >= ETL_NOTIFY)
		announce("schema_drift", version, version->action);
}

void
etl_end_grace(const EtlVersion *head)
{
	const char *note = "It did not return within its grace.";
	EtlOpenDrift standing = etl_recorded_open_drift(head);

	etl_review_append(head,
					  &(EtlReview){.status = {ETL_OBSERVED, head->deferred_action}, .note = note});
	if (standing.first_open == NULL)
		etl_audit_baseline(head->subject, head->version, head->version - 1, "grace_ended");
	if (head->deferred_action >= ETL_NOTIFY)
		announce("schema_grace_ended", head, head->deferred_action);
	etl_warn_of_version(head, head->deferred_action, etl_append_text(NIL, note));
}
