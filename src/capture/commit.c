/*
 * Capture at commit.
 *
 * A commit that gets its locks within a moment appends its versions.  Any other defers: it is
 * judged all the same, and leaves pending versions for the appender.
 *
 * The first attempt does everything in one subtransaction.  If that fails, a second drafts each
 * subject in a subtransaction of its own, and leaves markers for those that are busy or broken.
 * A policy that can refuse lets nothing through unjudged: while something is locked, attempts are
 * repeated for a short time, and then the transaction fails.  Any other policy lets it through
 * with a warning and a marker.
 */
#include "postgres.h"

#include "access/xact.h"
#include "capture/appender.h"
#include "capture/collect.h"
#include "capture/commit.h"
#include "capture/commit_notify.h"
#include "capture/commit_scope.h"
#include "capture/commit_timer.h"
#include "capture/hooks.h"
#include "capture/judge.h"
#include "capture/markers.h"
#include "capture/missed.h"
#include "capture/notes.h"
#include "capture/record.h"
#include "capture/refusal.h"
#include "capture/requests.h"
#include "capture/triggers.h"
#include "capture/warnings.h"
#include "lineage/bodies.h"
#include "model/errcodes.h"
#include "server/subtransaction.h"
#include "storage/proc.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/markers.h"
#include "store/pending_versions.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

/* How long attempts are repeated while something is locked.  Readers of our tables wait that long.
 */
#define RETRY_MS 500
#define RETRY_PAUSE_MS 20

/* One try at recording the transaction. */
typedef struct Capture
{
	bool must_defer;	   /* it may not append, whatever locks are free */
	bool awaits_update;	   /* it must defer because the installed SQL is of another release */
	bool uses_notes;	   /* capture is on, and the transaction may have changed a subject */
	bool baseline;		   /* for the first etl_watch() */
	bool tolerates_errors; /* an error in one subject does not stop the others */
	bool has_looked_back;  /* a worker was asked for what capture had missed */
	EtlPlan *plan;
	List *in_doubt; /* drafts that may hold such changes */
	EtlRequest *refused;
} Capture;

/*
 * Whether this transaction started to watch.  A table that it made before that, and dropped after,
 * is gone with no trace in the catalogs.
 */
static bool watched_here;

/* Returns whether the transaction's functions asked for a baseline. */
static bool
baseline_is_queued(void)
{
	ListCell *cell;

	foreach(cell, etl_commit_queue())
	{
		if (((EtlQueuedWork *) lfirst(cell))->baseline)
			return true;
	}
	return false;
}

/* Returns whether the queued work is more than a plan that shares the capture lock can do. */
static bool
queue_needs_exclusive_lock(void)
{
	int subjects = 0;
	ListCell *cell;

	foreach(cell, etl_commit_queue())
	{
		const EtlQueuedWork *work = lfirst(cell);

		subjects += list_length(work->subjects);
		if (work->baseline || subjects > ETL_MAX_CHAIN_LOCKS || (work->all && etl_markers_exist()))
			return true;
	}
	return false;
}

/*
 * Takes the capture lock in the mode that the transaction needs.  Returns false if it cannot.  For
 * the sake of others' markers, a commit with changes of its own does not wait.
 */
static bool
lock_capture(const Capture *capture)
{
	if (capture->baseline)
	{
		etl_lock(ETL_LOCK_CAPTURE, 0);
		return true;
	}
	if (capture->uses_notes && !etl_notes_are_confined())
		return etl_lock_capture_exclusively(true);
	if (queue_needs_exclusive_lock())
		return etl_lock_capture_exclusively(true) || etl_lock_capture_shared();
	return (etl_markers_need_exclusive_lock() &&
			etl_lock_capture_exclusively(!capture->uses_notes)) ||
		   etl_lock_capture_shared();
}

/* Adds the queued subjects that the plan can lock.  Returns whether all subjects are monitored. */
static bool
add_queued_subjects(EtlPlan *plan)
{
	bool all = false;
	ListCell *cell;
	ListCell *subject;

	foreach(cell, etl_commit_queue())
	{
		const EtlQueuedWork *work = lfirst(cell);

		foreach(subject, work->subjects)
		{
			if (!plan->defers && etl_plan_may_add(plan, lfirst(subject)))
				etl_plan_add_subject(plan, lfirst(subject), etl_monitor_attribution());
			else
				plan->skips_monitored |= work->all;
		}
		all |= work->all;
	}
	return all;
}

