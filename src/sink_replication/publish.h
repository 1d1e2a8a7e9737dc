/*
 * Setting up and removing a publication at a source, and what its destinations ask of it.  The
 * caller checks rights.
 */
#ifndef ETL_SINK_REPLICATION_PUBLISH_H
#define ETL_SINK_REPLICATION_PUBLISH_H

#include "store/published.h"

extern void etl_publish(const EtlPublication *publication, int64 max_wal);
extern void etl_unpublish(const char *name);
extern void etl_announce_missed_changes(const EtlPublication *publication);
extern void etl_record_receipt(const char *slot, int64 applied);

#endif
