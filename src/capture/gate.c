/* The gate: what a pipeline asks before it reads a subject. */
#include "postgres.h"

#include "access/xlog.h"
#include "capture/commit_queue.h"
#include "capture/dry_run.h"
#include "capture/gate.h"
#include "capture/messages.h"
#include "capture/worker.h"
#include "model/errcodes.h"
#include "server/call.h"
#include "store/markers.h"
#include "store/pending_versions.h"
#include "store/rights.h"
#include "store/run_blocks.h"

/* A version that closes a gate. */
typedef struct ClosingVersion
{
	const EtlVersion *version;
	EtlAction action;
	bool is_recorded;
	const char *failure; /* why a worker could not store it, or the block of its run */
} ClosingVersion;

/* Returns the detail of a closed gate's error. */
static char *
explain(ClosingVersion closing)
{
	const EtlVersion *version = closing.version;

	return psprintf("Rule \"%s\" gave %s for version %d of %s%s%s", version->rule,
					etl_actions.words[closing.action], version->version,
					etl_notification_of("", etl_version_changes(version), closing.action).message,
					version->grace_until != 0 ? "\nIt did not return within its grace." : "",
					closing.failure != NULL
						? psprintf("\nThis could not be stored: %s.", closing.failure)
						: "");
}

/* Returns the hint of a closed gate's error. */
static char *
advise(ClosingVersion closing)
{
	const EtlVersion *version = closing.version;

	if (closing.is_recorded && etl_version_is_uncommitted(version))
		return "This transaction recorded that version, and loses it with this error. Commit "
			   "etl_schema_record() before asking the gate.";
	return psprintf(
		"Correct the source, or have a reviewer run %sSELECT etl_schema_acknowledge(%s);",
		closing.is_recorded ? "" : "SELECT etl_schema_monitor(); and then ",
		etl_version_literal(version));
}

static void close_gate(const char *subject, const char *run, ClosingVersion closing)
	pg_attribute_noreturn();

static void
close_gate(const char *subject, const char *run, ClosingVersion closing)
{
	const EtlVersion *version = closing.version;
	bool is_own = strcmp(subject, version->subject) == 0;
	bool readable = etl_may_read_version(etl_history_reader(), version);
	const char *detail = readable ? explain(closing)
						 : is_own ? "A version that you may not read has open drift."
								  : "Drift in a subject that you may not read blocks the run.";
	const char *hint = readable ? advise(closing) : "A reviewer finds it in etlantic.drift.";

	ereport(ERROR, errcode(ERRCODE_ETL_GATE_CLOSED),
			is_own ? errmsg("the gate of %s is closed", subject)
				   : errmsg("the gate of %s is closed for run \"%s\"", subject, run),
			errdetail("%s", detail), errhint("%s", hint));
}

/* Raises an error if a version that blocks this run is still open. */
static void
check_run(const char *subject, const char *run)
{
	ListCell *cell;

	foreach(cell, etl_run_blocks(run))
	{
		const EtlRunBlock *block = lfirst(cell);
		const EtlVersion *version = etl_version_get(block->subject, block->version);

		if (version != NULL && etl_status_closes_gate(etl_version_status(version)))
			close_gate(subject, run, (ClosingVersion){version, ETL_BLOCK_RUN, true});
	}
}

/*
 * Makes the version the closing version if it closes the gate, and has a stricter action than the
 * one so far.
 */
static void
consider(ClosingVersion *closing, const EtlVersion *version, EtlVersionStatus status,
		 bool is_recorded)
{
	if (etl_status_closes_gate(status) &&
		(closing->version == NULL || status.action > closing->action))
		*closing = (ClosingVersion){version, status.action, is_recorded};
}

/*
 * Returns the strictest recorded version that closes the gate.  Its version is NULL if none
 * does.
 */
static ClosingVersion
recorded_closing_version(const EtlVersion *head)
{
	const EtlVersion *first = etl_open_drift(head).first_gated;
	ClosingVersion closing = {NULL};
	const EtlVersion *version;
	EtlCursor *cursor;

	if (first == NULL)
		return closing;
	cursor = etl_version_cursor(first->subject, first->version);
	while ((version = etl_version_next(cursor)) != NULL)
		consider(&closing, version, etl_status_due(version), !etl_grace_is_overdue(version));
	return closing;
}

