/* How large a table is, found out without waiting for it. */
#ifndef ETL_HAZARD_SIZES_H
#define ETL_HAZARD_SIZES_H

extern int64 etl_table_bytes(Oid relid);
extern bool etl_table_is_far_below(Oid relid, int64 bytes);

#endif
