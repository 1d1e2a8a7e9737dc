/* Whether a sink can be loaded now. */
#ifndef ETL_SINK_STANDING_H
#define ETL_SINK_STANDING_H

#include "sink/sink.h"

/*
 * For etl_schema_gate().  If the name is a sink or a sink's shadow table, it
 * applies the safe changes that are outstanding, and raises while it is paused.
 * Gives whether it is one, which also means that the current role may ask.
 */
extern bool etl_sink_gate(const char *name);

/* Whether the current role may read the sink's state, or insert into its table. */
extern bool etl_sink_may_load(const EtlSink *sink);

#endif
