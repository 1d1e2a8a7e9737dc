/* The outstanding work of all of a database's sinks. */
#ifndef ETL_SINK_SYNC_H
#define ETL_SINK_SYNC_H

#include "sink_replication/subscribe.h"

typedef struct EtlSync
{
	/*
	 * Commits and starts another transaction, even if it raises an error.  With
	 * NULL all the work stays in the caller's transaction.
	 */
	void (*commit)(void);
	EtlFeedWork feeds; /* unless it is thorough, any paused sink is left alone */
	bool has_sinks;
} EtlSync;

/* Call it in a transaction, with no snapshot of your own active. */
extern void etl_sync_sinks(EtlSync *sync);

/* For the gate's errand: settles the sink's next version, if that needs no person. */
extern void etl_sink_worker_task(const char *name);

/* Whether the background worker syncs all sinks regularly. */
extern bool etl_sink_worker_runs(void);

/*
 * Has a worker of its own sync this database now, if one is free.  Where nothing
 * syncs regularly, it stays for as long as a hold does.
 */
extern void etl_start_sink_helper(void);

/* Registers the background worker, if the library is being preloaded. */
extern void etl_sink_worker_init(void);

#endif
