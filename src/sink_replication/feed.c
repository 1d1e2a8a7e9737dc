/* Feeds: their rows, and the subscriptions that keep their connection strings. */
#include "postgres.h"

#include "access/xact.h"
#include "commands/subscriptioncmds.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "sink/owner.h"
#include "sink_replication/announcement.h"
#include "sink_replication/feed.h"
#include "store/locks.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

void
etl_feed_lock(const char *publication)
{
	etl_lock(ETL_LOCK_STREAMS,
			 hash_bytes((const unsigned char *) publication, (int) strlen(publication)));
}

/* One snapshot, so that a row that is being replaced is seen once. */
List *
etl_read_all(const char *table, void *(*read)(EtlRecord *record))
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
void
etl_delete_named(const char *table, const char *name)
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
	return etl_read_all("sink_feeds", read_feed);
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
	etl_delete_named("sink_feeds", feed->name);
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
etl_set_connection(const char *subscription, const char *conninfo)
{
	AlterSubscriptionStmt *statement = makeNode(AlterSubscriptionStmt);

	if (!OidIsValid(get_subscription_oid(subscription, true)))
		return;
	statement->kind = ALTER_SUBSCRIPTION_CONNECTION;
	statement->subname = pstrdup(subscription);
	statement->conninfo = pstrdup(conninfo);
	AlterSubscription(make_parsestate(NULL), statement, false);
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
