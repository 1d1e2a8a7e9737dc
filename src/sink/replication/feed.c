/* The rows of feeds and streams, and the subscriptions behind them. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_subscription_rel.h"
#include "commands/subscriptioncmds.h"
#include "common/hashfn.h"
#include "inspect/catalog/catalog.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "replication/origin.h"
#include "sink/naming.h"
#include "sink/owner.h"
#include "sink/replication/announcement.h"
#include "sink/replication/feed.h"
#include "store/installation.h"
#include "store/locks.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/pg_lsn.h"
#include "utils/snapmgr.h"

#define STREAM_ID_BYTES 5

static const char *const state_words[] = {"copying", "starting",   "flowing", "stopped",
										  "held",	 "at_barrier", "retired"};
static const EtlVocabulary states = ETL_VOCABULARY("stream state", state_words);

void
etl_feed_lock(const char *publication)
{
	etl_lock(ETL_LOCK_STREAMS,
			 hash_bytes((const unsigned char *) publication, (int) strlen(publication)));
}

/* One snapshot, so that a row that is being replaced is seen once. */
static List *
read_all(const char *table, void *(*read)(EtlRecord *record))
{
	EtlCursor *cursor = etl_cursor(table);
	List *items = NIL;
	EtlRecord *record;
	Snapshot snapshot;

	CommandCounterIncrement();
	cursor->snapshot = snapshot = RegisterSnapshot(GetLatestSnapshot());
	while ((record = etl_cursor_next(cursor)) != NULL)
		items = lappend(items, read(record));
	UnregisterSnapshot(snapshot);
	return items;
}

/* What follows acts on the source, and so must not outlast a commit that a crash undoes. */
static void
delete_named(const char *table, const char *name)
{
	EtlCursor *cursor = etl_cursor(table);
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		if (strcmp(etl_text_of(record, "name"), name) == 0)
			etl_cursor_delete(cursor);
	}
	ForceSyncCommit();
}

static void *
read_feed(EtlRecord *record)
{
	EtlFeed *feed = palloc(sizeof(EtlFeed));

	*feed = (EtlFeed){etl_text_of(record, "name"), etl_text_of(record, "publication"),
					  etl_jsonb_of(record, "options"), etl_number_of(record, "database"),
					  etl_text_of(record, "error")};
	return feed;
}

List *
etl_feeds(void)
{
	return read_all("sink_feeds", read_feed);
}

