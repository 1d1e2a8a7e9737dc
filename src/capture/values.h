/*
 * Whether dropping a column or a sequence loses a value.  The answer takes bounded work, and runs
 * no user's code.  The caller holds the lock that the drop needs, and asks before the drop.
 */
#ifndef ETL_CAPTURE_VALUES_H
#define ETL_CAPTURE_VALUES_H

#include "access/attnum.h"

/* How many pages may be read to find out whether columns hold values. */
#define ETL_MAX_SEARCHED_PAGES ((int64) 32 * 1024 * 1024 / BLCKSZ)

extern bool etl_column_may_hold_values(Oid relid, AttrNumber column, int64 *pages_left);
extern bool etl_sequence_was_used(Oid relid);
extern bool etl_sequence_will_give(Oid relid, int64 value);

#endif
