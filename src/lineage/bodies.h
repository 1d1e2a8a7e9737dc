/*
 * Finds the functions that mention a name in a body that is stored as text.  pg_depend
 * knows nothing of what such a body reads.
 *
 * The search is by words, so it can find a function that does not use the object, and
 * misses a name that is put together at run time.
 */
#ifndef ETL_BODIES_H
#define ETL_BODIES_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

extern List *etl_functions_mentioning(const char *schema, const char *name, Snapshot snapshot);

/*
 * While this is set, a search that would first have to read many bodies raises
 * ERRCODE_ETL_BUSY, so that the caller can release its lock and then call
 * etl_index_function_bodies().
 */
extern bool etl_limit_function_scans;

extern void etl_index_function_bodies(void);

#endif