/*
 * Adds to the plan what the transaction touched, what its functions queued, and the markers.  The
 * plan comes to defer if it cannot lock what the transaction touched.
 */
static void
collect(Capture *capture)
{
	EtlPlan *plan = capture->plan;
	bool all;

	if (capture->uses_notes)
		etl_plan_add_notes(plan);
	if (!plan->defers && !etl_plan_lock_targets(plan))
		plan->defers = plan->dry = true;
	all = !capture->must_defer && add_queued_subjects(plan);
	plan->baseline = plan->exclusive && (capture->baseline || baseline_is_queued());
	if (plan->baseline || (watched_here && capture->uses_notes && plan->exclusive))
		etl_plan_add_all(plan, list_make1("*"));
	etl_plan_add_markers(plan, !plan->defers && (all || plan->baseline));
}

/* Raises an error if a subject that this transaction touched has to be judged, and was not. */
static void
refuse_if_unjudged(const EtlPlan *plan)
{
	ListCell *cell;

	if (!plan->refusable)
		return;
	foreach(cell, plan->targets)
	{
		const EtlTarget *target = lfirst(cell);

		if (target->is_judged || target->attribution.cause != ETL_CAUSE_TRANSACTION ||
			!etl_policy_can_refuse(plan->policy))
			continue;
		if (target->failure != NULL)
			ereport(ERROR, errcode(ERRCODE_ETL_CAPTURE_FAILED),
					errmsg("%s: %s", target->subject, target->failure));
		ereport(
			ERROR, errcode(ERRCODE_ETL_BUSY),
			errmsg("%s: another transaction has locked something that it uses", target->subject));
	}
}

/* Stores the plan's drafts, as versions or as pending ones, and brings the markers up to date. */
static void
store(const Capture *capture)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic store", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	EtlPlan *plan = capture->plan;
	ListCell *cell;

	if (plan->defers)
		etl_pending_versions_lock();
	foreach(cell, plan->drafts)
	{
		EtlDraft *draft = lfirst(cell);
		EtlVersionStatus status = {draft->version.state, draft->version.action};

		/* Rows that are written before the version is appended must not pass the gate. */
		if (!plan->defers)
			etl_record_draft(draft);
		else if (!capture->awaits_update && etl_status_closes_gate(status))
			etl_gate_closed_hook(draft->version.subject);

		etl_store_shape_and_impact(draft);
		etl_spend_approvals(draft);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	if (plan->defers)
		etl_store_pending(plan);
	else
		etl_update_markers(plan);
}

/* Applies the deferred action of each removal whose grace is over. */
static void
end_graces(const EtlPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->targets)
	{
		const EtlTarget *target = lfirst(cell);
		const EtlVersion *head;

		if (target->overdue && etl_may_be_told_of(target->subject, target->attribution.cause) &&
			etl_grace_is_overdue(head = etl_version_latest(target->subject)))
			etl_end_grace(head);
	}
}

/*
 * Marks what a plan could not do without its locks, and calls the appender.  A transaction that
 * shares the capture lock knows all the subjects that its changes reach.
 */
static void
leave_to_others(const Capture *capture, bool has_capture_lock)
{
	const EtlPlan *plan = capture->plan;
	bool lacks_baseline = !capture->must_defer && !plan->baseline && baseline_is_queued();

	if (!has_capture_lock && capture->uses_notes)
		etl_mark_notes();
	if (lacks_baseline)
		etl_mark_baseline();
	if (!capture->must_defer && (plan->defers || plan->leaves_work || lacks_baseline))
		etl_call_appender();
}

