/* What runs in a destination's apply worker, besides PostgreSQL's own work. */
#ifndef ETL_REPLICATION_APPLY_H
#define ETL_REPLICATION_APPLY_H

#include "lib/stringinfo.h"
#include "nodes/bitmapset.h"
#include "sink/sink.h"

/* tap.c.  Only a preloaded library is in the worker before its first row. */
extern void etl_tap_init(void);
extern bool etl_can_map_columns(void);

/* The subject of the row that is being applied, or NULL. */
extern const char *etl_table_in_hand(void);

/*
 * mapping.c.  Each reads a message from its cursor on.  The first appends a table's
 * columns to "out" as the sink has them, and gives the places of those that it lacks.
 * The second takes those out of a row.
 */
extern Bitmapset *etl_map_columns(StringInfo message, const EtlSink *sink, StringInfo out);
extern void etl_map_row(StringInfo message, const Bitmapset *left_out);

/* refusal.c */
extern void etl_watch_for_refusals(void);

/*
 * stop.c.  Undoes the replicated transaction, has "pause" store why the sink
 * cannot take it, stops the stream just before it, and ends the process.  The
 * current memory context must outlast the transaction.
 */
extern void etl_stop_stream(const char *name, void (*pause)(EtlSink *sink, void *argument),
							void *argument) pg_attribute_noreturn();

#endif
