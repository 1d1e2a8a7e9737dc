/*
 * The appender: at most one worker for each database, which lives while commits defer.
 *
 * All it does is to commit, again and again, a transaction that asks for the markers and the feed
 * to be seen to.  Nothing is lost without it, because any later capture does the same.
 */
#include "postgres.h"

#include "access/xact.h"
#include "capture/appender.h"
#include "capture/commit_queue.h"
#include "capture/dry_run.h"
#include "capture/worker.h"
#include "miscadmin.h"
#include "server/worker.h"
#include "storage/ipc.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/signing.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#define FIRST_PAUSE_MS 5
#define LONGEST_PAUSE_MS 200

static bool is_appender;

/* Whether the appender's own commit has left work undone. */
static bool was_called;

extern PGDLLEXPORT void etl_appender_main(Datum argument);

/*
 * Sees to it that the appender runs after this transaction has ended.  Returns false if none is
 * running and no worker is free.
 */
bool
etl_call_appender(void)
{
	BackgroundWorker worker;

	if (is_appender)
		return was_called = true;

	/* An appender lets go of its lock before it looks for ours, so one of us sees the other. */
	etl_lock_shared(ETL_LOCK_DEFERRING, 0);
	if (etl_lock_is_taken(ETL_LOCK_APPENDER, 0))
		return true;
	worker = etl_describe_worker("etlantic appender", "etl_appender_main");
	worker.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

/* Commits one transaction.  Returns true if it left nothing undone, and nobody was deferring. */
static bool
commit_once(void)
{
	bool is_quiet;

	was_called = false;
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	is_quiet = etl_lock_is_free(ETL_LOCK_DEFERRING, 0);
	PushActiveSnapshot(GetTransactionSnapshot());
	if (etl_installed() && etl_can_record())
	{
		etl_monitor_at_commit(NIL, false);
		etl_wrote_evidence = true;
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	return is_quiet && !was_called;
}

/* Does what commit_once() does, and returns false if one of our tables is locked. */
static bool
append_all(void)
{
	volatile bool is_done = false;

	PG_TRY();
	{
		is_done = commit_once();
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_LOCK_NOT_AVAILABLE)
			PG_RE_THROW();
		HOLD_INTERRUPTS();
		AbortCurrentTransaction();
		MemoryContextSwitchTo(TopMemoryContext);
		FlushErrorState();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	return is_done;
}

/* The appender's main function.  Its argument is the OID of the database. */
void
etl_appender_main(Datum argument)
{
	long pause = FIRST_PAUSE_MS;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	etl_worker_connect(DatumGetObjectId(argument));
	is_appender = true;
	while (etl_try_session_lock(ETL_LOCK_APPENDER, 0))
	{
		do
		{
			etl_sleep(pause);
			pause = Min(pause * 2, LONGEST_PAUSE_MS);
		} while (!append_all());

		/* A commit that saw our lock during the last round counts on one more. */
		etl_session_unlock(ETL_LOCK_APPENDER, 0);
		if (append_all())
			break;
	}
	proc_exit(0);
}
