/*
 * Bounding the WAL that a source keeps for its destinations.
 *
 * This is in the main library, so that a source's disk is safe even where the replication
 * library is missing.
 */
#ifndef ETL_SINK_WAL_GUARD_H
#define ETL_SINK_WAL_GUARD_H

/* What to do where etl_wal_is_bounded_after_restart() is false. */
#define ETL_WAL_BOUND_HINT                                                                         \
	"Add etlantic to shared_preload_libraries, or set max_slot_wal_keep_size to no more than "     \
	"max_wal."

extern bool etl_start_wal_guard(void);
extern void etl_start_wal_guards(void);
extern bool etl_wal_is_bounded_after_restart(int64 max_wal);
extern void etl_wal_guard_init(void);
extern bool etl_limit_slot_wal(void);

#endif