/* Takes all five steps of a plan.  It runs in a subtransaction, which an error undoes. */
static void
attempt(void *argument)
{
	Capture *capture = argument;
	bool locked;
	EtlPlan *plan;

	if (capture->tolerates_errors)
		etl_index_function_bodies();

	/* If taking the lock fails, the policy that this plan has read says what comes of it. */
	plan = capture->plan = etl_plan_create(false);
	locked = !capture->must_defer && lock_capture(capture);
	plan->settings = etl_settings();
	plan->policy = etl_policy_in_force();
	plan->defers = plan->dry = !locked;
	plan->exclusive = locked && etl_has_capture_lock();
	plan->tolerates_errors = capture->tolerates_errors;
	if (plan->settings->watching)
		collect(capture);
	etl_plan_judge(plan);
	refuse_if_unjudged(plan);
	if (!capture->has_looked_back && (capture->in_doubt = etl_drafts_in_doubt(plan)) != NIL)
		ereport(ERROR, errcode(ERRCODE_ETL_CAPTURE_FAILED), errmsg("changes may have been missed"));
	if (!capture->awaits_update)
		capture->refused = etl_check_approvals(plan->drafts, plan->policy);

	/* This undoes the subtransaction, and so releases its locks. */
	if (capture->refused != NULL)
		ereport(ERROR, errcode(ERRCODE_ETL_REFUSED), errmsg("refused"));
	store(capture);
	if (!plan->defers)
		end_graces(plan);
	leave_to_others(capture, locked);
	if (capture->must_defer)
		etl_mark_queued_notifications();
	else if (!capture->baseline)
		etl_send_notifications();
}

/*
 * Like attempt(), but fails rather than read many functions' bodies while it makes other
 * commits defer.
 */
static void
first_attempt(void *capture)
{
	etl_limit_function_scans = true;
	PG_TRY();
	{
		attempt(capture);
	}
	PG_FINALLY();
	{
		etl_limit_function_scans = false;
	}
	PG_END_TRY();
}

/* Marks what the transaction touched, so that it keeps its author, or else all subjects. */
static void
mark_failure(void *argument)
{
	const ErrorData *error = argument;

	if (error->sqlerrcode == ERRCODE_ETL_BUSY)
		etl_mark_notes();
	etl_mark_failure(error->message);
}

/* After all attempts failed, raises an error, or warns and leaves a marker for the monitor. */
static void
handle_failure(const Capture *capture, const ErrorData *error)
{
	bool refusable = false;
	bool fails;
	int count;
	const EtlNote *notes = etl_notes(&count);

	for (int i = 0; i < count && capture->uses_notes; i++)
		refusable |= notes[i].refusable;

	/* Without a plan we do not know the policy.  Queued work must not fail quietly. */
	fails = !capture->uses_notes ||
			(refusable && (capture->plan == NULL || etl_policy_can_refuse(capture->plan->policy)));
	if (fails && error->sqlerrcode == ERRCODE_ETL_BUSY)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("etlantic could not judge this transaction because of a lock"),
				errdetail("%s", error->message), errhint("Run the transaction again."));
	if (fails)
		ereport(ERROR, errcode(ERRCODE_ETL_CAPTURE_FAILED),
				errmsg("etlantic could not record this transaction"),
				errdetail("%s", error->message),
				errhint("%s%sA superuser can turn capture off with ALTER EVENT TRIGGER "
						"etlantic_start DISABLE.",
						error->hint != NULL ? error->hint : "", error->hint != NULL ? " " : ""));
	ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DEFERRED),
			errmsg("etlantic could not record this transaction"), errdetail("%s", error->message),
			errhint("%s%setl_schema_monitor() records it once the cause is mended.",
					error->hint != NULL ? error->hint : "", error->hint != NULL ? " " : ""));
	etl_try_subtransaction(mark_failure, unconstify(ErrorData *, error));
}

/*
 * Until the update nothing can be signed, and so no approval can be used and no refusal stored.
 * A production policy does not let a change commit without its evidence at all.
 */
static bool
must_wait_for_update(const EtlPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->drafts)
	{
		const EtlDraft *draft = lfirst(cell);

		if (draft->refusable &&
			(plan->policy->production || etl_action_refuses(draft->decision.action)))
			return true;
	}
	return false;
}

static void
report_missing_update(const EtlPlan *plan)
{
	if (must_wait_for_update(plan))
		ereport(ERROR, errcode(ERRCODE_ETL_CAPTURE_FAILED),
				errmsg("this change cannot commit until " ETL_UPDATE_COMMAND " is run"),
				errdetail("Policy \"%s\" needs it recorded at once, and %s.", plan->policy->profile,
						  etl_version_mismatch()),
				errhint(ETL_UPDATE_HINT));
	if (plan->drafts != NIL)
		ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DEFERRED),
				errmsg("etlantic records this change once " ETL_UPDATE_COMMAND " is run"),
				errdetail("It is kept until then, because %s.", etl_version_mismatch()),
				errhint(ETL_UPDATE_HINT));
}

