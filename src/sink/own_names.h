/* The names that sinks make up for their enums and keys give way to the names of tables. */
#ifndef ETL_SINK_OWN_NAMES_H
#define ETL_SINK_OWN_NAMES_H

#include "store/sinks.h"

extern void etl_free_sink_name(const EtlSink *sink, Oid role);

#endif
