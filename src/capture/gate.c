/* The gate: what a pipeline asks before it reads a subject. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "capture/commit.h"
#include "capture/dry_run.h"
#include "capture/gate.h"
#include "capture/messages.h"
#include "capture/worker.h"
#include "server/call.h"
#include "model/errcodes.h"
#include "store/rights.h"
#include "store/signing.h"

/* A version that closes a gate. */
typedef struct Obstacle
{
	const EtlVersion *version;
	EtlAction action;
	bool is_recorded;
	const char *failure; /* why a worker could not store it, or the block of its run */
} Obstacle;

static bool
is_uncommitted(const EtlVersion *version)
{
	EtlCursor *cursor = etl_version_cursor(version->subject, version->version);
	bool is_ours;

	if (etl_cursor_next(cursor) == NULL)
		return false;
	is_ours = TransactionIdIsCurrentTransactionId(etl_cursor_xmin(cursor));
	etl_cursor_close(cursor);
	return is_ours;
}

static char *
explain(Obstacle obstacle)
{
	const EtlVersion *version = obstacle.version;

	return psprintf("Rule \"%s\" gave %s for version %d of %s%s%s", version->rule,
					etl_actions.words[obstacle.action], version->version,
					etl_notification_of("", etl_version_changes(version), obstacle.action).message,
					version->grace_until != 0 ? "\nIt did not return within its grace." : "",
					obstacle.failure != NULL
						? psprintf("\nThis could not be stored: %s.", obstacle.failure)
						: "");
}

static char *
advise(Obstacle obstacle)
{
	const EtlVersion *version = obstacle.version;

	if (obstacle.is_recorded && is_uncommitted(version))
		return "This transaction recorded that version, and loses it with this error. Commit "
			   "etl_schema_record() before asking the gate.";
	return psprintf(
		"Correct the source, or have a reviewer run %sSELECT etl_schema_acknowledge(%s);",
		obstacle.is_recorded ? "" : "SELECT etl_schema_monitor(); and then ",
		etl_literal(psprintf("%s@%d", version->subject, version->version)));
}

static void close_gate(const char *subject, const char *run, Obstacle obstacle)
	pg_attribute_noreturn();

static void
close_gate(const char *subject, const char *run, Obstacle obstacle)
{
	const EtlVersion *version = obstacle.version;
	bool is_own = strcmp(subject, version->subject) == 0;
	bool readable = etl_may_read_version(etl_history_reader(), version);
	const char *detail = readable ? explain(obstacle)
						 : is_own ? "A version that you may not read has open drift."
								  : "Drift in a subject that you may not read blocks the run.";
	const char *hint = readable ? advise(obstacle) : "A reviewer finds it in etlantic.drift.";

	ereport(ERROR, errcode(ERRCODE_ETL_GATE_CLOSED),
			is_own ? errmsg("the gate of %s is closed", subject)
				   : errmsg("the gate of %s is closed for run \"%s\"", subject, run),
			errdetail("%s", detail), errhint("%s", hint));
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

static void
check_run(const char *subject, const char *run)
{
	EtlCursor *cursor = etl_cursor("run_block_log_run");
	EtlRecord *record;

	etl_where_text(cursor, run);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const EtlVersion *version = etl_version_get(etl_text_of(record, "subject"),
													(int32) etl_number_of(record, "version"));

		if (version != NULL && etl_status_closes_gate(etl_version_status(version)))
			close_gate(subject, run, (Obstacle){version, ETL_BLOCK_RUN, true});
	}
}

static void
consider(Obstacle *obstacle, const EtlVersion *version, EtlVersionStatus status, bool is_recorded)
{
	if (etl_status_closes_gate(status) &&
		(obstacle->version == NULL || status.action > obstacle->action))
		*obstacle = (Obstacle){version, status.action, is_recorded};
}

