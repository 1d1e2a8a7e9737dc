/* Adding and removing sinks.  The caller checks rights, and has called etl_prepare_to_write(). */
#ifndef ETL_SINK_MANAGE_H
#define ETL_SINK_MANAGE_H

#include "sink/sink.h"

extern const char *etl_resolve_sink_table(const char *text);
extern void etl_add_sink(const char *subject, const char *name, const EtlSinkOptions *options);
extern void etl_remove_sink_by_name(const char *name);

#endif
