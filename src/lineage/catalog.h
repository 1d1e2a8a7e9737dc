/*
 * The lineage provider that needs nothing loaded: the objects of this database that read a
 * dataset, according to the system catalogs.
 *
 * It locks no user's relation and runs no user's code.
 */
#ifndef ETL_LINEAGE_CATALOG_H
#define ETL_LINEAGE_CATALOG_H

#include "lineage/graph.h"
#include "utils/snapshot.h"

extern List *etl_catalog_uses(const char *dataset, bool is_changed, Snapshot snapshot,
							  List **names);

#endif
