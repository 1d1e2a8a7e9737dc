/*
 * The feed's table, which is the one table of evidence that logical replication carries.  It
 * has one origin's encrypted bundles, in the order of their sequence numbers.
 */
#ifndef ETL_STORE_FEED_H
#define ETL_STORE_FEED_H

#include "datatype/timestamp.h"
#include "model/bytes.h"

extern bool etl_feed_is_on(void);
extern void etl_feed_publish(void);
extern void etl_feed_unpublish(void);
extern const char *etl_feed_position(const char *origin);
extern void etl_feed_append(const char *origin, const char *position, EtlBytes bundle);
extern void etl_feed_trim(TimestampTz before);

#endif
