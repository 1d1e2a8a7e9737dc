/* The provider that needs nothing loaded: what the system catalogs know to read a dataset. */
#ifndef ETL_LINEAGE_CATALOG_H
#define ETL_LINEAGE_CATALOG_H

#include "lineage/graph.h"
#include "utils/snapshot.h"

/*
 * The uses of a dataset, as the snapshot sees them.  It locks no user's relation
 * and runs no user's code.  A change to a table is also one to the tables that
 * inherit from it, so "is_changed" adds the uses of those.  The names of its
 * partitions, by which other providers may know it, are appended to "names".
 */
extern List *etl_catalog_uses(const char *dataset, bool is_changed, Snapshot snapshot,
							  List **names);

#endif
