/* A sync's visit to each source: passes over the feed's streams, and backfills. */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "sink_replication/remote.h"
#include "sink_replication/subscribe.h"
#include "storage/latch.h"
#include "store/locks.h"

#define BARRIER_POLL_MS 50

typedef struct Visit
{
	const EtlFeed *feed;
	EtlFeedWork *work;
	const char *error;
	bool has_backfill_lock;
} Visit;

static void
connect_to_source(void *argument)
{
	const Visit *visit = argument;

	etl_remote_open(visit->feed, NULL);
}

static void
run_at_source(void *query)
{
	etl_remote_try(query, 1, NULL);
}

static void
transact(const Visit *visit, void (*work)(void *), void *argument)
{
	const ErrorData *error = visit->work->transact(work, argument);

	if (error != NULL)
		ReThrowError(unconstify(ErrorData *, error));
}

/* It sets one barrier at most, so that a stream that never gets there cannot keep it going. */
static EtlPass
tend(const Visit *visit, bool retry)
{
	bool may_merge = true;
	EtlPass pass;

	do
	{
		CHECK_FOR_INTERRUPTS();
		pass = (EtlPass){visit->feed->name, retry, may_merge};
		transact(visit, etl_tend_streams, &pass);
		retry = false;
		if (pass.new_barrier != 0)
		{
			may_merge = false;
			transact(visit, run_at_source,
					 psprintf("SELECT etlantic.publication_barrier('%s', " INT64_FORMAT ")",
							  visit->feed->publication, pass.new_barrier));
		}
		if (pass.awaits_barrier)
		{
			WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, BARRIER_POLL_MS,
					  PG_WAIT_EXTENSION);
		}
	} while (pass.changed || pass.new_barrier != 0 || pass.awaits_barrier);
	return pass;
}

static void
release_backfill_lock(Visit *visit)
{
	if (visit->has_backfill_lock)
		etl_session_unlock(ETL_LOCK_BACKFILL, etl_backfill_lock_key(visit->feed));
	visit->has_backfill_lock = false;
}

static void
sync_feed(Visit *visit)
{
	EtlFeedWork *work = visit->work;
	EtlPass pass;

	transact(visit, connect_to_source, visit);
	if (work->thorough)
		transact(visit, run_at_source,
				 psprintf("SELECT etlantic.publication_survey('%s')", visit->feed->publication));
	pass = tend(visit, work->thorough);
	visit->has_backfill_lock =
		pass.wanted != NIL &&
		etl_try_session_lock(ETL_LOCK_BACKFILL, etl_backfill_lock_key(visit->feed));
	work->wants_backfill |= visit->has_backfill_lock && !work->may_backfill;
	if (visit->has_backfill_lock && work->may_backfill)
	{
		etl_backfill(visit->feed, pass.wanted, work->transact);
		transact(visit, connect_to_source, visit);
		release_backfill_lock(visit);
		pass = tend(visit, false);
	}
	work->is_unsettled |= !pass.is_settled;
}

static void
store_error(void *argument)
{
	const Visit *visit = argument;
	EtlFeed *feed;

	etl_feed_lock(visit->feed->publication);
	if ((feed = etl_feed_find(visit->feed->name)) == NULL)
		return;
	feed->error = visit->error;
	etl_feed_store(feed);
}

/* No transaction is failing here: what is raised has been caught and undone before. */
static void
visit_feed(Visit *visit)
{
	MemoryContext memory = CurrentMemoryContext;

	PG_TRY();
	{
		sync_feed(visit);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(memory);
		release_backfill_lock(visit);
		etl_remote_close();
		if (geterrcode() == ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		error = CopyErrorData();
		FlushErrorState();
		visit->error = pnstrdup(error->message, strcspn(error->message, "\n"));
		visit->work->is_unsettled = true;
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("could not sync subscription \"%s\"", visit->feed->name),
				errdetail("%s", error->message));
	}
	PG_END_TRY();
	release_backfill_lock(visit);
	etl_remote_close();
	if (!etl_same_text(visit->error, visit->feed->error))
		transact(visit, store_error, visit);
}

void
etl_sync_feeds(const List *feeds, EtlFeedWork *work)
{
	ListCell *cell;

	foreach(cell, feeds)
		visit_feed(&(Visit){lfirst(cell), work});
}
