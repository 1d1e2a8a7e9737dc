/*
 * The signed table impact_log: which consumers a version's changes affected, as far as
 * was known when it was recorded.
 *
 * A version has any number of rows.  All results in one row take the same rights to
 * read, so that row-level security can show or hide the row as a whole.
 */
#ifndef ETL_STORE_IMPACTS_H
#define ETL_STORE_IMPACTS_H

#include "store/markers.h"
#include "store/versions.h"

extern void etl_impact_append(const EtlVersion *version, const List *guards, const char *results);
extern void etl_impact_append_marked(const EtlMarker *marker);
extern void etl_impacts_prune(const char *subject, int32 first, int32 last, MemoryContext scratch);

#endif
