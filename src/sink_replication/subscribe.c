/* etl_sink_subscribe() and etl_sink_unsubscribe(). */
#include "postgres.h"

#include "access/xact.h"
#include "server/subtransaction.h"
#include "miscadmin.h"
#include "server/call.h"
#include "replication/walreceiver.h"
#include "sink/owner.h"
#include "sink_replication/announcement.h"
#include "sink_replication/remote.h"
#include "sink/replication.h"
#include "sink_replication/subscribe.h"
#include "sink/resync.h"
#include "sink/sync.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

/* Gives rows of one column. */
static List *
ask_source(const EtlFeed *feed, const char *conninfo, const char *query)
{
	List *volatile rows = NIL;

	PG_TRY();
	{
		etl_remote_open(feed, conninfo);
		rows = etl_remote_query(1, query);
	}
	PG_FINALLY();
	{
		etl_remote_close();
	}
	PG_END_TRY();
	return rows;
}

static void
check_conninfo(void *conninfo)
{
	load_file("libpqwalreceiver", false);
	etl_walrcv_check_conninfo(conninfo);
}

static List *
published_tables(const EtlFeed *feed, const char *conninfo)
{
	List *announcements = NIL;
	ListCell *cell;

	ask_source(feed, conninfo,
			   psprintf("SELECT etlantic.publication_survey('%s')", feed->publication));
	foreach(cell, ask_source(feed, conninfo,
							 psprintf("SELECT content FROM etlantic.published_tables "
									  "WHERE publication = '%s'",
									  feed->publication)))
		announcements =
			lappend(announcements, etl_announcement_parse(linitial((List *) lfirst(cell))));
	return announcements;
}

/* A sink's own "exclude" and "rename" stay, because its table was made for them. */
static void
change_feed(const EtlFeed *feed, const char *conninfo)
{
	EtlSinkOptions options = etl_feed_options(feed, NULL);
	ListCell *cell;

	etl_set_connection(feed->name, conninfo);
	foreach(cell, etl_streams(feed->name))
		etl_set_connection(((EtlStream *) lfirst(cell))->name, conninfo);
	foreach(cell, etl_feed_sinks(feed))
	{
		EtlSink *sink = lfirst(cell);

		etl_sink_lock(sink->name);
		sink = etl_sink_require(sink->name);
		sink->options.auto_apply = options.auto_apply;
		sink->options.auto_resync = options.auto_resync;
		sink->options.lock_timeout = options.lock_timeout;
		etl_sink_store(sink, NULL);
	}
}

static void
subscribe(FunctionCallInfo fcinfo)
{
	EtlFeed feed = {etl_text_arg(fcinfo, 0, "name"), .database = etl_database_identity()};
	const char *conninfo = etl_text_arg(fcinfo, 1, "conninfo");
	const EtlFeed *old;

	etl_require_arg(fcinfo, 2, "options");
	etl_require_superuser("etl_sink_subscribe");
	etl_require_replication_name(feed.name);
	etl_feed_read_options(&feed,
						  DatumGetCString(DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(2))));
	etl_prepare_to_write("etl_sink_subscribe");
	if (etl_try_subtransaction(check_conninfo, unconstify(char *, conninfo)) != NULL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("invalid connection string"),
				errdetail("The cause is not shown, because it could quote a password."));
	etl_feed_lock(feed.publication);
	old = etl_feed_find(feed.name);
	if (old != NULL &&
		(old->database != feed.database || strcmp(old->publication, feed.publication) != 0))
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("subscription \"%s\" was made for another publication or database", feed.name),
			errhint("Call etl_sink_unsubscribe() first."));
	etl_feed_warn_of_unknown_columns(&feed, published_tables(&feed, conninfo));
	if (old != NULL)
		change_feed(&feed, conninfo);
	else
		etl_create_subscription(feed.name, conninfo, &feed, false);
	etl_feed_store(&feed);
	etl_audit("sink_subscribed", NULL, 0, NULL, etl_detail("name", feed.name, NULL));
}

/* Any message would have the log quote the statement, or a calling one, with its password. */
PG_FUNCTION_INFO_V1(etl_sink_subscribe);
Datum
etl_sink_subscribe(PG_FUNCTION_ARGS)
{
	ErrorContextCallback *callers = error_context_stack;

	debug_query_string = NULL;
	error_context_stack = NULL;
	subscribe(fcinfo);
	error_context_stack = callers;
	PG_RETURN_VOID();
}

static void
drop_slots(void *feed)
{
	ask_source(feed, NULL,
			   psprintf("SELECT etlantic.drop_slots('%s', '%s')", ((EtlFeed *) feed)->publication,
						etl_slot_prefix(feed)));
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
	options = etl_feed_options(feed, NULL);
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
		(error = etl_try_subtransaction(drop_slots, feed)) != NULL)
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