static Obstacle
recorded_obstacle(const EtlVersion *head)
{
	const EtlVersion *first = etl_open_drift(head).first_gated;
	Obstacle obstacle = {NULL};
	EtlCursor *cursor;
	EtlRecord *record;

	if (first == NULL)
		return obstacle;
	cursor = etl_version_cursor(first->subject, first->version);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const EtlVersion *version = etl_version_read(record);

		consider(&obstacle, version, etl_status_due(version), !etl_grace_is_overdue(version));
	}
	return obstacle;
}

static void
consider_unrecorded(Obstacle *obstacle, const char *subject, const EtlVersion *version)
{
	if (strcmp(version->subject, subject) == 0)
		consider(obstacle, version, (EtlVersionStatus){version->state, version->action}, false);
}

/* Adds what has happened to the subject and is not in its history yet.  True if anything has. */
static bool
look_ahead(Obstacle *obstacle, const char *subject)
{
	EtlPlan *plan = etl_dry_run(NIL, subject);
	const EtlTarget *target = etl_plan_target(plan, subject);
	ListCell *cell;

	foreach(cell, plan->prepared)
		consider_unrecorded(obstacle, subject, lfirst(cell));
	foreach(cell, plan->drafts)
	{
		const EtlDraft *draft = lfirst(cell);

		if (draft->cause != ETL_CAUSE_TRANSACTION)
			consider_unrecorded(obstacle, subject, &draft->version);
	}
	if (obstacle->version == NULL && plan->policy->production && target != NULL &&
		target->account.cause == ETL_CAUSE_MARKER && (target->busy || target->failure != NULL))
		ereport(ERROR, errcode(ERRCODE_ETL_GATE_CLOSED),
				errmsg("the gate of %s is closed", subject),
				errdetail("It has a change that could not be inspected yet: %s.",
						  target->busy ? "something that it uses is locked" : target->failure));
	return plan->markers != NIL || plan->drafts != NIL || (target != NULL && target->overdue);
}

/* On a standby, replay can land between reading the history and the catalogs. */
static bool
can_look_ahead(void)
{
	return etl_settings()->watching &&
		   (!RecoveryInProgress() || etl_cursor_finds(etl_cursor("markers")));
}

static Obstacle
find_obstacle(const char *subject, bool *has_news)
{
	Obstacle obstacle = recorded_obstacle(etl_version_latest(subject));

	*has_news = can_look_ahead() && look_ahead(&obstacle, subject);

	/* A capture may have recorded it between the two looks. */
	return obstacle.version != NULL ? obstacle : recorded_obstacle(etl_version_latest(subject));
}

/*
 * The error undoes whatever this transaction would record, so a worker records it.  That
 * can also clear the way, by a correction, an approval or a window; so we look again.
 */
static Obstacle
settle(const char *subject, const char *run, bool *has_news)
{
	Obstacle obstacle = find_obstacle(subject, has_news);

	if (obstacle.version != NULL && (*has_news || !obstacle.is_recorded) &&
		(obstacle.failure = etl_run_worker_task(&(EtlWorkerTask){.survey = subject})) == NULL)
		obstacle = find_obstacle(subject, has_news);
	if (obstacle.version != NULL && obstacle.action == ETL_BLOCK_RUN && run != NULL)
		obstacle.failure = etl_run_worker_task(&(EtlWorkerTask){
			.run = run, .run_subject = subject, .run_version = obstacle.version->version});
	return obstacle;
}

void
etl_check_gate(const char *subject, const char *run)
{
	Obstacle obstacle;
	bool has_news;

	if (run != NULL)
		check_run(subject, run);
	obstacle = settle(subject, run, &has_news);
	if (obstacle.version != NULL)
		close_gate(subject, run, obstacle);
	if (has_news && etl_can_record())
		etl_monitor_at_commit(etl_append_text(NIL, subject), false);
	if (!OidIsValid(etl_relation_by_subject(subject)) && etl_version_latest(subject) == NULL)
		ereport(etl_subject_is_uri(subject) ? WARNING : ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("nothing is known of %s", subject));
}
