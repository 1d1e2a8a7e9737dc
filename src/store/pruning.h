/*
 * Retention: replacing old versions with checkpoints, so that chains and seals still verify.
 * Nothing here checks a right.
 */
#ifndef ETL_STORE_PRUNING_H
#define ETL_STORE_PRUNING_H

#include "datatype/timestamp.h"
#include "server/call.h"

extern int64 etl_prune_versions(EtlRows *rows, const char *pattern, TimestampTz cutoff,
								int64 last_fed, bool dry_run);

#endif
