/*
 * Ends lock waits as soon as they begin.
 *
 * The server's printing routines and its type cache lock relations as they please, and offer
 * no way to ask for a lock conditionally.  So a timer looks each millisecond at whether this
 * backend is waiting, and cancels the wait as lock_timeout would.  Unlike lock_timeout, it can
 * see what is waited for, and so can let a catalog pass that VACUUM holds for a moment.
 *
 * The request itself is an ordinary one, so a backend that holds a lock on the relation
 * already goes ahead of the queue, and never waits.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "inspect/no_wait.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "storage/proc.h"
#include "storage/sinval.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#define CHECK_INTERVAL_MS 1

static bool is_set_up;
static TimeoutId timer;

/* Where the outermost span began; invalid outside a span. */
static SubTransactionId began_in;

/* The cancel that is pending is ours. */
static volatile sig_atomic_t cancel_is_ours;
static volatile sig_atomic_t had_statement_timeout;

/*
 * Cancels the present lock wait, if there is one.  It runs in a signal handler, and so reads
 * the lock without its partition's lock.  If the lock has just been granted, the worst result
 * is a cancel that was not needed.
 */
static void
cancel_wait(void)
{
	const LOCK *lock = ((volatile PGPROC *) MyProc)->waitLock;

	if (lock == NULL || QueryCancelPending ||
		(lock->tag.locktag_type == LOCKTAG_RELATION &&
		 lock->tag.locktag_field2 < FirstUnpinnedObjectId))
		return;
	had_statement_timeout = get_timeout_active(STATEMENT_TIMEOUT);
	cancel_is_ours = true;
	QueryCancelPending = true;
	InterruptPending = true;
}

/*
 * Turns the error that ends a lock wait into ERRCODE_ETL_BUSY.  That is our cancel, the
 * session's own lock_timeout, or a deadlock that the server saw before it began to wait.
 *
 * A lock can also be granted because its holder has just dropped the relation.  The server then
 * fails to open it with an internal error, which counts as busy if the catalogs have changed.
 */
static void
report_as_busy(void *argument)
{
	const EtlNoWait *span = argument;
	int code = geterrcode();

	if (code == ERRCODE_INTERNAL_ERROR && span->invalidations != SharedInvalidMessageCounter)
		errcode(ERRCODE_ETL_BUSY);
	if (code != ERRCODE_QUERY_CANCELED && code != ERRCODE_LOCK_NOT_AVAILABLE &&
		code != ERRCODE_T_R_DEADLOCK_DETECTED)
		return;
	if (code == ERRCODE_QUERY_CANCELED && !cancel_is_ours)
		return;
	if (cancel_is_ours && !QueryCancelPending)
	{
		cancel_is_ours = false;

		/* The server raises one error for two cancels, and the statement's must get through. */
		if (had_statement_timeout && !get_timeout_active(STATEMENT_TIMEOUT))
		{
			errcode(ERRCODE_QUERY_CANCELED);
			return;
		}
	}
	errcode(ERRCODE_ETL_BUSY);
	errmsg("another transaction has locked something that the definition uses");
}

/* Stops the timer, and withdraws a cancel that came after its lock was granted. */
static void
stop_timer(void)
{
	disable_timeout(timer, false);
	began_in = InvalidSubTransactionId;
	if (cancel_is_ours && (!had_statement_timeout || get_timeout_active(STATEMENT_TIMEOUT)))
		QueryCancelPending = false;
	cancel_is_ours = false;
}

static void
on_transaction(XactEvent event, void *argument)
{
	if (began_in != InvalidSubTransactionId &&
		(event == XACT_EVENT_ABORT || event == XACT_EVENT_PARALLEL_ABORT))
		stop_timer();
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && began_in >= id)
		stop_timer();
}

/* Begins a span.  An error within it must be followed by an abort, as errors usually are. */
void
etl_no_wait_begin(EtlNoWait *span)
{
	if (!is_set_up)
	{
		timer = RegisterTimeout(USER_TIMEOUT, cancel_wait);
		RegisterXactCallback(on_transaction, NULL);
		RegisterSubXactCallback(on_subtransaction, NULL);
		is_set_up = true;
	}
	*span = (EtlNoWait){{error_context_stack, report_as_busy, span},
						began_in == InvalidSubTransactionId,
						SharedInvalidMessageCounter};
	error_context_stack = &span->callback;
	if (!span->is_outermost)
		return;
	began_in = GetCurrentSubTransactionId();
	enable_timeout_every(timer,
						 TimestampTzPlusMilliseconds(GetCurrentTimestamp(), CHECK_INTERVAL_MS),
						 CHECK_INTERVAL_MS);
}

/* Ends the innermost span, and leaves no cancel of ours pending after the outermost. */
void
etl_no_wait_end(EtlNoWait *span)
{
	Assert(error_context_stack == &span->callback);
	if (span->is_outermost)
		stop_timer();
	error_context_stack = span->callback.previous;
}
