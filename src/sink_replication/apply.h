/* What runs in a destination's apply worker, besides PostgreSQL's own work. */
#ifndef ETL_REPLICATION_APPLY_H
#define ETL_REPLICATION_APPLY_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

/* apply_hooks.c */
extern void etl_install_apply_hooks(void);

/* receive.c */
extern void etl_receive_row(Relation table, TupleTableSlot *slot);

#endif
