/*
 * Bounding the WAL that a source keeps for its destinations.
 *
 * This is in the main library, so that a source's disk is safe even where the replication
 * library is missing.
 */
#ifndef ETL_SINK_WAL_GUARD_H
#define ETL_SINK_WAL_GUARD_H

extern bool etl_start_wal_guard(void);
extern void etl_wal_guard_init(void);
extern bool etl_limit_slot_wal(void);

#endif
