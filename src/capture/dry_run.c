/* etl_schema_pending() and etl_schema_monitor(): plans that are shown rather than carried out. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "capture/requests.h"
#include "capture/commit.h"
#include "capture/dry_run.h"
#include "server/subtransaction.h"
#include "capture/markers.h"
#include "capture/triggers.h"
#include "capture/watch.h"
#include "miscadmin.h"
#include "server/call.h"
#include "model/errcodes.h"
#include "store/rights.h"

typedef struct DryRun
{
	const List *patterns;
	const char *subject;
	bool careful;
	EtlPlan *plan;
} DryRun;

static void
attempt(void *argument)
{
	DryRun *run = argument;
	EtlPlan *plan = run->plan = etl_plan_create(true);

	plan->careful = run->careful;
	etl_plan_add_notes(plan);
	if (run->patterns != NIL)
		etl_plan_add_all(plan, run->patterns);
	if (run->subject != NULL)
		etl_plan_add_subject(plan, run->subject, etl_survey_account());
	etl_plan_add_markers(plan, false);
	etl_plan_draft(plan);
	etl_assign_requests(plan->drafts);
}

EtlPlan *
etl_dry_run(const List *patterns, const char *subject)
{
	DryRun run = {patterns, subject};

	if (etl_try_subtransaction(attempt, &run) != NULL)
	{
		run.careful = true;
		attempt(&run);
	}
	return run.plan;
}

bool
etl_can_record(void)
{
	return !XactReadOnly && !RecoveryInProgress();
}

static void
require_watching(void)
{
	if (!etl_settings()->watching)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this database is not being watched"),
				errhint("Have a superuser call etl_watch()."));
}

static void
warn_of_undrafted(const EtlTarget *target)
{
	if (target->busy || target->failure != NULL)
		ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DEFERRED),
				errmsg("%s could not be inspected", target->subject),
				errdetail("%s", target->busy
									? "Another transaction has locked something that it uses."
									: target->failure));
}

PG_FUNCTION_INFO_V1(etl_schema_pending);
Datum
etl_schema_pending(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	const EtlPlan *plan;
	ListCell *cell;
	ListCell *item;

	require_watching();
	plan = etl_dry_run(NIL, NULL);
	foreach(cell, plan->targets)
	{
		if (((EtlTarget *) lfirst(cell))->account.cause == ETL_CAUSE_TRANSACTION)
			warn_of_undrafted(lfirst(cell));
	}
	foreach(cell, plan->drafts)
	{
		const EtlDraft *draft = lfirst(cell);

		foreach(item, draft->cause == ETL_CAUSE_TRANSACTION ? draft->evaluation->findings : NIL)
		{
			const EtlFinding *finding = lfirst(item);

			etl_rows_add_text(rows, draft->version.subject);
			etl_rows_add_change(rows, finding->change);
			etl_rows_add_text(rows, etl_actions.words[finding->action]);
			etl_rows_add_text(rows,
							  etl_action_refuses(finding->action) ? draft->version.request : NULL);
			etl_rows_add_text(rows, finding->rule);
			etl_rows_add_text(rows, finding->verdict != ETL_NO_CONTRACT
										? etl_verdicts.words[finding->verdict]
										: NULL);
			etl_rows_add(rows, etl_text_array(finding->consumers), false);
			etl_rows_emit(rows);
		}
	}
	return (Datum) 0;
}

static void
emit_version(EtlRows *rows, const List *patterns, const EtlVersion *version)
{
	ListCell *cell;

	if (!etl_any_pattern_matches(patterns, etl_subject_unquoted(version->subject)))
		return;
	foreach(cell, etl_version_changes(version)->changes)
	{
		etl_rows_add_text(rows, version->subject);
		etl_rows_add_change(rows, lfirst(cell));
		etl_rows_emit(rows);
	}
}

/*
 * It holds the capture lock for one subject at a time, and leaves the recording
 * to its commit, so a long run or an idle caller holds up nobody.
 */
PG_FUNCTION_INFO_V1(etl_schema_monitor);
Datum
etl_schema_monitor(PG_FUNCTION_ARGS)
{
	List *patterns = etl_granted_patterns(GetUserId(), ETL_RIGHT_READ);
	EtlRows *rows = etl_rows_begin(fcinfo);
	List *subjects = NIL;
	EtlPlan *plan;
	ListCell *cell;

	etl_require_some_right(ETL_RIGHT_READ);
	require_watching();
	etl_report_capture_gaps();
	plan = etl_dry_run(patterns, NULL);
	foreach(cell, plan->prepared)
		emit_version(rows, patterns, lfirst(cell));
	foreach(cell, plan->drafts)
	{
		const EtlDraft *draft = lfirst(cell);

		if (draft->cause != ETL_CAUSE_TRANSACTION)
			emit_version(rows, patterns, &draft->version);
		subjects = etl_append_text(subjects, draft->version.subject);
	}
	foreach(cell, plan->targets)
	{
		const EtlTarget *target = lfirst(cell);

		if (etl_any_pattern_matches(patterns, etl_subject_unquoted(target->subject)))
			warn_of_undrafted(target);
		if (!target->overdue)
			continue;
		emit_version(rows, patterns, etl_plan_head(plan, target->subject));
		subjects = etl_append_text(subjects, target->subject);
	}
	if (etl_can_record())
		etl_monitor_at_commit(subjects, etl_any_pattern_matches(patterns, "*"));
	return (Datum) 0;
}
