/*
 * Feeds and their streams, at a destination.
 *
 * A feed is what etl_sink_subscribe() makes.  A stream is a slot at the source
 * and a subscription here, both of one name, that carry some of its tables.
 * Each table is in at most one.  When all is well a feed has a single stream.
 */
#ifndef ETL_REPLICATION_FEED_H
#define ETL_REPLICATION_FEED_H

#include "catalog/pg_subscription.h"
#include "sink/sink.h"

typedef struct EtlFeed
{
	const char *name;
	const char *publication;
	const char *options; /* JSON, for its sinks */
	int64 database;		 /* a restored copy must not touch the original's slots */
	const char *error;	 /* of the last look at the source */
} EtlFeed;

typedef enum EtlStreamState
{
	ETL_STREAM_COPYING,	 /* a backfill is adding tables; there is no subscription yet */
	ETL_STREAM_STARTING, /* to be enabled */
	ETL_STREAM_FLOWING,
	ETL_STREAM_STOPPED, /* just before a transaction that one of its tables cannot take */
	ETL_STREAM_HELD,	/* the same, once that table is its only one */
	ETL_STREAM_AT_BARRIER,
	ETL_STREAM_RETIRED /* to be dropped */
} EtlStreamState;

typedef struct EtlStream
{
	const char *name;
	const char *feed;
	EtlStreamState state;
	XLogRecPtr start; /* what commits before this, it does not carry */
	int64 barrier;	  /* the one to stop at: the time when it was set, or 0 */

	/* As of the last look at its slot. */
	bool active;
	int64 retained;
	int64 allowance;
} EtlStream;

/* Orders all changes to a publication's feeds and streams.  It comes before a sink's lock. */
extern void etl_feed_lock(const char *publication);

extern List *etl_feeds(void);
extern EtlFeed *etl_feed_find(const char *name);
extern void etl_feed_store(const EtlFeed *feed);
extern void etl_feed_delete(const EtlFeed *feed);
extern List *etl_feed_sinks(const EtlFeed *feed);

/* The subscription that never runs, and keeps the connection string where only superusers see it.
 */
extern Subscription *etl_feed_anchor(const EtlFeed *feed);
extern void etl_create_subscription(const char *name, const char *conninfo, const EtlFeed *feed,
									bool has_slot);
extern void etl_drop_subscription(const char *name);

/* Of this destination's slots. */
extern const char *etl_slot_prefix(const EtlFeed *feed);

extern EtlStream *etl_stream_create(const EtlFeed *feed, EtlStreamState state);
extern List *etl_streams(const char *feed);
extern EtlStream *etl_stream_find(const char *name);
extern void etl_stream_store(const EtlStream *stream);
extern void etl_stream_delete(const EtlStream *stream);

/* Makes its subscription carry exactly these sinks.  It is created, disabled, if it is missing. */
extern void etl_stream_configure(const EtlFeed *feed, const EtlStream *stream, const List *sinks);
extern bool etl_stream_lists(const EtlFeed *feed, const EtlStream *stream, const List *sinks);

/* Whether the subscription would apply the sink's rows, and not skip them. */
extern bool etl_stream_feeds(const EtlStream *stream, const EtlSink *sink);

/* The end of the last transaction that it has applied. */
extern XLogRecPtr etl_stream_position(const EtlStream *stream);
extern void etl_stream_enable(const EtlStream *stream);

#endif
