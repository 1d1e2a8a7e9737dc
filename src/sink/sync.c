/*
 * A sync: one pass over a database's publications, subscriptions and sinks.
 *
 * Each version of each sink gets a transaction of its own where it can.  So no table stays
 * locked while another is waited for, and if the policy refuses a sink's DDL at commit, only
 * that sink pauses.
 */
#include "postgres.h"

#include "access/xact.h"
#include "capture/commit.h"
#include "miscadmin.h"
#include "model/map.h"
#include "server/subtransaction.h"
#include "sink/follow.h"
#include "sink/status.h"
#include "sink/sync.h"
#include "sink/wal_guard.h"
#include "store/markers.h"
#include "store/rights.h"
#include "store/settings.h"
#include "store/signing.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* The arguments and results of try_next_step(). */
typedef struct StepAttempt
{
	const char *name;
	bool retry;
	const ErrorData *failure; /* of the last attempt's commit */
	bool worked;			  /* it wrote something, so there is a transaction to commit */
	bool go_on;				  /* the sink moved, and may have more to do */
} StepAttempt;

/* What a sync has to work on. */
typedef struct SyncTargets
{
	List *names; /* of sinks */
	List *subscriptions;
	bool publishes;
} SyncTargets;

/* Of the sync in progress. */
static void (*commit_function)(void);

/*
 * Takes the sink's lock, and waits no longer than its lock_timeout.  A job that has passed the
 * gate can hold the lock for as long as it runs.
 */
static void
lock_with_timeout(const EtlSink *sink)
{
	int level = NewGUCNestLevel();

	set_config_option("lock_timeout", psprintf("%d", sink->options.lock_timeout), PGC_USERSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	etl_sink_lock(sink->name);
	AtEOXact_GUC(false, level);
}

/*
 * Takes one sink to its next version, or records why the last attempt could not commit.  It
 * skips a sink that has no work, or that the current role may not load.
 */
static void
try_next_step(void *argument)
{
	StepAttempt *attempt = argument;
	EtlSink *sink = etl_sink_find(attempt->name);

	if (sink == NULL || !etl_sink_may_load(sink) || !etl_sink_has_work(sink, attempt->retry))
		return;
	etl_prepare_to_write("etl_sink_sync");
	lock_with_timeout(sink);
	if ((sink = etl_sink_find(attempt->name)) == NULL)
		return;
	attempt->worked = true;
	if (attempt->failure != NULL)
		etl_sink_fail(sink, attempt->failure);
	else
		attempt->go_on = etl_sink_advance(sink);
}

/*
 * Takes the named sink to its next version, in the background worker that the gate starts to
 * commit new enum labels.  Raises an error if the sink would pause there.
 */
void
etl_sink_worker_task(const char *name)
{
	StepAttempt attempt = {.name = name};

	try_next_step(&attempt);

	/* The gate tries it next, and may have been what stood in the way. */
	if (attempt.worked && !attempt.go_on)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not bring sink %s to its next version", name));
}

/*
 * Commits and starts another transaction, if this sync may.  Returns NULL, or the error that
 * undid the transaction.
 */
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

/* Runs work in a subtransaction with a new snapshot.  Returns NULL, or its error. */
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

/* The EtlTransact of a sync: runs the work, and commits if this sync may. */
static const ErrorData *
transact(void (*work)(void *argument), void *argument)
{
	const ErrorData *error = try_to_work(work, argument);
	const ErrorData *failure = try_to_commit();

	return error != NULL ? error : failure;
}

/*
 * Takes one sink through versions until it is up to date or pauses.  A failure is only a
 * warning.
 */
static void
sync_sink(const char *name, bool retry)
{
	const ErrorData *failure = NULL;
	StepAttempt attempt;

	do
	{
		const ErrorData *error;

		CHECK_FOR_INTERRUPTS();
		attempt = (StepAttempt){name, retry, failure};
		error = try_to_work(try_next_step, &attempt);
		failure = error == NULL && attempt.worked ? try_to_commit() : NULL;
		if (error == NULL && attempt.failure != NULL)
			error = failure;
		if (error != NULL)
		{
			ereport(WARNING, errcode(error->sqlerrcode), errmsg("could not sync sink %s", name),
					errdetail("%s", error->message));
			return;
		}
	} while (attempt.go_on || failure != NULL);
}

/* Returns the sinks' names so ordered that a sink which follows another comes after it. */
static List *
in_dependency_order(const List *names)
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

/*
 * Finds the sinks and subscriptions to sync.  It also sees to the source's slots, and to
 * markers that wait.
 */
static void
list_targets(void *argument)
{
	SyncTargets *targets = argument;

	targets->publishes = etl_limit_slot_wal();
	targets->names = in_dependency_order(etl_sink_names());
	targets->subscriptions =
		etl_granted_patterns(GetUserId(), ETL_RIGHT_READ) != NIL ? etl_subscriptions() : NIL;

	/* A subject that was busy when it changed has only a marker so far. */
	if (targets->names != NIL && etl_settings()->watching && etl_markers_exist())
		etl_monitor_at_commit(NIL, false);
}

/* Without the replication library it only warns, so that other sinks are still synced. */
static void
sync_subscriptions(EtlSync *sync, const List *subscriptions)
{
	const ErrorData *error;

	if (subscriptions == NIL)
		return;
	if (sync->commit == NULL)
		ereport(WARNING, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("subscriptions cannot be synced inside a transaction block"));
	else if ((error = etl_replication_load_error()) != NULL)
		ereport(WARNING, errcode(error->sqlerrcode), errmsg("could not sync subscriptions"),
				errdetail("%s", error->message));
	else
		etl_replication()->sync_subscriptions(subscriptions, &sync->subscriptions);
}

/*
 * Syncs this database's subscriptions and sinks, and fills in the results in "sync".  One that
 * fails gets a warning, and the others go on.  Call it in a transaction, with no snapshot of
 * your own active.
 */
void
etl_sync_sinks(EtlSync *sync)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic sink", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = CurrentMemoryContext;
	SyncTargets targets = {NIL};
	const ErrorData *error;
	ListCell *cell;

	Assert(IsTransactionState());
	commit_function = sync->commit;
	if ((error = transact(list_targets, &targets)) != NULL)
		ReThrowError(unconstify(ErrorData *, error));
	sync->has_sinks = targets.publishes || targets.names != NIL || targets.subscriptions != NIL;
	sync->subscriptions.transact = transact;
	MemoryContextSwitchTo(scratch);
	sync_subscriptions(sync, targets.subscriptions);
	foreach(cell, targets.names)
	{
		MemoryContextReset(scratch);
		sync_sink(lfirst(cell), sync->subscriptions.thorough);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
}
