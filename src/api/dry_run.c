/* The functions that show what a commit would record: dry runs, and the monitor. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/commit_queue.h"
#include "capture/dry_run.h"
#include "capture/no_commit.h"
#include "capture/requests.h"
#include "capture/watch.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "server/call.h"
#include "store/audit_counts.h"
#include "store/rights.h"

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
	if (!target->is_judged)
		ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DEFERRED),
				errmsg("%s could not be inspected", target->subject),
				errdetail("%s", target->busy
									? "Another transaction has locked something that it uses."
									: target->failure));
}

/* etl_schema_pending(): returns what the open transaction would record, a row for each change. */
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
		if (((EtlTarget *) lfirst(cell))->attribution.cause == ETL_CAUSE_TRANSACTION)
			warn_of_undrafted(lfirst(cell));
	}
	foreach(cell, plan->drafts)
	{
		const EtlDraft *draft = lfirst(cell);

		if (draft->cause != ETL_CAUSE_TRANSACTION)
			continue;
		foreach(item, draft->evaluation->findings)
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

/* Returns a row for each change of the version, if the caller's grants cover its subject. */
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
 * etl_schema_monitor(): returns the changes that the history lacks.
 *
 * It takes none of capture's locks, and leaves the recording to its commit, so a long run or an
 * idle caller holds up nobody.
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
	if (etl_version_mismatch() != NULL)
		ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DEFERRED),
				errmsg("the monitor records nothing until " ETL_UPDATE_COMMAND " is run"));
	plan = etl_dry_run(patterns, NULL);
	foreach(cell, plan->pending)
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
	etl_audit_counted("schema_monitored", NULL, 0);
	if (etl_can_record())
		etl_monitor_at_commit(subjects, etl_any_pattern_matches(patterns, "*"));
	return (Datum) 0;
}

/*
 * etlantic.forbid_commit(): makes this transaction a dry run, whose commit fails.
 *
 * No statement can take this back, as one could a setting or a deferred trigger.
 */
PG_FUNCTION_INFO_V1(etl_forbid_commit);
Datum
etl_forbid_commit(PG_FUNCTION_ARGS)
{
	etl_make_dry_run();
	PG_RETURN_VOID();
}

/*
 * etlantic.pending_decision(): returns whether the dry run's commit would be refused, whether
 * no approval could lift that, and why existing approvals do not count.  It reserves the
 * approvals until the transaction ends, and uses none.
 */
PG_FUNCTION_INFO_V1(etl_pending_clearance);
Datum
etl_pending_clearance(PG_FUNCTION_ARGS)
{
	EtlRows *row = etl_row_begin(fcinfo);
	const EtlPlan *plan;
	const EtlRequest *request;

	if (!etl_is_dry_run())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this transaction is no dry run"),
				errhint("Call etlantic.forbid_commit() first."));
	plan = etl_dry_run(NIL, NULL);
	request = etl_check_approvals(plan->drafts, plan->policy);
	etl_rows_add_bool(row, request != NULL);
	etl_rows_add_bool(row, request != NULL && request->blocked);
	etl_rows_add(row, etl_text_array(request != NULL ? request->remarks : NIL), false);
	return etl_row_datum(row);
}
