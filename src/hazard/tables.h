/* What hazards need to know of a table: its age, its root, its size and our lock on it. */
#ifndef ETL_HAZARD_TABLES_H
#define ETL_HAZARD_TABLES_H

#include "storage/lockdefs.h"

extern bool etl_table_can_have_hazards(Oid relid);
extern Oid etl_hazard_root(Oid relid);
extern LOCKMODE etl_blocking_lock(Oid relid);
extern int64 etl_table_bytes(Oid relid);
extern bool etl_table_is_far_below(Oid relid, int64 bytes);

#endif
