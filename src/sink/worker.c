/*
 * The background workers that sync sinks.
 *
 * When the library is preloaded, a launcher syncs the databases in turn, each with a
 * short-lived worker.  So it needs two worker slots however many there are, and never stands in
 * the way of DROP DATABASE.  Most rounds skip the databases that had no sinks and have no
 * subscription, and the sinks that are paused.
 *
 * A helper is started on demand for one database, for a backfill or a stream that has stopped.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "catalog/pg_subscription.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "server/worker.h"
#include "sink/sync.h"
#include "sink/wal_guard.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "store/installation.h"
#include "store/locks.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#define ROUNDS_IN_CYCLE 12
#define HELPER_NAP_MS 2000
#define RESTART_SECONDS 10

/* What the launcher and its worker tell each other. */
typedef struct WorkerTask
{
	Oid database;
	bool thorough;
	bool has_sinks;
} WorkerTask;

int etl_sink_naptime = 5000;

extern PGDLLEXPORT void etl_sink_launcher_main(Datum argument);
extern PGDLLEXPORT void etl_sink_worker_main(Datum argument);
extern PGDLLEXPORT void etl_sink_helper_main(Datum argument);

/* Defines etlantic.sink_naptime and registers the launcher, if the library is being preloaded. */
void
etl_sink_worker_init(void)
{
	BackgroundWorker launcher =
		etl_describe_worker("etlantic sink launcher", "etl_sink_launcher_main");

	if (!process_shared_preload_libraries_in_progress)
		return;
	DefineCustomIntVariable("etlantic.sink_naptime", "Time between two syncs of all sinks.",
							"Zero turns the background sync off.", &etl_sink_naptime,
							etl_sink_naptime, 0, INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL,
							NULL);
	launcher.bgw_restart_time = RESTART_SECONDS;
	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&launcher);
}

/* Commits and starts another transaction, even if the commit raises an error. */
static void
commit_and_begin(void)
{
	PG_TRY();
	{
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(TopMemoryContext);
		error = CopyErrorData();
		FlushErrorState();
		AbortCurrentTransaction();
		StartTransactionCommand();
		ReThrowError(error);
	}
	PG_END_TRY();
	StartTransactionCommand();
}

static void
connect_to(Oid database)
{
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);

	/* The database's owner can set these. */
	SetConfigOption("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_read_only", "off", PGC_USERSET, PGC_S_OVERRIDE);
}

static void
sync_database(EtlSync *sync)
{
	MemoryContext memory =
		AllocSetContextCreate(TopMemoryContext, "etlantic sync", ALLOCSET_DEFAULT_SIZES);

	sync->commit = commit_and_begin;
	StartTransactionCommand();
	MemoryContextSwitchTo(memory);
	if (etl_installed())
		etl_sync_sinks(sync);
	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	MemoryContextDelete(memory);
}

/*
 * Syncs one database once, and exits.  The argument is the handle of the shared memory that has
 * the launcher's task.
 */
void
etl_sink_worker_main(Datum argument)
{
	EtlSync sync = {NULL};
	dsm_segment *segment;
	WorkerTask *task;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	if ((segment = dsm_attach(DatumGetUInt32(argument))) == NULL)
		proc_exit(0);
	task = dsm_segment_address(segment);
	connect_to(task->database);
	sync.subscriptions.thorough = task->thorough;
	task->has_sinks = true; /* in case of an error */
	sync_database(&sync);
	task->has_sinks = sync.has_sinks;
	if (sync.subscriptions.needs_backfill)
		etl_start_sink_helper();
	proc_exit(0);
}

/* Starts a worker that syncs this database now, if one is free, and does not wait for it. */
void
etl_start_sink_helper(void)
{
	BackgroundWorker worker = etl_describe_worker("etlantic sink helper", "etl_sink_helper_main");

	worker.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
	RegisterDynamicBackgroundWorker(&worker, NULL);
}

/*
 * Syncs the database whose OID is the argument, backfills included.  Where no launcher runs,
 * one helper stays until each subscription is back to a single stream.  It leaves backfills to
 * new helpers, so that it is never busy for long.
 */
void
etl_sink_helper_main(Datum argument)
{
	EtlSync sync = {.subscriptions.may_backfill = true};

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	connect_to(DatumGetObjectId(argument));
	sync_database(&sync);
	if (etl_sink_worker_runs() || !etl_try_session_lock(ETL_LOCK_HELPER, 0))
		proc_exit(0);
	for (int round = 1; sync.subscriptions.needs_another_sync; round++)
	{
		WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, HELPER_NAP_MS,
				  PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		sync = (EtlSync){.subscriptions.thorough = round % ROUNDS_IN_CYCLE == 0};
		sync_database(&sync);
		if (sync.subscriptions.needs_backfill)
			etl_start_sink_helper();
	}
	proc_exit(0);
}

