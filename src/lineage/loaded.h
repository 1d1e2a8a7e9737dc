/*
 * The lineage provider for what users load from documents: dbt, OpenLineage and manual
 * lists.
 *
 * Each document is loaded under the name of a source, and replaces all that this source
 * said before.
 */
#ifndef ETL_LOADED_H
#define ETL_LOADED_H

#include "lineage/reader.h"
#include "utils/snapshot.h"

extern List *etl_load_lineage(const char *source, const char *format, EtlBytes document,
							  List *namespaces);
extern List *etl_loaded_uses(const char *dataset, bool is_child, Snapshot snapshot);

#endif