static void
consider_unrecorded(ClosingVersion *closing, const char *subject, const EtlVersion *version)
{
	if (strcmp(version->subject, subject) == 0)
		consider(closing, version, (EtlVersionStatus){version->state, version->action}, false);
}

/*
 * Also considers what has happened to the subject and is not in its history yet.  Returns
 * whether there is any such thing to record.
 */
static bool
look_ahead(ClosingVersion *closing, const char *subject)
{
	EtlPlan *plan = etl_dry_run(NIL, subject);
	const EtlTarget *target = etl_plan_target(plan, subject);
	ListCell *cell;

	foreach(cell, plan->pending)
		consider_unrecorded(closing, subject, lfirst(cell));
	foreach(cell, plan->drafts)
	{
		const EtlDraft *draft = lfirst(cell);

		if (draft->cause != ETL_CAUSE_TRANSACTION)
			consider_unrecorded(closing, subject, &draft->version);
	}
	if (closing->version == NULL && plan->policy->production && target != NULL &&
		target->attribution.cause == ETL_CAUSE_MARKER && !target->is_judged)
		ereport(ERROR, errcode(ERRCODE_ETL_GATE_CLOSED),
				errmsg("the gate of %s is closed", subject),
				errdetail("It has a change that could not be inspected yet: %s.",
						  target->busy ? "something that it uses is locked" : target->failure));
	return plan->taken_markers != NIL || plan->drafts != NIL || (target != NULL && target->overdue);
}

/*
 * Returns whether comparing the catalogs with the history can be trusted.  On a standby, replay
 * can land between the two reads, so there it is only done when a marker asks for it.
 */
static bool
can_look_ahead(void)
{
	return etl_settings()->watching && (!RecoveryInProgress() || etl_markers_exist());
}

static ClosingVersion
find_closing_version(const char *subject, bool *has_unrecorded)
{
	ClosingVersion closing = recorded_closing_version(etl_version_latest(subject));

	*has_unrecorded = can_look_ahead() && look_ahead(&closing, subject);

	/* A capture may have recorded it between the two looks. */
	return closing.version != NULL ? closing
								   : recorded_closing_version(etl_version_latest(subject));
}

/*
 * Returns the closing version, if any.  The gate's error would undo whatever this transaction
 * records, so a worker records it.  That can also open the gate, by a correction, an approval or a
 * window; so we look again.
 */
static ClosingVersion
find_and_record(const char *subject, const char *run, bool *has_unrecorded)
{
	ClosingVersion closing = find_closing_version(subject, has_unrecorded);

	if (closing.version != NULL && (*has_unrecorded || !closing.is_recorded) &&
		(closing.failure = etl_run_worker_task(
			 &(EtlWorkerTask){.subjects = etl_append_text(NIL, subject)})) == NULL)
		closing = find_closing_version(subject, has_unrecorded);
	if (closing.version != NULL && closing.action == ETL_BLOCK_RUN && run != NULL)
		closing.failure = etl_run_worker_task(&(EtlWorkerTask){
			.run = run, .run_subject = subject, .run_version = closing.version->version});
	return closing;
}

/*
 * Raises an error while the subject's gate is closed, or "run" is blocked.  The run may be NULL.
 * The caller has checked the right to ask.
 */
void
etl_check_gate(const char *subject, const char *run)
{
	ClosingVersion closing;
	bool has_unrecorded;

	if (run != NULL)
		check_run(subject, run);
	closing = find_and_record(subject, run, &has_unrecorded);
	if (closing.version != NULL)
		close_gate(subject, run, closing);
	if (has_unrecorded && etl_can_record())
		etl_monitor_at_commit(etl_append_text(NIL, subject), false);
	if (etl_object_named(subject) == NULL && etl_version_latest(subject) == NULL)
		ereport(etl_subject_is_uri(subject) ? WARNING : ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("nothing is known of %s", subject));
}

/* Returns whether a pending or a recorded version closes the gate.  It inspects nothing. */
bool
etl_history_closes_gate(const char *subject)
{
	EtlMap *subjects = etl_map_create(1);
	ListCell *cell;

	/* In this order, a version that is appended meanwhile is seen in one of the two places. */
	*etl_map_slot(subjects, subject) = subjects;
	foreach(cell, etl_pending_versions(subjects, false))
	{
		const EtlVersion *version = lfirst(cell);

		if (etl_status_closes_gate((EtlVersionStatus){version->state, version->action}))
			return true;
	}
	return etl_open_drift(etl_version_latest(subject)).first_gated != NULL;
}
