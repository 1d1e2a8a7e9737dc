/* Rebuilding a sink in a shadow table, while its readers see the old one. */
#ifndef ETL_SINK_RESYNC_H
#define ETL_SINK_RESYNC_H

#include "sink/owner.h"
#include "sink/step.h"

/*
 * Makes an empty shadow table in the subject's latest shape, in place of any
 * earlier one, and stores the sink.  The caller has the sink's lock.
 */
extern void etl_resync_begin(EtlSink *sink);

/* Whether the sink has a shadow table with rows.  If it is empty, it stays so until commit. */
extern bool etl_shadow_is_in_use(EtlSink *sink);

/* Puts the shadow table in the sink's place, drops the old table, and stores the sink. */
extern void etl_resync_swap(EtlSink *sink, bool allow_empty);

/* The table alone, after dropping the "earlier" one unless that is NULL.  Gives the DDL. */
extern List *etl_shadow_build(EtlSink *sink, const EtlStep *step, const char *earlier);

/* Removes the sink, and drops its shadow table. */
extern void etl_sink_retire(EtlSink *sink);

/* As the current role. */
extern void etl_drop_table(const char *name);

#endif
