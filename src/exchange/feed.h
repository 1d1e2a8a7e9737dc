/* The feed: the one table of ours that logical replication carries. */
#ifndef ETL_FEED_H
#define ETL_FEED_H

#include "datatype/timestamp.h"

/* Must come before etl_commit_init(): the callback that is registered first runs last. */
extern void etl_feed_init(void);

/* The highest id of a version that has been fed; PG_INT64_MAX if there is no feed. */
extern int64 etl_feed_last_version(void);

/* Deletes the bundles that were written before a time, but for the last one. */
extern void etl_feed_trim(TimestampTz before);

#endif
