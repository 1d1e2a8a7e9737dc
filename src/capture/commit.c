/*
 * The capture at commit.
 *
 * The first attempt does everything in one subtransaction.  If that fails, a
 * careful one drafts each subject in a subtransaction of its own, and marks
 * those that are busy or broken.  If that fails too, a production policy refuses
 * the transaction, and any other lets it through with a warning and a marker.
 */
#include "postgres.h"

#include "access/xact.h"
#include "capture/requests.h"
#include "capture/commit.h"
#include "server/subtransaction.h"
#include "capture/markers.h"
#include "capture/notes.h"
#include "capture/triggers.h"
#include "lineage/bodies.h"
#include "capture/warnings.h"
#include "model/errcodes.h"
#include "storage/lmgr.h"
#include "store/installation.h"
#include "store/locks.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* Something that a function asked the commit to do. */
typedef struct Order
{
	SubTransactionId subtransaction;
	EtlBytes notification;
	List *subjects;
	bool all;
	bool baseline;
} Order;

typedef struct Capture
{
	bool preparing;
	bool uses_notes;
	bool baseline;
	bool careful;

	EtlPlan *plan;
	EtlRequest *refused;
} Capture;

/* In TopTransactionContext. */
static List *orders;

/* Then a table that it made before etl_watch() can be gone with no trace in the catalogs. */
static bool watched_here;

static Order *
add_order(void)
{
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
	Order *order = palloc0(sizeof(Order));

	order->subtransaction = GetCurrentSubTransactionId();
	orders = lappend(orders, order);
	MemoryContextSwitchTo(outer);
	return order;
}

void
etl_notify_at_commit(const EtlNotification *notification)
{
	StringInfoData out;
	char *copy;

	initStringInfo(&out);
	etl_notification_encode(&out, notification);
	copy = memcpy(MemoryContextAlloc(TopTransactionContext, out.len), out.data, out.len);
	add_order()->notification = (EtlBytes){copy, out.len};
	pfree(out.data);
}

void
etl_monitor_at_commit(const List *subjects, bool all)
{
	Order *order = add_order();
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
	ListCell *cell;

	order->all = all;
	foreach(cell, subjects)
		order->subjects = lappend(order->subjects, pstrdup(lfirst(cell)));
	MemoryContextSwitchTo(outer);
}

void
etl_baseline_at_commit(void)
{
	add_order()->baseline = true;
}

static void
collect(Capture *capture)
{
	EtlPlan *plan = capture->plan;
	bool all = plan->baseline = capture->baseline;
	ListCell *cell;
	ListCell *subject;

	if (capture->uses_notes)
		etl_plan_add_notes(plan);
	foreach(cell, capture->preparing ? NIL : orders)
	{
		const Order *order = lfirst(cell);

		foreach(subject, order->subjects)
			etl_plan_add_subject(plan, lfirst(subject), etl_survey_account());
		plan->baseline |= order->baseline;
		all |= order->all || order->baseline;
	}
	if (plan->baseline || (watched_here && capture->uses_notes))
		etl_plan_add_all(plan, list_make1("*"));
	etl_plan_add_markers(plan, all);
}

static void
refuse_if_failed(const EtlPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->policy->production && plan->refusable ? plan->targets : NIL)
	{
		const EtlTarget *target = lfirst(cell);

		if (target->failure != NULL && target->account.cause == ETL_CAUSE_TRANSACTION)
			ereport(ERROR, errcode(ERRCODE_ETL_CAPTURE_FAILED),
					errmsg("%s: %s", target->subject, target->failure));
	}
}

static void
store(const Capture *capture)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic store", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	EtlPlan *plan = capture->plan;
	ListCell *cell;

	/* Keeps etl_history_prune() from dropping a shape that we find stored. */
	if (capture->preparing)
		LockRelationOid(etl_store_relation("prepared_versions"), RowExclusiveLock);
	foreach(cell, plan->drafts)
	{
		EtlDraft *draft = lfirst(cell);

		if (!capture->preparing)
			etl_record_draft(draft);
		etl_store_evidence(draft);
		etl_spend_approvals(draft);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	etl_store_former_partitions(plan);
	if (capture->preparing)
		etl_mark_prepared(plan);
	else
		etl_update_markers(plan);
}

