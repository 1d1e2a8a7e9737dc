/*
 * A destination's subscriptions and their streams, in sink_feeds and sink_streams.
 *
 * A subscription is what etl_sink_subscribe() makes.  A stream is a slot at the source and one
 * of PostgreSQL's subscriptions here, both of one name, that carry some of its tables.  Each
 * table is in at most one stream, and when all is well there is only one.  Whoever writes
 * either table holds etl_lock_streams().  Neither is evidence.
 */
#ifndef ETL_STORE_SINK_STREAMS_H
#define ETL_STORE_SINK_STREAMS_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* The hexadecimal digits that end a stream's name. */
#define ETL_STREAM_NAME_DIGITS 18

/* A row of sink_feeds. */
typedef struct EtlSubscription
{
	const char *name;
	const char *publication;
	const char *options; /* JSON, as they were given */
	int64 database; /* the identity of the one that subscribed: a copy must not touch its slots */
	const char *error; /* of the last look at the source */
	List *left_out;	   /* the published tables whose names other sinks have */
} EtlSubscription;

typedef enum EtlStreamState
{
	ETL_STREAM_COPYING,	 /* a backfill is adding tables; there is no subscription yet */
	ETL_STREAM_STARTING, /* to be enabled */
	ETL_STREAM_FLOWING,
	ETL_STREAM_STOPPED, /* just before a transaction that one of its tables cannot take */
	ETL_STREAM_HELD,	/* the same, once it has no other tables */
	ETL_STREAM_AT_BARRIER,
	ETL_STREAM_RETIRED /* to be dropped */
} EtlStreamState;

/* Where the source's WAL ended at a time of this server's. */
typedef struct EtlMark
{
	XLogRecPtr position;
	TimestampTz time;
} EtlMark;

/* A row of sink_streams.  Sizes are in bytes. */
typedef struct EtlStream
{
	const char *name;
	const char *subscription;
	EtlStreamState state;
	XLogRecPtr start; /* what commits before this, it does not carry */
	int64 barrier;	  /* the one to stop at: the time when it was set, or 0 */

	/* As of the last look at its slot. */
	bool active;
	int64 retained;
	int64 allowance;
	XLogRecPtr applied; /* its position */
	XLogRecPtr confirmed;
	int64 errors; /* of its worker, when that last advanced */
	bool failing;
	TimestampTz synced_at; /* the time of that look, or 0 */
	List *marks;		   /* those that it had not passed, oldest first */
} EtlStream;

extern void etl_lock_streams(const char *publication);
extern bool etl_try_lock_streams(const char *publication);
extern List *etl_subscriptions(void);
extern EtlSubscription *etl_subscription_find(const char *name);
extern void etl_subscription_delete(const EtlSubscription *subscription);
extern void etl_subscription_store(const EtlSubscription *subscription);
extern List *etl_streams(const char *subscription);
extern EtlStream *etl_stream_find(const char *name);
extern void etl_stream_delete(const EtlStream *stream);
extern void etl_stream_store(const EtlStream *stream);
extern bool etl_is_stream_name(const char *name);

#endif
