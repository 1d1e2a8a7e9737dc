/* What a commit tells its client of drift that stays open, and of what it could not record. */
#include "postgres.h"

#include "capture/hazards.h"
#include "capture/messages.h"
#include "capture/undo.h"
#include "capture/warnings.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "store/rights.h"

/* Warns of one open version, with these lines as the detail. */
void
etl_warn_of_version(const EtlVersion *version, EtlAction action, const List *lines)
{
	ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DRIFT),
			errmsg("schema drift in %s, version %d%s", version->subject, version->version,
				   action >= ETL_QUARANTINE ? ", closes its gate" : ""),
			errdetail("%s", etl_clip_lines(lines, "\n")), ETL_HIDE_STATEMENT,
			errhint("Once it is dealt with, run SELECT etl_schema_acknowledge(%s);",
					etl_version_literal(version)));
}

/* A client that gets thousands of warnings shows none of them usefully. */
#define MAX_WARNINGS 20

/* Warns of each stored draft that stays open, up to a limit. */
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
		foreach(finding, draft->evaluation->findings)
		{
			if (((EtlFinding *) lfirst(finding))->action > ETL_RECORD)
				lines = lappend(lines, etl_finding_summary(lfirst(finding)));
		}
		etl_warn_of_version(&draft->version, draft->version.action, lines);
	}
	if (count > MAX_WARNINGS)
		ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DRIFT),
				errmsg("schema drift in %d more subjects", count - MAX_WARNINGS),
				errhint("See the view etlantic.drift."), ETL_HIDE_STATEMENT);
}

/*
 * Returns whether this session may be told of a subject.  Whoever commits next records what
 * others left, and may have no right to read it.
 */
bool
etl_may_be_told_of(const char *subject, EtlCause cause)
{
	return cause != ETL_CAUSE_MARKER || etl_has_right(GetUserId(), ETL_RIGHT_READ, subject);
}

static void
warn_of_failures(const EtlPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->targets)
	{
		const EtlTarget *target = lfirst(cell);

		if (target->failure != NULL &&
			etl_may_be_told_of(target->subject, target->attribution.cause))
			ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DEFERRED),
					errmsg("etlantic could not record %s", target->subject),
					errdetail("%s", target->failure),
					errhint("etl_schema_monitor() records it once the cause is mended."));
	}
}

static void
warn_of_drift(const EtlPlan *plan)
{
	List *told = NIL;
	ListCell *cell;

	foreach(cell, plan->drafts)
	{
		EtlDraft *draft = lfirst(cell);

		if (!etl_state_is_open(draft->version.state))
			continue;
		if (etl_may_be_told_of(draft->version.subject, draft->cause))
			told = lappend(told, draft);
		else
			ereport(LOG_SERVER_ONLY, errcode(ERRCODE_ETL_WARNING_DRIFT),
					errmsg("schema drift in %s, version %d", draft->version.subject,
						   draft->version.version));
	}
	etl_warn_of_drift(told);
}

/*
 * Warns of a stored plan's failures and open drift.  What the client may not read goes to the
 * log.
 */
void
etl_warn_of_plan(const EtlPlan *plan)
{
	warn_of_failures(plan);
	if (plan->skips_monitored)
		ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DEFERRED),
				errmsg("etlantic could not record all that was found, because another commit is "
					   "in progress"),
				errhint("The next etl_schema_monitor() records the rest."));
	etl_report_undo(plan->drafts);
	etl_advise_on_hazards(plan);
	warn_of_drift(plan);
}
