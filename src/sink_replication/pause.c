/* Collecting the sinks that cannot take a transaction, and stopping their stream just before it. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "replication/origin.h"
#include "replication/worker_internal.h"
#include "sink/follow.h"
#include "sink/sync.h"
#include "sink_replication/pause.h"
#include "sink_replication/replica.h"
#include "sink_replication/stream.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "store/locks.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* An exiting process serves no interrupt, and a lock's holder may be waiting for it to exit. */
#define LOCK_POLL_MS 10
#define LOCK_POLLS 300

typedef struct Pause
{
	const char *name;
	EtlStorePause store;
	void *argument;
} Pause;

/* All of this is in TopMemoryContext. */
static List *pauses;
static const char *(*current_sink)(void);
static ErrorData *row_error; /* the last error, if it was about current_sink()'s row */

/* Returns whether the named sink cannot take the current transaction. */
bool
etl_sink_is_pausing(const char *name)
{
	ListCell *cell;

	foreach(cell, pauses)
	{
		if (strcmp(((Pause *) lfirst(cell))->name, name) == 0)
			return true;
	}
	return false;
}

static void
add_pause(const char *name, EtlStorePause store, void *argument)
{
	MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
	Pause *pause = palloc(sizeof(Pause));

	*pause = (Pause){pstrdup(name), store, argument};
	if (!etl_sink_is_pausing(name))
		pauses = lappend(pauses, pause);
	MemoryContextSwitchTo(outer);
}

/* Pauses a sink for a row that failed, with the error in its proposal. */
static void
store_failed_row(EtlSink *sink, void *error)
{
	EtlProposal *proposal;

	if (sink->pending != 0 && !etl_replica_waits_because(sink, ETL_REASON_FAILED_ROW))
	{
		etl_proposal_close(sink->pending, ETL_PROPOSAL_SUPERSEDED);
		sink->pending = 0;
	}
	proposal = etl_replica_proposal(sink, NULL);
	proposal->reason = ETL_REASON_FAILED_ROW;
	proposal->error = etl_describe_error(error);
	etl_replica_pause(sink, proposal, ETL_REPLICA_HELD);
}

/* Takes the locks that storing the pauses needs, and returns false if one is busy. */
static bool
try_to_lock(const EtlSubscription *subscription)
{
	LOCKTAG tag;
	ListCell *cell;

	if (!etl_try_lock_streams(subscription->publication))
		return false;
	foreach(cell, pauses)
	{
		if (!etl_try_sink_lock(((Pause *) lfirst(cell))->name))
			return false;
	}
	SET_LOCKTAG_OBJECT(tag, InvalidOid, SubscriptionRelationId, MySubscription->oid, 0);
	return LockAcquire(&tag, AccessShareLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* Locks and returns this worker's stream; or NULL if it has been removed, or stays busy. */
static EtlStream *
lock_own_stream(void)
{
	const EtlStream *stream = etl_stream_find(MySubscription->name);
	const EtlSubscription *subscription =
		stream != NULL ? etl_subscription_find(stream->subscription) : NULL;

	for (int i = 0; subscription != NULL && i < LOCK_POLLS; i++)
	{
		if (try_to_lock(subscription))
		{
			AcceptInvalidationMessages();
			return etl_stream_find(MySubscription->name);
		}
		etl_sleep(LOCK_POLL_MS);
	}
	return NULL;
}

/* Stores the pauses of the sinks that are still the stream's, and stops the stream if any is. */
static void
stop_stream(EtlStream *stream)
{
	ListCell *cell;

	foreach(cell, pauses)
	{
		const Pause *pause = lfirst(cell);
		EtlSink *sink = etl_sink_find(pause->name);

		if (sink == NULL || !etl_same_text(sink->replica.stream, stream->name))
			continue;
		pause->store(sink, pause->argument);
		stream->state = ETL_STREAM_STOPPED;
		ereport(LOG, errmsg("etlantic pauses sink %s", pause->name));
	}
	stream->barrier = 0;
	etl_stream_store(stream);
}

/* Stores the pauses as the worker exits, and has a helper start the other tables again. */
static void
on_exit_of_worker(int code, Datum argument)
{
	EtlStream *stream;

	if (row_error != NULL && current_sink() != NULL)
		add_pause(current_sink(), store_failed_row, row_error);
	current_sink = NULL;
	if (pauses == NIL)
		return;
	replorigin_session_origin = InvalidRepOriginId;
	AbortOutOfAnyTransaction();

	/* Else the stream's next worker could be blamed for this one's error. */
	pgstat_report_stat(true);
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	if ((stream = lock_own_stream()) != NULL && stream->state == ETL_STREAM_FLOWING)
		stop_stream(stream);
	if (stream != NULL && stream->state != ETL_STREAM_FLOWING)
		DisableSubscription(MySubscription->oid);
	PopActiveSnapshot();
	CommitTransactionCommand();
	etl_start_sink_helper();
}

/* Refuses to commit a transaction that a sink cannot take. */
static void
on_transaction(XactEvent event, void *argument)
{
	if (event != XACT_EVENT_PRE_COMMIT || pauses == NIL || proc_exit_inprogress)
		return;

	/* The origin is already set to the end of the transaction, and an abort would advance it. */
	replorigin_session_origin = InvalidRepOriginId;
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the stream stops before this transaction, to pause sink %s",
				   ((Pause *) linitial(pauses))->name),
			errhint("The view etlantic.sinks gives the reason."));
}

static void
register_callbacks(void)
{
	static bool registered;

	if (registered)
		return;
	RegisterXactCallback(on_transaction, NULL);
	before_shmem_exit(on_exit_of_worker, 0);
	registered = true;
}

/*
 * Makes the current transaction fail at its commit, and the named sink pause before it.  The
 * transaction goes on until then, so that all the sinks that it pauses are found at once.  The
 * argument must outlast it.
 */
void
etl_pause_sink(const char *name, EtlStorePause store, void *argument)
{
	register_callbacks();
	add_pause(name, store, argument);
}

/*
 * Returns whether an error says nothing about the row, so that the next worker may well get
 * past it.
 */
static bool
is_transient(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_SYSTEM_ERROR ||
		   sqlstate == ERRCODE_LOCK_NOT_AVAILABLE;
}

/*
 * The error context callback, which PostgreSQL calls for every error, whatever is logged.  It
 * keeps a copy of the last one, which is the one that a worker exits for.
 */
static void
note_error(void *argument)
{
	ErrorData *error = NULL;

	if (current_sink == NULL)
		return;
	if (current_sink() != NULL && !is_transient(geterrcode()))
	{
		MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);

		error = CopyErrorData();
		MemoryContextSwitchTo(outer);
		if (error->elevel < ERROR)
		{
			FreeErrorData(error);
			return;
		}
	}
	if (row_error != NULL)
		FreeErrorData(row_error);
	row_error = error;
}

/*
 * From now on, an error that ends the worker pauses the sink that the function names.  That
 * returns NULL unless a row is being applied.
 */
void
etl_pause_on_row_errors(const char *(*sink_of_row)(void) )
{
	static ErrorContextCallback context = {.callback = note_error};
	ErrorContextCallback **outermost = &error_context_stack;

	register_callbacks();
	current_sink = sink_of_row;
	while (*outermost != NULL)
		outermost = &(*outermost)->previous;
	*outermost = &context;
}
