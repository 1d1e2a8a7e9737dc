/* What the main library asks of replication. */
#ifndef ETL_SINK_REPLICATION_H
#define ETL_SINK_REPLICATION_H

#include "server/call.h"

extern void etl_add_replication_status(EtlRows *rows);

#endif
