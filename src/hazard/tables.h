/* What hazards need to know of a table: its age, its root and our lock on it. */
#ifndef ETL_HAZARD_TABLES_H
#define ETL_HAZARD_TABLES_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

extern bool etl_table_can_have_hazards(Oid relid);
extern List *etl_ancestors_of(Oid relid);
extern Oid etl_hazard_root(Oid relid);
extern LOCKMODE etl_blocking_lock(Oid relid);
extern List *etl_required_columns(Oid relid, const List *new_columns);

#endif
