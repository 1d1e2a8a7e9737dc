/* The tables of loaded lineage. */
#ifndef ETL_LOADED_H
#define ETL_LOADED_H

#include "lineage/graph.h"
#include "utils/snapshot.h"

/* An MVCC snapshot, so that a source that is being replaced is seen whole, old or new. */
extern List *etl_loaded_uses(const char *dataset, bool is_child, Snapshot snapshot);

#endif
