/* The outstanding work of all of a database's sinks. */
#ifndef ETL_SINK_SYNC_H
#define ETL_SINK_SYNC_H

/*
 * Call it in a transaction, with no snapshot of your own active.  "commit"
 * commits that and starts another, even if it raises an error; with NULL all
 * the work stays in the caller's transaction.  Without "retry", a paused sink is
 * left alone.  Gives whether there are any sinks.
 */
extern bool etl_sync_sinks(void (*commit)(void), bool retry);

/* Registers the background worker, if the library is being preloaded. */
extern void etl_sink_worker_init(void);

#endif
