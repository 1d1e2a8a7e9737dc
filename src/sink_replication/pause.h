/*
 * Pausing sinks, in a stream's apply worker.
 *
 * A transaction that one of the stream's sinks cannot take ends in an ordinary error, so that
 * PostgreSQL undoes it and the worker exits.  The pauses are stored on the way out.  If that
 * fails, the next worker meets the same transaction.
 */
#ifndef ETL_SINK_REPLICATION_PAUSE_H
#define ETL_SINK_REPLICATION_PAUSE_H

#include "sink/sink.h"

/* Stores why a sink cannot take a transaction.  It gets the sink locked, as it was before that. */
typedef void (*EtlStorePause)(EtlSink *sink, void *argument);

extern void etl_pause_sink(const char *name, EtlStorePause store, void *argument);
extern bool etl_sink_is_pausing(const char *name);
extern void etl_pause_on_row_errors(const char *(*sink_of_row)(void) );

#endif
