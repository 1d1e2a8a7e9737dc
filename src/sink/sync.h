/* Doing the outstanding work of all of a database's sinks, in a backend or a background worker. */
#ifndef ETL_SINK_SYNC_H
#define ETL_SINK_SYNC_H

#include "sink/replication.h"

/* How a sync runs, and then what it found. */
typedef struct EtlSync
{
	/*
	 * Commits and starts another transaction, even if it raises an error.  With
	 * NULL all the work stays in the caller's transaction.
	 */
	void (*commit)(void);
	EtlSubscriptionSync subscriptions; /* unless it is thorough, any paused sink is left alone */
	bool has_sinks;					   /* or publications or subscriptions */
} EtlSync;

/* sync.c */
extern void etl_sink_worker_task(const char *name);
extern void etl_sync_sinks(EtlSync *sync);

/* worker.c */
extern int etl_sink_naptime; /* in milliseconds */

extern void etl_sink_worker_init(void);
extern void etl_start_sink_helper(void);
extern bool etl_sink_worker_runs(void);

#endif
