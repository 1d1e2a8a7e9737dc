/* Bounding the WAL that a source keeps for its destinations. */
#ifndef ETL_REPLICATION_RETENTION_H
#define ETL_REPLICATION_RETENTION_H

/* From now on, any commit of this process starts the guard if that is missing. */
extern void etl_retention_init(void);

/* False if this database has slots to guard, and no worker is free for that. */
extern bool etl_start_wal_guard(void);

#endif
