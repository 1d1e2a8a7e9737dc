/* Functions whose bodies are text, of which pg_depend knows nothing. */
#ifndef ETL_BODIES_H
#define ETL_BODIES_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

/* The OIDs of users' functions whose text mentions this relation or function. */
extern List *etl_functions_mentioning(const char *schema, const char *name, Snapshot snapshot);

/*
 * While this is set, a search that would first have to read many bodies raises
 * ERRCODE_ETL_BUSY, so that the caller can let go of its lock and catch up.
 */
extern bool etl_limit_function_scans;

/* Reads the bodies that such a search left unread, if there was one. */
extern void etl_index_function_bodies(void);

#endif