static void
end_graces(const EtlPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->targets)
	{
		const EtlTarget *target = lfirst(cell);
		const EtlVersion *head;

		if (target->overdue && etl_may_hear_of(target->subject, target->account.cause) &&
			etl_grace_is_overdue(head = etl_version_latest(target->subject)))
			etl_end_grace(head);
	}
}

static void
deliver_notifications(bool preparing)
{
	ListCell *cell;

	foreach(cell, orders)
	{
		EtlBytes in = ((Order *) lfirst(cell))->notification;
		EtlNotification notification;

		if (in.data == NULL)
			continue;
		notification = etl_notification_decode(&in);
		if (preparing)
			etl_mark_notification(&notification);
		else
			etl_notification_store(&notification);
	}
}

/* A prepared transaction leaves what others marked to the next capture. */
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

static void
attempt(void *argument)
{
	Capture *capture = argument;
	EtlPlan *plan;

	if (capture->careful)
		etl_index_function_bodies();
	if (!capture->preparing)
		etl_lock_capture(capture->careful || capture->baseline);
	plan = capture->plan = etl_plan_create(capture->preparing);
	plan->careful = capture->careful;
	if (plan->settings->watching)
		collect(capture);
	etl_plan_draft(plan);
	refuse_if_failed(plan);
	if (capture->preparing)
		keep_own_drafts(plan);
	capture->refused = etl_check_approvals(plan->drafts, plan->policy);

	/* This undoes the subtransaction, and so releases the capture lock. */
	if (capture->refused != NULL)
		ereport(ERROR, errcode(ERRCODE_ETL_REFUSED), errmsg("refused"));
	store(capture);
	if (!capture->preparing)
		end_graces(plan);
	if (!capture->baseline)
		deliver_notifications(capture->preparing);
}

/* Rather than read many functions while others wait for the lock, this one fails. */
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

static void
handle_failure(const Capture *capture, const ErrorData *error)
{
	bool refusable = false;
	int count;
	const EtlNote *notes = etl_notes(&count);

	for (int i = 0; i < count && capture->uses_notes; i++)
		refusable |= notes[i].refusable;

	/* Without a plan we do not know the policy.  A function's own order must not fail quietly. */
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

static void
run(Capture *capture)
{
	const ErrorData *error = etl_try_subtransaction(first_attempt, capture);

	if (error != NULL && capture->refused == NULL)
	{
		capture->careful = true;
		error = etl_try_subtransaction(attempt, capture);
	}
	if (capture->refused != NULL)
		etl_refuse(capture->refused, capture->plan->policy);
	if (error != NULL)
	{
		handle_failure(capture, error);
		return;
	}
	etl_warn_of_plan(capture->plan);
}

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
	Capture capture = {.preparing = preparing};
	MemoryContext outer;
	int nnotes;

	etl_notes(&nnotes);
	if (nnotes == 0 && orders == NIL)
		return;
	CommandCounterIncrement();

	/* Reading a toasted value needs a snapshot.  We read no row with it. */
	PushActiveSnapshot(GetLatestSnapshot());
	outer = MemoryContextSwitchTo(TopTransactionContext);
	capture.uses_notes = nnotes > 0 && etl_installed() && etl_notes_matter() && etl_capture_is_on();
	if (capture.uses_notes || (orders != NIL && etl_installed()))
		run(&capture);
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
			orders = NIL;
			watched_here = false;
			break;
		default:
			break;
	}
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && orders != NIL &&
		   ((Order *) llast(orders))->subtransaction >= id)
		orders = list_delete_last(orders);
}

void
etl_commit_init(void)
{
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}
