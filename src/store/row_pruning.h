/*
 * Retention for the rows that only concern versions of forgotten subjects: impacts, reviews,
 * notifications and audit events.  Checkpoints take their place.  Nothing here checks a right.
 */
#ifndef ETL_STORE_ROW_PRUNING_H
#define ETL_STORE_ROW_PRUNING_H

#include "datatype/timestamp.h"

extern void etl_prune_forgotten_rows(const char *pattern, TimestampTz cutoff,
									 int64 (*last_fed)(const char *table));

#endif
