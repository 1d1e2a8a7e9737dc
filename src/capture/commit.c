/*
 * Capture at commit.
 *
 * The first attempt does everything in one subtransaction.  If that fails, a second drafts each
 * subject in a subtransaction of its own, and leaves markers for those that are busy or broken.
 * If that fails too, a production policy refuses the transaction, and any other lets it through
 * with a warning and a marker.
 */
#include "postgres.h"

#include "access/xact.h"
#include "capture/collect.h"
#include "capture/commit.h"
#include "capture/judge.h"
#include "capture/markers.h"
#include "capture/notes.h"
#include "capture/partitions.h"
#include "capture/record.h"
#include "capture/refusal.h"
#include "capture/requests.h"
#include "capture/triggers.h"
#include "capture/warnings.h"
#include "lineage/bodies.h"
#include "model/errcodes.h"
#include "server/subtransaction.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/pending_versions.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* One try at recording the transaction. */
typedef struct Capture
{
	bool defers;		   /* versions are judged now, and appended by a later transaction */
	bool awaits_update;	   /* it defers because the installed SQL is of another release */
	bool uses_notes;	   /* capture is on, and the transaction may have changed a subject */
	bool baseline;		   /* for the first etl_watch() */
	bool tolerates_errors; /* an error in one subject does not stop the others */
	EtlPlan *plan;
	EtlRequest *refused;
} Capture;

/*
 * Whether this transaction started to watch.  A table that it made before that, and dropped after,
 * is gone with no trace in the catalogs.
 */
static bool watched_here;

/* Adds to the plan what the transaction touched, what its functions queued, and the markers. */
static void
collect(Capture *capture)
{
	EtlPlan *plan = capture->plan;
	const List *queue = capture->defers ? NIL : etl_commit_queue();
	bool all = plan->baseline = capture->baseline;
	ListCell *cell;
	ListCell *subject;

	if (capture->uses_notes)
		etl_plan_add_notes(plan);
	foreach(cell, queue)
	{
		const EtlQueuedWork *work = lfirst(cell);

		foreach(subject, work->subjects)
			etl_plan_add_subject(plan, lfirst(subject), etl_monitor_attribution());
		plan->baseline |= work->baseline;
		all |= work->all || work->baseline;
	}
	if (plan->baseline || (watched_here && capture->uses_notes))
		etl_plan_add_all(plan, list_make1("*"));
	etl_plan_add_markers(plan, all);
}

/*
 * Raises an error if a production policy could not judge a subject that this transaction
 * touched.
 */
static void
refuse_if_failed(const EtlPlan *plan)
{
	ListCell *cell;

	if (!plan->policy->production || !plan->refusable)
		return;
	foreach(cell, plan->targets)
	{
		const EtlTarget *target = lfirst(cell);

		if (target->failure != NULL && target->attribution.cause == ETL_CAUSE_TRANSACTION)
			ereport(ERROR, errcode(ERRCODE_ETL_CAPTURE_FAILED),
					errmsg("%s: %s", target->subject, target->failure));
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

	if (capture->defers)
		etl_pending_versions_lock();
	foreach(cell, plan->drafts)
	{
		EtlDraft *draft = lfirst(cell);

		if (!capture->defers)
			etl_record_draft(draft);
		if (capture->awaits_update)
			draft->assessment = NULL;
		etl_store_shape_and_impact(draft);
		etl_spend_approvals(draft);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	etl_store_former_partitions(plan);
	if (capture->defers)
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

static void
store_notifications(bool defers)
{
	ListCell *cell;

	foreach(cell, etl_commit_queue())
	{
		EtlBytes in = ((EtlQueuedWork *) lfirst(cell))->notification;

		if (in.data != NULL && defers)
			etl_mark_notification(in);
		else if (in.data != NULL)
		{
			EtlNotification notification = etl_notification_decode(&in);

			etl_notification_store(&notification);
		}
	}
}

/* A transaction that defers its own versions leaves what others marked to the next capture too. */
static void
keep_own_drafts(EtlPlan *plan)
{
	List *own = NIL;
	ListCell *cell;

	foreach(cell, plan->drafts)
	{
		if (((EtlDraft *) lfirst(cell))->cause == ETL_CAUSE_TRANSACTION)
			own = lappend(own, lfirst(cell));
	}
	plan->drafts = own;
}

/* Takes all five steps of a plan.  It runs in a subtransaction, which an error undoes. */
static void
attempt(void *argument)
{
	Capture *capture = argument;
	EtlPlan *plan;

	if (capture->tolerates_errors)
		etl_index_function_bodies();
	if (!capture->defers)
		etl_lock_capture(capture->tolerates_errors || capture->baseline);
	Assert(capture->defers || etl_has_capture_lock());
	plan = capture->plan = etl_plan_create(capture->defers);
	plan->tolerates_errors = capture->tolerates_errors;
	if (plan->settings->watching)
		collect(capture);
	etl_plan_judge(plan);
	refuse_if_failed(plan);
	if (capture->defers)
		keep_own_drafts(plan);
	if (!capture->awaits_update)
		capture->refused = etl_check_approvals(plan->drafts, plan->policy);

	/* This undoes the subtransaction, and so releases the capture lock. */
	if (capture->refused != NULL)
		ereport(ERROR, errcode(ERRCODE_ETL_REFUSED), errmsg("refused"));
	store(capture);
	if (!capture->defers)
		end_graces(plan);
	if (!capture->baseline)
		store_notifications(capture->defers);
}

/*
 * Like attempt(), but fails rather than read many functions' bodies while others wait for the
 * lock.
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

static void
mark_failure(void *failure)
{
	etl_mark_failure(failure);
}

/* After both attempts failed, raises an error, or warns and leaves a marker for the monitor. */
static void
handle_failure(const Capture *capture, const ErrorData *error)
{
	bool refusable = false;
	int count;
	const EtlNote *notes = etl_notes(&count);

	for (int i = 0; i < count && capture->uses_notes; i++)
		refusable |= notes[i].refusable;

	/* Without a plan we do not know the policy.  Work that a function queued must not fail quietly.
	 */
	if (!capture->uses_notes ||
		(refusable && (capture->plan == NULL || capture->plan->policy->production)))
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
	etl_try_subtransaction(mark_failure, error->message);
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

/* Records the transaction, or raises the error that refuses it. */
static void
run(Capture *capture)
{
	const ErrorData *error = etl_try_subtransaction(first_attempt, capture);

	if (error != NULL && capture->refused == NULL)
	{
		capture->tolerates_errors = true;
		error = etl_try_subtransaction(attempt, capture);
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
		capture.defers = preparing || capture.awaits_update;
		run(&capture);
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