/*
 * Makes attempts until one succeeds or is refused, fails for another cause than a lock, or time is
 * up.  Returns the last one's error, or NULL.  Between attempts it holds none of capture's locks.
 */
static const ErrorData *
make_attempts(Capture *capture)
{
	const ErrorData *error = etl_try_subtransaction(first_attempt, capture);
	TimestampTz deadline;

	if (error == NULL || capture->refused != NULL || capture->in_doubt != NIL)
		return error;
	capture->tolerates_errors = true;
	deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
										   LockTimeout > 0 ? Min(LockTimeout, RETRY_MS) : RETRY_MS);
	while ((error = etl_try_subtransaction(attempt, capture)) != NULL &&
		   error->sqlerrcode == ERRCODE_ETL_BUSY && GetCurrentTimestamp() < deadline)
		etl_sleep(
			Min(RETRY_PAUSE_MS, TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline)));
	return error;
}

/* Records the transaction, or raises the error that refuses it. */
static void
run(Capture *capture)
{
	const ErrorData *error = make_attempts(capture);

	/* A transaction must not be named or refused for a change that another one made. */
	capture->has_looked_back = true;
	if (capture->in_doubt != NIL)
	{
		etl_record_missed_changes(capture->in_doubt);
		capture->in_doubt = NIL;
		capture->tolerates_errors = false;
		error = make_attempts(capture);
	}
	if (capture->refused != NULL && etl_record_missed_changes(capture->refused->drafts))
	{
		capture->refused = NULL;
		capture->tolerates_errors = false;
		error = make_attempts(capture);
	}
	if (capture->refused != NULL)
		etl_refuse(capture->refused, capture->plan->policy);
	if (error != NULL)
	{
		handle_failure(capture, error);
		return;
	}
	if (capture->awaits_update)
		report_missing_update(capture->plan);
	etl_warn_of_plan(capture->plan);
}

/*
 * Records every subject that has no history, at once.  It is for the etl_watch() that switches
 * capture on, and keeps the capture lock until the transaction ends.
 */
void
etl_baseline_now(void)
{
	etl_notes_forget();
	run(&(Capture){.baseline = true});
	watched_here = true;
}

/* Does what run() does, without waiting for our own tables. */
static void
run_at_commit(void *capture)
{
	etl_commit_is_capturing = true;
	PG_TRY();
	{
		run(capture);
	}
	PG_FINALLY();
	{
		etl_commit_is_capturing = false;
	}
	PG_END_TRY();
}

static void
before_commit(bool preparing)
{
	Capture capture = {0};
	MemoryContext outer;
	int nnotes;

	etl_notes(&nnotes);
	if (nnotes == 0 && etl_commit_queue() == NIL)
		return;
	CommandCounterIncrement();

	/* Reading a toasted value needs a snapshot.  We read no row with it. */
	PushActiveSnapshot(GetLatestSnapshot());
	outer = MemoryContextSwitchTo(TopTransactionContext);
	capture.uses_notes =
		nnotes > 0 && etl_installed() && etl_notes_concern_subjects() && etl_capture_is_on();
	if (capture.uses_notes || (etl_commit_queue() != NIL && etl_installed()))
	{
		capture.awaits_update = etl_version_mismatch() != NULL;
		capture.must_defer = preparing || capture.awaits_update;
		etl_within_statement_timeout(run_at_commit, &capture);
	}
	MemoryContextSwitchTo(outer);
	PopActiveSnapshot();
}

static void
on_transaction(XactEvent event, void *argument)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PRE_PREPARE:
			before_commit(event == XACT_EVENT_PRE_PREPARE);
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_PREPARE:
		case XACT_EVENT_ABORT:
			etl_notes_end_transaction(event == XACT_EVENT_COMMIT);
			etl_commit_queue_discard(TopSubTransactionId);
			watched_here = false;
			break;
		default:
			break;
	}
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		etl_commit_queue_discard(id);
}

/* Registers the callbacks that run capture at the end of each transaction. */
void
etl_commit_init(void)
{
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}
