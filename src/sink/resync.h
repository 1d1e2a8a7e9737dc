/*
 * Rebuilding a sink in a shadow table, while its readers see the old one.
 *
 * The caller of any function that takes a sink holds its lock.
 */
#ifndef ETL_SINK_RESYNC_H
#define ETL_SINK_RESYNC_H

#include "sink/owner.h"
#include "sink/step.h"

#define ETL_LOSS_OF_OWN_ROWS "what was written to the sink here"

extern void etl_drop_table(const char *name);
extern bool etl_shadow_is_in_use(EtlSink *sink);
extern List *etl_shadow_build(EtlSink *sink, const EtlStep *step, const char *earlier);
extern const char *etl_resync_loss(const EtlSink *sink, const EtlStep *step);
extern void etl_resync_begin(EtlSink *sink, const EtlRole *decider);
extern void etl_resync_swap(EtlSink *sink, bool allow_empty);
extern void etl_outside_swap(EtlSink *sink);
extern void etl_remove_sink(EtlSink *sink);

#endif
