/*
 * What runs in a stream's apply worker, besides PostgreSQL's own work.
 *
 * An error here that is not handled ends the worker and undoes its transaction.  The slot keeps
 * the rows, and the next worker starts with the same transaction.
 */
#ifndef ETL_SINK_REPLICATION_APPLY_H
#define ETL_SINK_REPLICATION_APPLY_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

/* apply_hooks.c */
extern void etl_install_apply_hooks(void);

/* receive.c */
extern void etl_receive_row(Relation table, TupleTableSlot *slot);

#endif
