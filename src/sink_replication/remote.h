/*
 * A destination's connection to a source.  A process has one at a time, and closes it after an
 * error too.
 */
#ifndef ETL_SINK_REPLICATION_REMOTE_H
#define ETL_SINK_REPLICATION_REMOTE_H

#include "sink_replication/subscription.h"

extern void etl_remote_open(const EtlSubscription *subscription, const char *conninfo);
extern void etl_remote_close(void);
extern const char *etl_remote_try(const char *query, int columns, List **rows);
extern List *etl_remote_query(int columns, const char *query);
extern void etl_remote_copy(const char *query, Oid relid, List *columns, bool *source_failed);

#endif
