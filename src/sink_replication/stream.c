/* Streams: their rows, and the subscriptions that read them. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_subscription_rel.h"
#include "nodes/value.h"
#include "replication/origin.h"
#include "replication/worker_internal.h"
#include "sink/owner.h"
#include "sink_replication/announcement.h"
#include "sink_replication/stream.h"
#include "storage/lwlock.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/pg_lsn.h"

#define STREAM_ID_BYTES 5

static const char *const state_words[] = {"copying", "starting",   "flowing", "stopped",
										  "held",	 "at_barrier", "retired"};
static const EtlVocabulary states = ETL_VOCABULARY("stream state", state_words);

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
						  etl_number_of(record, "allowance"),
						  etl_number_of(record, "applied"),
						  etl_number_of(record, "confirmed"),
						  etl_number_of(record, "errors"),
						  etl_bool_of(record, "failing")};
	return stream;
}

List *
etl_streams(const char *feed)
{
	List *streams = NIL;
	ListCell *cell;

	foreach(cell, etl_read_all("sink_streams", read_stream))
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
	etl_delete_named("sink_streams", stream->name);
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
	etl_set_number(record, "applied", (int64) stream->applied);
	etl_set_number(record, "confirmed", (int64) stream->confirmed);
	etl_set_number(record, "errors", stream->errors);
	etl_set_bool(record, "failing", stream->failing);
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

bool
etl_stream_is_read(const EtlStream *stream)
{
	Oid subscription = get_subscription_oid(stream->name, true);
	bool has_worker;

	LWLockAcquire(LogicalRepWorkerLock, LW_SHARED);
	has_worker = logicalrep_worker_find(subscription, InvalidOid, true) != NULL;
	LWLockRelease(LogicalRepWorkerLock);
	return stream->active || has_worker;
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
