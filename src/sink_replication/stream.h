/*
 * A stream is a slot at the source and a subscription here, both of one name,
 * that carry some of a feed's tables.  Each table is in at most one.  When all
 * is well a feed has a single stream.
 */
#ifndef ETL_REPLICATION_STREAM_H
#define ETL_REPLICATION_STREAM_H

#include "sink_replication/feed.h"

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
	XLogRecPtr applied; /* its position */
	XLogRecPtr confirmed;
	int64 errors; /* of its worker, when that last advanced */
	bool failing;
} EtlStream;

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

/* Its slot may have been idle at the last look only because its worker was starting. */
extern bool etl_stream_is_read(const EtlStream *stream);

/* The end of the last transaction that it has applied. */
extern XLogRecPtr etl_stream_position(const EtlStream *stream);
extern void etl_stream_enable(const EtlStream *stream);

#endif
