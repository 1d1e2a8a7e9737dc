/* A destination's connection to a source.  There is one at a time. */
#ifndef ETL_REPLICATION_REMOTE_H
#define ETL_REPLICATION_REMOTE_H

#include "sink_replication/feed.h"

/*
 * It lives in the current memory context.  Close it also after an error.  A NULL
 * "conninfo" is the one that the feed has.
 */
extern void etl_remote_open(const EtlFeed *feed, const char *conninfo);
extern void etl_remote_close(void);

/* Rows, each a list of so many texts, any of which can be NULL. */
extern List *etl_remote_query(int columns, const char *query);

/* Gives NULL, or the source's error.  Only a lost connection is raised. */
extern const char *etl_remote_try(const char *query, int columns, List **rows);

/* Runs a COPY TO STDOUT into a local table.  "source_failed" tells whose an error is. */
extern void etl_remote_copy(const char *query, Oid relid, List *columns, bool *source_failed);

#endif
