/* etl_sink_subscribe(), etl_sink_unsubscribe(), and the sync of feeds. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/isolate.h"
#include "miscadmin.h"
#include "model/call.h"
#include "pgstat.h"
#include "sink/owner.h"
#include "sink/replication/announcement.h"
#include "sink/replication/remote.h"
#include "sink/replication/subscribe.h"
#include "sink/resync.h"
#include "sink/sync.h"
#include "storage/latch.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#define BARRIER_POLL_MS 50

typedef struct Visit
{
	const EtlFeed *feed;
	EtlFeedWork *work;
	const char *conninfo;
	const char *error;
	bool has_backfill_lock;
} Visit;

static void
connect_to_source(void *argument)
{
	Visit *visit = argument;

	if (visit->feed->database != etl_database_identity())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this database is a copy of the one that subscribed"));
	etl_remote_close();
	etl_remote_open(visit->conninfo != NULL ? visit->conninfo
											: etl_feed_anchor(visit->feed)->conninfo);
	if (etl_remote_query(1, psprintf("SELECT 1 FROM etlantic.sink_publications WHERE name = '%s'",
									 visit->feed->publication)) == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the source publishes nothing as \"%s\"", visit->feed->publication),
				errhint("Call etl_sink_publish() there."));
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

static void
ask_source(Visit *visit, const char *query)
{
	PG_TRY();
	{
		connect_to_source(visit);
		etl_remote_query(1, query);
	}
	PG_FINALLY();
	{
		etl_remote_close();
	}
	PG_END_TRY();
}

static void
read_options(EtlFeed *feed, Datum jsonb)
{
	static const char *const keys[] = {"publication", "auto_apply", "auto_resync", "lock_timeout",
									   NULL};
	EtlJson options =
		etl_json_parse_jsonb(jsonb, "subscription options", ERRCODE_INVALID_PARAMETER_VALUE);
	const char *publication;

	if (etl_json_member(&options, "exclude").value != NULL ||
		etl_json_member(&options, "rename").value != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("replication cannot exclude or rename columns"),
				errhint("Follow the replicated table with a sink that your own job loads."));
	etl_json_allow_keys(&options, keys);
	publication = etl_json_get_string(&options, "publication");
	feed->publication = publication != NULL ? publication : feed->name;
	etl_require_replication_name(feed->publication);
	feed->options = DatumGetCString(DirectFunctionCall1(
		jsonb_out, DirectFunctionCall2(jsonb_delete, jsonb, CStringGetTextDatum("publication"))));
	etl_sink_options_parse(feed->options);
}

PG_FUNCTION_INFO_V1(etl_sink_subscribe);
Datum
etl_sink_subscribe(PG_FUNCTION_ARGS)
{
	EtlFeed feed = {.database = etl_database_identity()};
	const char *conninfo;

	/* Or any error would write the statement, with its password, to the log. */
	debug_query_string = NULL;
	feed.name = etl_text_arg(fcinfo, 0, "name");
	conninfo = etl_text_arg(fcinfo, 1, "conninfo");
	etl_require_arg(fcinfo, 2, "options");
	etl_require_superuser("etl_sink_subscribe");
	etl_require_replication_name(feed.name);
	read_options(&feed, PG_GETARG_DATUM(2));
	etl_prepare_to_write("etl_sink_subscribe");
	etl_feed_lock(feed.publication);
	etl_create_subscription(feed.name, conninfo, &feed, false);
	ask_source(&(Visit){&feed, NULL, conninfo},
			   psprintf("SELECT etlantic.publication_survey('%s')", feed.publication));
	etl_feed_store(&feed);
	etl_audit("sink_subscribed", NULL, 0, NULL, etl_detail("name", feed.name, NULL));
	PG_RETURN_VOID();
}

static void
drop_slots(void *feed)
{
	ask_source(&(Visit){feed}, psprintf("SELECT etlantic.drop_slots('%s', '%s')",
										((EtlFeed *) feed)->publication, etl_slot_prefix(feed)));
}

PG_FUNCTION_INFO_V1(etl_sink_unsubscribe);
Datum
etl_sink_unsubscribe(PG_FUNCTION_ARGS)
{
	const char *name = etl_text_arg(fcinfo, 0, "name");
	EtlFeed *feed = etl_feed_find(name);
	EtlImpersonation impersonation;
	const ErrorData *error;
	EtlSinkOptions options;
	ListCell *cell;

	etl_require_superuser("etl_sink_unsubscribe");
	if (feed == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("there is no subscription \"%s\" of etlantic's", name));

	/* A rollback would bring the streams back without their positions. */
	PreventInTransactionBlock(true, "etl_sink_unsubscribe()");
	etl_prepare_to_write("etl_sink_unsubscribe");
	etl_feed_lock(feed->publication);
	if (!etl_try_lock(ETL_LOCK_BACKFILL, etl_backfill_lock_key(feed)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("a backfill of \"%s\" is running", name),
				errhint("Wait for it, or cancel its process."));
	options = etl_sink_options_parse(feed->options);
	impersonation = etl_become(GetUserId(), &options);
	foreach(cell, etl_feed_sinks(feed))
	{
		etl_sink_lock(((EtlSink *) lfirst(cell))->name);
		etl_sink_retire(etl_sink_require(((EtlSink *) lfirst(cell))->name));
	}
	foreach(cell, etl_streams(name))
	{
		etl_drop_subscription(((EtlStream *) lfirst(cell))->name);
		etl_stream_delete(lfirst(cell));
	}
	if (feed->database == etl_database_identity() &&
		(error = etl_isolate(drop_slots, feed)) != NULL)
		ereport(WARNING, errcode(error->sqlerrcode), errmsg("could not drop the source's slots"),
				errdetail("%s", error->message),
				errhint("Drop those that start with %s there.", etl_slot_prefix(feed)));
	etl_drop_subscription(name);
	etl_unbecome(impersonation);
	etl_feed_delete(feed);
	etl_audit("sink_unsubscribed", NULL, 0, NULL, etl_detail("name", name, NULL));
	PG_RETURN_VOID();
}

void
etl_add_replication_status(EtlRows *rows)
{
	ListCell *cell;

	foreach(cell, etl_query_texts("SELECT pg_catalog.to_json(s) "
								  "FROM etlantic.replication_status($1::boolean) s",
								  etl_append_text(NIL, etl_sink_worker_runs() ? "t" : "f")))
	{
		EtlJson row = etl_json_parse_text(lfirst(cell), "status", ERRCODE_INTERNAL_ERROR);

		etl_rows_add_text(rows, etl_json_need_string(&row, "item"));
		etl_rows_add_bool(rows, etl_json_get_bool(&row, "ok", false));
		etl_rows_add_text(rows, etl_json_need_string(&row, "detail"));
		etl_rows_emit(rows);
	}
}
