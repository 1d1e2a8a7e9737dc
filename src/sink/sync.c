/*
 * CALL etl_sink_sync().
 *
 * Each version of each sink gets a transaction of its own where it can.  So no
 * table stays locked while another is waited for, and if the policy refuses a
 * sink's DDL at commit, only that sink pauses.
 */
#include "postgres.h"

#include "access/xact.h"
#include "capture/commit.h"
#include "server/subtransaction.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "model/map.h"
#include "nodes/parsenodes.h"
#include "sink/follow.h"
#include "sink_replication/publish.h"
#include "sink/standing.h"
#include "sink/sync.h"
#include "store/markers.h"
#include "store/rights.h"
#include "store/settings.h"
#include "store/signing.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

typedef struct Turn
{
	const char *name;
	bool retry;
	const ErrorData *failure; /* of the last turn's commit */
	bool worked;
	bool go_on;
} Turn;

typedef struct Stock
{
	List *names;
	List *feeds;
	bool publishes;
} Stock;

/* Of the sync in progress. */
static void (*commit_function)(void);

/* A job that has passed the gate can hold the lock for as long as it runs. */
static void
lock_in_time(const EtlSink *sink)
{
	int level = NewGUCNestLevel();

	set_config_option("lock_timeout", psprintf("%d", sink->options.lock_timeout), PGC_USERSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	etl_sink_lock(sink->name);
	AtEOXact_GUC(false, level);
}

static void
take_turn(void *argument)
{
	Turn *turn = argument;
	EtlSink *sink = etl_sink_find(turn->name);

	if (sink == NULL || !etl_sink_may_load(sink) || !etl_sink_has_work(sink, turn->retry))
		return;
	etl_prepare_to_write("etl_sink_sync");
	lock_in_time(sink);
	if ((sink = etl_sink_find(turn->name)) == NULL)
		return;
	turn->worked = true;
	if (turn->failure != NULL)
		etl_sink_fail(sink, turn->failure);
	else
		turn->go_on = etl_sink_advance(sink);
}

void
etl_sink_worker_task(const char *name)
{
	Turn turn = {.name = name};

	take_turn(&turn);

	/* The gate tries it next, and may have been what stood in the way. */
	if (turn.worked && !turn.go_on)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not bring sink %s to its next version", name));
}

/* Gives NULL, or the error that undid the transaction. */
static const ErrorData *
try_to_commit(void)
{
	MemoryContext memory = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	if (commit_function == NULL)
		return NULL;
	PG_TRY();
	{
		commit_function();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		if (geterrcode() == ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(memory);

	/* No snapshot has been taken yet, and a backfill must not use an old one. */
	XactIsoLevel = XACT_READ_COMMITTED;
	return error;
}

static const ErrorData *
try_to_work(void (*work)(void *argument), void *argument)
{
	const ErrorData *volatile error = NULL;

	PushActiveSnapshot(GetTransactionSnapshot());
	PG_TRY();
	{
		error = etl_try_subtransaction(work, argument);
	}
	PG_FINALLY();
	{
		PopActiveSnapshot();
	}
	PG_END_TRY();
	return error;
}

static const ErrorData *
transact(void (*work)(void *argument), void *argument)
{
	const ErrorData *error = try_to_work(work, argument);
	const ErrorData *failure = try_to_commit();

	return error != NULL ? error : failure;
}

static void
sync_sink(const char *name, bool retry)
{
	const ErrorData *failure = NULL;
	Turn turn;

	do
	{
		const ErrorData *error;

		CHECK_FOR_INTERRUPTS();
		turn = (Turn){name, retry, failure};
		error = try_to_work(take_turn, &turn);
		failure = error == NULL && turn.worked ? try_to_commit() : NULL;
		if (error == NULL && turn.failure != NULL)
			error = failure;
		if (error != NULL)
		{
			ereport(WARNING, errcode(error->sqlerrcode), errmsg("could not sync sink %s", name),
					errdetail("%s", error->message));
			return;
		}
	} while (turn.go_on || failure != NULL);
}

/* A sink that follows another comes after it. */
static List *
in_order_of_flow(const List *names)
{
	EtlMap *placed = etl_map_create(list_length(names));
	List *ordered = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		const char *name = lfirst(cell);
		int place = list_length(ordered);
		const EtlSink *sink;

		while (etl_map_get(placed, name) == NULL && (sink = etl_sink_find(name)) != NULL)
		{
			*etl_map_slot(placed, name) = unconstify(char *, name);
			ordered = list_insert_nth(ordered, place, unconstify(char *, name));
			name = sink->subject;
		}
	}
	return ordered;
}

static void
take_stock(void *argument)
{
	Stock *stock = argument;

	stock->publishes = etl_tend_publications();
	stock->names = in_order_of_flow(etl_sink_names());
	stock->feeds = etl_granted_patterns(GetUserId(), ETL_RIGHT_READ) != NIL ? etl_feeds() : NIL;

	/* A subject that was busy when it changed has only a marker so far. */
	if (stock->names != NIL && etl_settings()->watching && etl_markers_exist())
		etl_monitor_at_commit(NIL, false);
}

void
etl_sync_sinks(EtlSync *sync)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic sink", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = CurrentMemoryContext;
	Stock stock = {NIL};
	const ErrorData *error;
	ListCell *cell;

	commit_function = sync->commit;
	if ((error = transact(take_stock, &stock)) != NULL)
		ReThrowError(unconstify(ErrorData *, error));
	sync->has_sinks = stock.publishes || stock.names != NIL || stock.feeds != NIL;
	sync->feeds.transact = transact;
	MemoryContextSwitchTo(scratch);
	if (sync->commit != NULL)
		etl_sync_feeds(stock.feeds, &sync->feeds);
	else if (stock.feeds != NIL)
		ereport(WARNING, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("subscriptions cannot be synced inside a transaction block"));
	foreach(cell, stock.names)
	{
		MemoryContextReset(scratch);
		sync_sink(lfirst(cell), sync->feeds.thorough);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
}

PG_FUNCTION_INFO_V1(etl_sink_sync);
Datum
etl_sink_sync(PG_FUNCTION_ARGS)
{
	bool may_commit = fcinfo->context != NULL && IsA(fcinfo->context, CallContext) &&
					  !castNode(CallContext, fcinfo->context)->atomic && !IsSubTransaction();
	EtlSync sync = {may_commit ? SPI_commit : NULL, {.thorough = true, .may_backfill = true}};

	PreventCommandDuringRecovery("etl_sink_sync()");
	PreventCommandIfReadOnly("etl_sink_sync()");
	SPI_connect_ext(may_commit ? SPI_OPT_NONATOMIC : 0);
	etl_sync_sinks(&sync);
	SPI_finish();
	if (sync.feeds.is_unsettled && !etl_sink_worker_runs())
		etl_start_sink_helper();
	PG_RETURN_VOID();
}
