/*
 * The WAL guard, a background worker that drops idle slots once they keep too much WAL.
 *
 * It needs neither preloading nor a destination, and lasts as long as its database has slots of
 * ours.  The postmaster starts it again after a crash.  After a restart the sink launcher does,
 * or without preloading the first backend that commits with this library loaded.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "replication/slot.h"
#include "server/subtransaction.h"
#include "server/worker.h"
#include "sink/owner.h"
#include "sink/replication.h"
#include "sink/wal_guard.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/published.h"
#include "store/sink_streams.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#define NAP_MS 1000
#define RESTART_SECONDS 10
#define SYNC_LOCK_TIMEOUT_MS 500

extern PGDLLEXPORT void etl_wal_guard_main(Datum argument);

/*
 * Returns the OIDs of the databases that have a slot named as a stream's.  It reads no catalog,
 * so any process can ask at any time.
 */
static List *
databases_with_slots(void)
{
	List *databases = NIL;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; i < max_replication_slots; i++)
	{
		const ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (slot->in_use && SlotIsLogical(slot) && etl_is_stream_name(NameStr(slot->data.name)))
			databases = list_append_unique_oid(databases, slot->data.database);
	}
	LWLockRelease(ReplicationSlotControlLock);
	return databases;
}

static bool
has_slots(Oid database)
{
	List *databases = databases_with_slots();
	bool found = list_member_oid(databases, database);

	list_free(databases);
	return found;
}

static bool
register_guard(Oid database)
{
	BackgroundWorker worker = etl_describe_worker("etlantic WAL guard", "etl_wal_guard_main");

	worker.bgw_restart_time = RESTART_SECONDS;
	worker.bgw_main_arg = ObjectIdGetDatum(database);
	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

/*
 * Starts the guard, if this database has slots of ours and no guard runs.  Returns false only
 * if no worker is free for it.
 */
bool
etl_start_wal_guard(void)
{
	if (RecoveryInProgress() || !has_slots(MyDatabaseId) ||
		!etl_try_session_lock(ETL_LOCK_WAL_GUARD, 0))
		return true;
	etl_session_unlock(ETL_LOCK_WAL_GUARD, 0);
	return register_guard(MyDatabaseId);
}

/* Starts a guard for each database that has slots of ours, as the server starts. */
void
etl_start_wal_guards(void)
{
	ListCell *cell;

	foreach(cell, databases_with_slots())
	{
		if (!register_guard(lfirst_oid(cell)))
			ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					errmsg("no background worker is free for etlantic's WAL guard"),
					errhint("Raise max_worker_processes."));
	}
}

/*
 * Returns whether a slot keeps no more than so many bytes after a restart, even if no session
 * ever loads this library.
 */
bool
etl_wal_is_bounded_after_restart(int64 max_wal)
{
	return etl_is_preloaded() ||
		   (max_slot_wal_keep_size_mb >= 0 && max_slot_wal_keep_size_mb <= max_wal / 1024 / 1024);
}

/* Starts a missing guard when a client's transaction commits, and looks at most once a second. */
static void
on_transaction(XactEvent event, void *argument)
{
	static TimestampTz looked;
	TimestampTz now = GetCurrentTransactionStartTimestamp();

	if (event != XACT_EVENT_PRE_COMMIT || MyBackendType != B_BACKEND || !IsNormalProcessingMode() ||
		IsBinaryUpgrade || !TimestampDifferenceExceeds(looked, now, NAP_MS))
		return;
	looked = now;
	etl_start_wal_guard();
}

/* Has this process start a missing guard whenever it commits. */
void
etl_wal_guard_init(void)
{
	RegisterXactCallback(on_transaction, NULL);
}

/*
 * Drops the slots that are overdue.  "marks" is a StringInfo with the JSON that the last call
 * left for this one.
 */
static void
look_at_slots(void *marks)
{
	EtlSavedRole saved_role = etl_switch_to_extension_owner(NAP_MS);
	const char *next = linitial(etl_query_texts("SELECT etlantic.drop_overdue_slots($1::jsonb)",
												list_make1(((StringInfo) marks)->data)));

	etl_restore_role(saved_role);
	resetStringInfo(marks);
	appendStringInfoString(marks, next);
}

/*
 * Returns whether someone is dropping, copying, renaming or moving the database.  That process
 * has this lock, and waits five seconds for us to leave.
 */
static bool
database_is_locked(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	return LockAcquire(&tag, RowExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL;
}

/* Looks at the slots every second, until the database has none of ours. */
static void
guard(StringInfo marks)
{
	do
	{
		const ErrorData *error;

		StartTransactionCommand();
		if (database_is_locked())
			proc_exit(1); /* so that the postmaster starts us again */
		PushActiveSnapshot(GetTransactionSnapshot());
		if (etl_installed() && (error = etl_try_subtransaction(look_at_slots, marks)) != NULL)
			ereport(LOG, errmsg("etlantic could not look at its slots: %s", error->message));
		PopActiveSnapshot();
		CommitTransactionCommand();

		WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, NAP_MS,
				  PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
	} while (has_slots(MyDatabaseId));
}

/*
 * Runs the guard for the database whose OID is the argument.  It exits at once if another one
 * runs there.
 */
void
etl_wal_guard_main(Datum argument)
{
	StringInfoData marks;

	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();

	/* A database that was dropped took its slots along. */
	if (!has_slots(DatumGetObjectId(argument)))
		proc_exit(0);
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(argument), InvalidOid, 0);
	MemoryContextSwitchTo(TopMemoryContext);
	initStringInfo(&marks);
	appendStringInfoString(&marks, "{}");

	/* Whoever made a slot while we were leaving saw the lock, and started no other guard. */
	while (has_slots(MyDatabaseId) && etl_try_session_lock(ETL_LOCK_WAL_GUARD, 0))
	{
		guard(&marks);
		etl_session_unlock(ETL_LOCK_WAL_GUARD, 0);
	}
	proc_exit(0);
}

/*
 * Starts the guard, or if no worker is free drops the overdue slots itself.  Returns whether
 * this database publishes anything.
 */
bool
etl_limit_slot_wal(void)
{
	EtlSavedRole saved_role;

	if (etl_publications() == NIL)
		return false;
	if (etl_start_wal_guard())
		return true;
	saved_role = etl_switch_to_extension_owner(SYNC_LOCK_TIMEOUT_MS);
	etl_execute(list_make1("SELECT etlantic.drop_overdue_slots('{}')"));
	etl_restore_role(saved_role);
	return true;
}
