/*
 * Bringing one subscription's sinks and streams in line with its source.
 *
 * Each function needs the connection to the source to be open.
 */
#ifndef ETL_SINK_REPLICATION_RECONCILE_H
#define ETL_SINK_REPLICATION_RECONCILE_H

#include "sink_replication/stream.h"

/* One transaction's work on a subscription's streams: what it may do, and then what it found. */
typedef struct EtlReconcileRound
{
	const char *subscription_name;
	bool retry; /* failed DDL is tried again */
	bool may_merge;

	bool changed;	   /* so there may be more to do */
	int64 new_barrier; /* to announce, once this has committed */
	bool awaits_barrier;
	bool is_single_stream; /* the subscription has one stream at most, and that flows */
	List *to_backfill;	   /* the names of sinks that can be backfilled now */
} EtlReconcileRound;

/* reconcile.c */
extern void etl_reconcile_streams(void *argument);

/* backfill.c */
extern uint32 etl_backfill_lock_key(const EtlSubscription *subscription);
extern void etl_backfill(const EtlSubscription *subscription, const List *names,
						 EtlTransact transact);

#endif