/* Returns the database in a row of pg_database, unless it is closed or a template. */
static Oid
database_to_sync(HeapTuple tuple)
{
	Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

	/* A template cannot be copied while anyone is connected to it. */
	return database->datallowconn && !database->datistemplate && !database_is_invalid_form(database)
			   ? database->oid
			   : InvalidOid;
}

/*
 * Returns the database in a row of pg_subscription, if that may hold the connection string of a
 * subscription of ours.  Such a row has no slot.
 */
static Oid
subscribing_database(HeapTuple tuple)
{
	return heap_attisnull(tuple, Anum_pg_subscription_subslotname, NULL)
			   ? ((Form_pg_subscription) GETSTRUCT(tuple))->subdbid
			   : InvalidOid;
}

/* Adds to the list the databases that the function finds in the rows of a shared catalog. */
static List *
add_databases(List *databases, Oid relid, Oid (*database_of)(HeapTuple tuple))
{
	MemoryContext memory = CurrentMemoryContext;
	TableScanDesc scan;
	Relation catalog;
	HeapTuple tuple;

	StartTransactionCommand();
	GetTransactionSnapshot();
	MemoryContextSwitchTo(memory);
	catalog = table_open(relid, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		if (OidIsValid(database_of(tuple)))
			databases = lappend_oid(databases, database_of(tuple));
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(memory);
	return databases;
}

/*
 * Has a worker sync one database, and waits for it.  Returns whether the next round should
 * include the database.
 */
static bool
run_worker_for(dsm_segment *segment, Oid database, bool thorough)
{
	BackgroundWorker worker = etl_describe_worker("etlantic sink worker", "etl_sink_worker_main");
	WorkerTask *task = dsm_segment_address(segment);
	BackgroundWorkerHandle *handle;

	*task = (WorkerTask){database, thorough};
	worker.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));
	worker.bgw_notify_pid = MyProcPid;
	if (!RegisterDynamicBackgroundWorker(&worker, &handle))
	{
		ereport(thorough ? WARNING : DEBUG1, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("no background worker is free to sync etlantic's sinks"),
				errhint("Raise max_worker_processes."));
		return true;
	}
	if (WaitForBackgroundWorkerShutdown(handle) == BGWH_POSTMASTER_DIED)
		proc_exit(1);
	pfree(handle);
	return task->has_sinks;
}

/*
 * Sleeps for etlantic.sink_naptime, or for as long as that is zero.  A worker's exit sets the
 * latch too, so the time is measured.
 */
static void
nap(void)
{
	TimestampTz start = GetCurrentTimestamp();

	for (;;)
	{
		long left;

		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		left = etl_sink_naptime - TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
		if (etl_sink_naptime > 0 && left <= 0)
			return;
		WaitLatch(MyLatch,
				  WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (etl_sink_naptime > 0 ? WL_TIMEOUT : 0),
				  etl_sink_naptime > 0 ? left : -1, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
}

/* Runs the launcher, which syncs the databases in rounds until the server stops. */
void
etl_sink_launcher_main(Datum argument)
{
	List *active = NIL;
	dsm_segment *segment;

	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	MemoryContextSwitchTo(TopMemoryContext);
	etl_start_wal_guards();
	segment = dsm_create(sizeof(WorkerTask), 0);
	for (int round = 0;; round = (round + 1) % ROUNDS_IN_CYCLE)
	{
		List *databases =
			etl_sink_naptime > 0 ? add_databases(NIL, DatabaseRelationId, database_to_sync) : NIL;
		List *again = NIL;
		ListCell *cell;

		active = add_databases(active, SubscriptionRelationId, subscribing_database);
		foreach(cell, databases)
		{
			if ((round == 0 || list_member_oid(active, lfirst_oid(cell))) &&
				run_worker_for(segment, lfirst_oid(cell), round == 0))
				again = lappend_oid(again, lfirst_oid(cell));
		}
		list_free(databases);
		list_free(active);
		active = again;
		nap();
	}
}

/* Returns whether the launcher syncs all sinks regularly. */
bool
etl_sink_worker_runs(void)
{
	return etl_is_preloaded() && etl_sink_naptime > 0;
}
