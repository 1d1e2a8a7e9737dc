/* A destination's work on one feed.  Each function needs the connection to its source. */
#ifndef ETL_REPLICATION_TEND_H
#define ETL_REPLICATION_TEND_H

#include "sink_replication/stream.h"

/* One transaction's worth of work on the streams. */
typedef struct EtlPass
{
	const char *feed_name;
	bool retry; /* failed DDL is tried again */
	bool may_merge;

	bool changed;	   /* so there may be more to do */
	int64 new_barrier; /* to announce, once this has committed */
	bool awaits_barrier;
	bool is_settled; /* the feed has one stream at most, and that flows */
	List *wanted;	 /* the names of sinks that can be backfilled now */
} EtlPass;

/* For etl_try_subtransaction(), with an EtlPass. */
extern void etl_tend_streams(void *argument);

/* Runs work in a transaction of its own, and gives its error if it or the commit fails. */
typedef const ErrorData *(*EtlTransact)(void (*work)(void *argument), void *argument);

/* Copies the sinks' rows as of a new stream's start.  The caller has the backfill lock. */
extern void etl_backfill(const EtlFeed *feed, const List *names, EtlTransact transact);

extern uint32 etl_backfill_lock_key(const EtlFeed *feed);

#endif
