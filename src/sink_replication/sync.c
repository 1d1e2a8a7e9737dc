/* Syncing each subscription with its source: rounds over its streams, backfills and verifying. */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "sink/local_writes.h"
#include "sink/owner.h"
#include "sink/status.h"
#include "sink_replication/reconcile.h"
#include "sink_replication/remote.h"
#include "sink_replication/subscribe.h"
#include "sink_replication/verify.h"
#include "storage/latch.h"
#include "store/locks.h"
#include "store/unverified_sinks.h"

#define BARRIER_POLL_MS 50

/* The state of one subscription's sync. */
typedef struct SourceSync
{
	const EtlSubscription *subscription;
	EtlSubscriptionSync *work;
	const char *error;
	bool has_backfill_lock;
	bool has_verifying_lock;
	List *to_verify; /* the names of sinks */
} SourceSync;

static void
connect_to_source(void *argument)
{
	const SourceSync *sync = argument;

	etl_remote_open(sync->subscription, NULL);
}

static void
run_at_source(void *query)
{
	etl_remote_try(query, 1, NULL);
}

/* Runs work in a transaction of its own, and raises its error. */
static void
transact(const SourceSync *sync, void (*work)(void *), void *argument)
{
	const ErrorData *error = sync->work->transact(work, argument);

	if (error != NULL)
		ReThrowError(unconstify(ErrorData *, error));
}

/*
 * Runs rounds until one changes nothing, and returns the last.  It sets one barrier at most, so
 * that a stream that never gets there cannot keep it going.
 */
static EtlReconcileRound
reconcile_until_stable(const SourceSync *sync, bool retry)
{
	bool may_merge = true;
	EtlReconcileRound round;

	do
	{
		CHECK_FOR_INTERRUPTS();
		round = (EtlReconcileRound){sync->subscription->name, retry, may_merge};
		transact(sync, etl_reconcile_streams, &round);
		retry = false;
		if (round.new_barrier != 0)
		{
			may_merge = false;
			transact(sync, run_at_source,
					 psprintf("SELECT etlantic.publication_barrier('%s', " INT64_FORMAT ")",
							  sync->subscription->publication, round.new_barrier));
		}
		if (round.awaits_barrier)
		{
			WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, BARRIER_POLL_MS,
					  PG_WAIT_EXTENSION);
		}
	} while (round.changed || round.new_barrier != 0 || round.awaits_barrier);
	return round;
}

static void
release_locks(SourceSync *sync)
{
	if (sync->has_backfill_lock)
		etl_session_unlock(ETL_LOCK_BACKFILL, etl_backfill_lock_key(sync->subscription));
	if (sync->has_verifying_lock)
		etl_session_unlock(ETL_LOCK_VERIFYING, etl_backfill_lock_key(sync->subscription));
	sync->has_backfill_lock = sync->has_verifying_lock = false;
}

/*
 * Lists the sinks that were written to here.  A table lacks the trigger that notices that if 0.1.0
 * filled it.
 */
static void
find_written_sinks(void *argument)
{
	SourceSync *sync = argument;
	ListCell *cell;

	foreach(cell, etl_subscription_sinks(sync->subscription))
	{
		const EtlSink *sink = lfirst(cell);

		if (sink->replica.stream != NULL && etl_sink_table_problem(sink) == NULL)
			etl_notice_local_writes(sink);
		if (etl_unverified(sink->name).was_written && etl_sink_status(sink).awaits_verification)
			sync->to_verify = etl_append_text(sync->to_verify, sink->name);
	}
}

/* Verifies the sinks that were written to here, if this process may.  A failure only warns. */
static void
verify_written_sinks(SourceSync *sync)
{
	ListCell *cell;

	transact(sync, find_written_sinks, sync);
	sync->has_verifying_lock =
		sync->to_verify != NIL &&
		etl_try_session_lock(ETL_LOCK_VERIFYING, etl_backfill_lock_key(sync->subscription));
	sync->work->needs_backfill |= sync->has_verifying_lock && !sync->work->may_backfill;
	if (!sync->has_verifying_lock || !sync->work->may_backfill)
		return;
	foreach(cell, sync->to_verify)
	{
		const ErrorData *error = sync->work->transact(etl_verify_written_sink, lfirst(cell));

		if (error != NULL)
			ereport(WARNING, errcode(error->sqlerrcode),
					errmsg("could not verify sink %s", (char *) lfirst(cell)),
					errdetail("%s", error->message));
	}
}

/*
 * Connects to the source, reconciles the streams, and backfills or verifies the sinks that wait
 * if this process may.
 */
static void
sync_subscription(SourceSync *sync)
{
	EtlSubscriptionSync *work = sync->work;
	EtlReconcileRound round;

	transact(sync, connect_to_source, sync);
	if (work->thorough)
		transact(
			sync, run_at_source,
			psprintf("SELECT etlantic.publication_survey('%s')", sync->subscription->publication));
	round = reconcile_until_stable(sync, work->thorough);
	sync->has_backfill_lock =
		round.to_backfill != NIL &&
		etl_try_session_lock(ETL_LOCK_BACKFILL, etl_backfill_lock_key(sync->subscription));
	work->needs_backfill |= sync->has_backfill_lock && !work->may_backfill;
	if (sync->has_backfill_lock && work->may_backfill)
	{
		etl_backfill(sync->subscription, round.to_backfill, work->transact);
		transact(sync, connect_to_source, sync);
		release_locks(sync);
		round = reconcile_until_stable(sync, false);
	}
	work->needs_another_sync |= !round.is_single_stream;
	release_locks(sync);
	verify_written_sinks(sync);
}

static void
store_error(void *argument)
{
	const SourceSync *sync = argument;
	EtlSubscription *subscription;

	etl_lock_streams(sync->subscription->publication);
	if ((subscription = etl_subscription_find(sync->subscription->name)) == NULL)
		return;
	subscription->error = sync->error;
	etl_subscription_store(subscription);
}

/*
 * Syncs one subscription, and stores its error or the lack of one.  No transaction is failing
 * here: what is raised has been caught and undone before.
 */
static void
try_to_sync_subscription(SourceSync *sync)
{
	MemoryContext memory = CurrentMemoryContext;

	PG_TRY();
	{
		sync_subscription(sync);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(memory);
		release_locks(sync);
		etl_remote_close();
		if (geterrcode() == ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		error = CopyErrorData();
		FlushErrorState();
		sync->error = pnstrdup(error->message, strcspn(error->message, "\n"));
		sync->work->needs_another_sync = true;
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("could not sync subscription \"%s\"", sync->subscription->name),
				errdetail("%s", error->message));
	}
	PG_END_TRY();
	release_locks(sync);
	etl_remote_close();
	if (!etl_same_text(sync->error, sync->subscription->error))
		transact(sync, store_error, sync);
}

/*
 * Syncs each subscription with its source, and fills in the results in "work".  One that fails
 * gets a warning, and its error is kept for the views.
 */
void
etl_sync_subscriptions(const List *subscriptions, EtlSubscriptionSync *work)
{
	ListCell *cell;

	foreach(cell, subscriptions)
		try_to_sync_subscription(&(SourceSync){lfirst(cell), work});
}