EtlFeed *
etl_feed_find(const char *name)
{
	ListCell *cell;

	foreach(cell, etl_feeds())
	{
		if (strcmp(((EtlFeed *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

void
etl_feed_delete(const EtlFeed *feed)
{
	delete_named("sink_feeds", feed->name);
}

void
etl_feed_store(const EtlFeed *feed)
{
	EtlRecord *record;

	etl_feed_delete(feed);
	record = etl_record_create("sink_feeds");
	etl_set_text(record, "name", feed->name);
	etl_set_text(record, "publication", feed->publication);
	etl_set_jsonb(record, "options", feed->options);
	etl_set_number(record, "database", feed->database);
	etl_set_text(record, "error", feed->error);
	etl_record_insert(record);
}

List *
etl_feed_sinks(const EtlFeed *feed)
{
	List *sinks = NIL;
	ListCell *cell;

	foreach(cell, etl_sink_names())
	{
		EtlSink *sink = etl_sink_find(lfirst(cell));

		if (sink != NULL && etl_same_text(sink->replica.feed, feed->name))
			sinks = lappend(sinks, sink);
	}
	return sinks;
}

Subscription *
etl_feed_anchor(const EtlFeed *feed)
{
	return GetSubscription(get_subscription_oid(feed->name, false), false);
}

static DefElem *
option(const char *name, const char *value)
{
	return makeDefElem(pstrdup(name), (Node *) makeString(pstrdup(value)), -1);
}

/*
 * Not through SQL, whose text an error would write to the log.  A transaction
 * that is streamed or applied in parallel could not be stopped as a whole.
 */
void
etl_create_subscription(const char *name, const char *conninfo, const EtlFeed *feed, bool has_slot)
{
	CreateSubscriptionStmt *statement = makeNode(CreateSubscriptionStmt);
	int level = NewGUCNestLevel();

	statement->subname = pstrdup(name);
	statement->conninfo = pstrdup(conninfo);
	statement->publication =
		list_make1(makeString(pstrdup(etl_control_publication(feed->publication))));
	statement->options = list_make3(option("connect", "false"), option("streaming", "off"),
									option("slot_name", has_slot ? name : "none"));

	/* It warns that the subscription is not connected. */
	set_config_option("client_min_messages", "error", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);
	set_config_option("log_min_messages", "error", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
					  0, false);
	CreateSubscription(make_parsestate(NULL), statement, false);
	AtEOXact_GUC(false, level);
	CommandCounterIncrement();
}

void
etl_drop_subscription(const char *name)
{
	const char *quoted = quote_identifier(name);

	if (OidIsValid(get_subscription_oid(name, true)))
		etl_execute(list_make3(psprintf("ALTER SUBSCRIPTION %s DISABLE", quoted),
							   psprintf("ALTER SUBSCRIPTION %s SET (slot_name = NONE)", quoted),
							   psprintf("DROP SUBSCRIPTION %s", quoted)));
}

const char *
etl_slot_prefix(const EtlFeed *feed)
{
	uint32 id = hash_combine((uint32) feed->database, hash_bytes((const unsigned char *) feed->name,
																 (int) strlen(feed->name)));

	return psprintf("etl_%s_%08x", feed->publication, id);
}

EtlStream *
etl_stream_create(const EtlFeed *feed, EtlStreamState state)
{
	EtlStream *stream = palloc(sizeof(EtlStream));
	char id[STREAM_ID_BYTES];

	if (!pg_strong_random(id, sizeof(id)))
		elog(ERROR, "could not generate a stream's name");
	*stream = (EtlStream){psprintf("%s%s", etl_slot_prefix(feed), etl_hex(id, sizeof(id))),
						  feed->name, state};
	return stream;
}

static void *
read_stream(EtlRecord *record)
{
	EtlStream *stream = palloc(sizeof(EtlStream));

	*stream = (EtlStream){etl_text_of(record, "name"),
						  etl_text_of(record, "feed"),
						  (EtlStreamState) etl_word_of(record, "state", &states, 0),
						  etl_number_of(record, "start"),
						  etl_number_of(record, "barrier"),
						  etl_bool_of(record, "active"),
						  etl_number_of(record, "retained"),
						  etl_number_of(record, "allowance")};
	return stream;
}

List *
etl_streams(const char *feed)
{
	List *streams = NIL;
	ListCell *cell;

	foreach(cell, read_all("sink_streams", read_stream))
	{
		if (feed == NULL || strcmp(((EtlStream *) lfirst(cell))->feed, feed) == 0)
			streams = lappend(streams, lfirst(cell));
	}
	return streams;
}

EtlStream *
etl_stream_find(const char *name)
{
	ListCell *cell;

	foreach(cell, etl_streams(NULL))
	{
		if (etl_same_text(((EtlStream *) lfirst(cell))->name, name))
			return lfirst(cell);
	}
	return NULL;
}

void
etl_stream_delete(const EtlStream *stream)
{
	delete_named("sink_streams", stream->name);
}

void
etl_stream_store(const EtlStream *stream)
{
	EtlRecord *record;

	etl_stream_delete(stream);
	record = etl_record_create("sink_streams");
	etl_set_text(record, "name", stream->name);
	etl_set_text(record, "feed", stream->feed);
	etl_set_text(record, "state", state_words[stream->state]);
	etl_set_number(record, "start", (int64) stream->start);
	etl_set_number(record, "barrier", stream->barrier);
	etl_set_bool(record, "active", stream->active);
	etl_set_number(record, "retained", stream->retained);
	etl_set_number(record, "allowance", stream->allowance);
	etl_record_insert(record);
}

/* In the order of the sinks' names. */
static const char *
publication_list(const EtlFeed *feed, const List *sinks)
{
	List *names = etl_append_text(NIL, etl_control_publication(feed->publication));
	ListCell *cell;

	foreach(cell, sinks)
		names = etl_append_text(
			names, etl_table_publication(feed->publication, ((EtlSink *) lfirst(cell))->name));
	return etl_join(names, ", ");
}

bool
etl_stream_lists(const EtlFeed *feed, const EtlStream *stream, const List *sinks)
{
	Oid oid = get_subscription_oid(stream->name, true);
	List *names = NIL;
	ListCell *cell;

	foreach(cell, OidIsValid(oid) ? GetSubscription(oid, false)->publications : NIL)
		names = lappend(names, strVal(lfirst(cell)));
	return strcmp(etl_join(names, ", "), publication_list(feed, sinks)) == 0;
}

/* A refresh would do the same, but needs a transaction of its own. */
void
etl_stream_configure(const EtlFeed *feed, const EtlStream *stream, const List *sinks)
{
	ListCell *cell;
	Oid oid;

	if (!OidIsValid(get_subscription_oid(stream->name, true)))
		etl_create_subscription(stream->name, etl_feed_anchor(feed)->conninfo, feed, true);
	etl_execute(list_make1(psprintf("ALTER SUBSCRIPTION %s SET PUBLICATION %s WITH (refresh = off)",
									stream->name, publication_list(feed, sinks))));
	oid = get_subscription_oid(stream->name, false);
	RemoveSubscriptionRel(oid, InvalidOid);
	CommandCounterIncrement();
	etl_subscribe_relation(oid, etl_store_relation("announcements"));
	foreach(cell, sinks)
		etl_subscribe_relation(oid, etl_relation_by_subject(((EtlSink *) lfirst(cell))->name));
	CommandCounterIncrement();
}

bool
etl_stream_feeds(const EtlStream *stream, const EtlSink *sink)
{
	XLogRecPtr lsn;

	return GetSubscriptionRelState(get_subscription_oid(stream->name, true),
								   etl_relation_by_subject(sink->name), &lsn) == SUBREL_STATE_READY;
}

static char *
origin_of(const EtlStream *stream)
{
	return psprintf("pg_%u", get_subscription_oid(stream->name, false));
}

static XLogRecPtr
origin_progress(const EtlStream *stream)
{
	return replorigin_get_progress(replorigin_by_name(origin_of(stream), false), true);
}

XLogRecPtr
etl_stream_position(const EtlStream *stream)
{
	XLogRecPtr progress = origin_progress(stream);

	return Max(progress, stream->start);
}

/* No rollback undoes the advance, so the subscription must have committed before this. */
void
etl_stream_enable(const EtlStream *stream)
{
	if (origin_progress(stream) < stream->start)
		DirectFunctionCall2(pg_replication_origin_advance, CStringGetTextDatum(origin_of(stream)),
							LSNGetDatum(stream->start));
	etl_execute(list_make1(psprintf("ALTER SUBSCRIPTION %s ENABLE", stream->name)));
}
