/*
 * A dynamic background worker that does one task in a transaction of its own.
 *
 * The deadlock detector does not know that the caller waits for the worker, so the wait is
 * bounded.  A worker's exit says nothing of success: only its flag does.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "capture/commit_queue.h"
#include "capture/hooks.h"
#include "capture/worker.h"
#include "miscadmin.h"
#include "server/worker.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "store/locks.h"
#include "store/refusals.h"
#include "store/run_blocks.h"
#include "store/settings.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#define TASK_TIMEOUT_MS 10000

/* Workers come and go in milliseconds, but the caller may hold locks while it waits for one. */
#define SLOT_TIMEOUT_MS 500
#define SLOT_POLL_MS 10

typedef struct Shared
{
	Oid database;
	volatile bool committed;
	Size length;
	char task[FLEXIBLE_ARRAY_MEMBER];
} Shared;

EtlSinkTaskHook etl_sink_task_hook;

extern PGDLLEXPORT void etl_task_worker_main(Datum argument);

static void
encode(StringInfo out, const EtlWorkerTask *task)
{
	ListCell *cell;

	etl_put_uint(out, list_length(task->refusals));
	foreach(cell, task->refusals)
		etl_refusal_encode(out, lfirst(cell));
	etl_put_uint(out, list_length(task->notifications));
	foreach(cell, task->notifications)
		etl_notification_encode(out, lfirst(cell));
	etl_put_optional_string(out, task->sink);
	etl_put_uint(out, list_length(task->subjects));
	foreach(cell, task->subjects)
		etl_put_string(out, lfirst(cell));
	etl_put_optional_string(out, task->run);
	etl_put_optional_string(out, task->run_subject);
	etl_put_uint(out, task->run_version);
}

/* Does the encoded task, in the worker's transaction. */
static void
perform(EtlBytes in)
{
	TimestampTz now = GetCurrentTimestamp();
	const char *sink;
	List *subjects = NIL;
	const char *run;
	const char *run_subject;

	for (int left = etl_get_count(&in); left > 0; left--)
	{
		EtlRefusal refusal = etl_refusal_decode(&in);

		etl_refusal_store(&refusal, now);
	}
	for (int left = etl_get_count(&in); left > 0; left--)
	{
		EtlNotification notification = etl_notification_decode(&in);

		etl_notify_at_commit(&notification);
	}
	if ((sink = etl_get_optional_string(&in)) != NULL)
		etl_sink_task_hook(sink);
	for (int left = etl_get_count(&in); left > 0; left--)
		subjects = etl_append_text(subjects, etl_get_string(&in));
	etl_monitor_at_commit(subjects, false);
	if (etl_settings_renew())
		etl_baseline_at_commit();
	run = etl_get_optional_string(&in);
	run_subject = etl_get_optional_string(&in);
	if (run != NULL)
		etl_block_run(run, run_subject, (int32) etl_get_uint(&in, PG_INT32_MAX));
}

/* Connects a worker to a database, with settings under which its commits wait for no standby. */
void
etl_worker_connect(Oid database)
{
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);

	/* The database's own settings may say otherwise. */
	SetConfigOption("synchronous_commit", "local", PGC_USERSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_read_only", "off", PGC_USERSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_USERSET, PGC_S_OVERRIDE);
	SetConfigOption("lock_timeout", "0", PGC_USERSET, PGC_S_OVERRIDE);
}

/* The worker's main function.  Its argument is the handle of the segment that holds the task. */
void
etl_task_worker_main(Datum argument)
{
	dsm_segment *segment;
	Shared *shared;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	if ((segment = dsm_attach(DatumGetUInt32(argument))) == NULL)
		proc_exit(0);
	shared = dsm_segment_address(segment);
	etl_worker_connect(shared->database);
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	perform((EtlBytes){shared->task, shared->length});
	PopActiveSnapshot();
	CommitTransactionCommand();
	shared->committed = true;
	proc_exit(0);
}

/* Waits for the worker to exit.  Returns false, and ends it, if it takes too long. */
static bool
wait_for_exit(BackgroundWorkerHandle *handle)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TASK_TIMEOUT_MS);
	pid_t pid;

	while (GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED)
	{
		long remaining = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		if (remaining <= 0)
		{
			TerminateBackgroundWorker(handle);
			return false;
		}
		etl_sleep(remaining);
	}
	return true;
}

/* Starts the worker and waits for it.  Returns NULL once it has committed, or else the cause. */
static const char *
dispatch(dsm_segment *segment)
{
	BackgroundWorker worker = etl_describe_worker("etlantic task", "etl_task_worker_main");
	const Shared *shared = dsm_segment_address(segment);
	BackgroundWorkerHandle *handle;
	bool exited;

	worker.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));
	worker.bgw_notify_pid = MyProcPid;
	for (int waited = 0; !RegisterDynamicBackgroundWorker(&worker, &handle); waited += SLOT_POLL_MS)
	{
		if (waited >= SLOT_TIMEOUT_MS || max_worker_processes == 0)
			return "no background worker is free (see max_worker_processes)";
		etl_sleep(SLOT_POLL_MS);
	}
	exited = wait_for_exit(handle);
	if (shared->committed)
		return NULL;
	return exited ? "the background worker failed (see the server's log)"
				  : "the background worker did not finish in time";
}

/*
 * Has a background worker do the task, and waits a few seconds at most.  Returns NULL once it
 * has committed, or else the cause.  It fails after the first etl_watch().
 */
const char *
etl_run_worker_task(const EtlWorkerTask *task)
{
	StringInfoData out;
	dsm_segment *segment;
	const char *failure;
	Shared *shared;

	if (RecoveryInProgress())
		return "this server is a standby";
	if (etl_version_mismatch() != NULL)
		return "this database needs " ETL_UPDATE_COMMAND;
	if (etl_has_capture_lock())
		return "this transaction holds the history's lock, as after etl_watch()";
	initStringInfo(&out);
	encode(&out, task);
	segment = dsm_create(offsetof(Shared, task) + out.len, DSM_CREATE_NULL_IF_MAXSEGMENTS);
	if (segment == NULL)
		return "no shared memory segment is free";
	shared = dsm_segment_address(segment);
	shared->database = MyDatabaseId;
	shared->committed = false;
	shared->length = out.len;
	memcpy(shared->task, out.data, out.len);
	failure = dispatch(segment);
	dsm_detach(segment);
	return failure;
}
