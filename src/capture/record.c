/* Writing a judged draft, and what follows from it. */
#include "postgres.h"

#include "capture/commit.h"
#include "capture/plan.h"
#include "capture/report.h"
#include "model/errcodes.h"
#include "store/signing.h"
#include "utils/timestamp.h"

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
	draft->standing = (EtlStanding){NULL};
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
	EtlStatus status = {version->state, version->action};

	if (etl_returns_to_baseline(draft))
		resolve_open_drift(draft);
	version->open_from =
		first_or_own(draft->standing.first_open, etl_state_is_open(status.state), version);
	version->gated_from =
		first_or_own(draft->standing.first_gated, etl_status_closes_gate(status), version);
	etl_version_append(version, draft->head);
	if (version->action >= ETL_NOTIFY)
		announce("schema_drift", version, version->action);
}

static void
warn(const EtlVersion *version, EtlAction action, const List *lines)
{
	ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DRIFT),
			errmsg("schema drift in %s, version %d%s", version->subject, version->version,
				   action >= ETL_QUARANTINE ? ", closes its gate" : ""),
			errdetail("%s", etl_clip_lines(lines, "\n")),
			errhint("Once it is dealt with, run SELECT etl_schema_acknowledge(%s);",
					etl_literal(psprintf("%s@%d", version->subject, version->version))));
}

/* A client that gets thousands of warnings shows none of them usefully. */
#define MAX_WARNINGS 20

void
etl_warn_of_drift(const List *drafts)
{
	int count = 0;
	ListCell *cell;
	ListCell *finding;

	foreach(cell, drafts)
	{
		const EtlDraft *draft = lfirst(cell);
		List *lines = NIL;

		if (!etl_state_is_open(draft->version.state) || ++count > MAX_WARNINGS)
			continue;
		foreach(finding, draft->matter->findings)
		{
			if (((EtlFinding *) lfirst(finding))->action > ETL_RECORD)
				lines = lappend(lines, etl_finding_summary(lfirst(finding)));
		}
		warn(&draft->version, draft->version.action, lines);
	}
	if (count > MAX_WARNINGS)
		ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DRIFT),
				errmsg("schema drift in %d more subjects", count - MAX_WARNINGS),
				errhint("See the view etlantic.drift."));
}

void
etl_end_grace(const EtlVersion *head)
{
	const char *note = "It did not return within its grace.";
	EtlStanding standing = etl_recorded_standing(head);

	etl_review_append(head,
					  &(EtlReview){.status = {ETL_OBSERVED, head->deferred_action}, .note = note});
	if (standing.first_open == NULL)
		etl_audit_baseline(head->subject, head->version, head->version - 1, "grace_ended");
	if (head->deferred_action >= ETL_NOTIFY)
		announce("schema_grace_ended", head, head->deferred_action);
	warn(head, head->deferred_action, etl_append_text(NIL, note));
}

void
etl_block_run(const char *run, const char *subject, int32 version)
{
	EtlCursor *earlier = etl_cursor("run_block_log_run");
	EtlRecord *record;

	etl_where_text(earlier, run);
	while ((record = etl_cursor_next(earlier)) != NULL)
	{
		if (etl_number_of(record, "version") == version &&
			strcmp(etl_text_of(record, "subject"), subject) == 0)
		{
			etl_cursor_close(earlier);
			return;
		}
	}
	record = etl_record_create("run_block_log");
	etl_set_text(record, "run", run);
	etl_set_text(record, "subject", subject);
	etl_set_number(record, "version", version);
	etl_evidence_append(record);
}
