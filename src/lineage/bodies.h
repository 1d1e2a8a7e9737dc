/* Functions whose bodies are text, of which pg_depend knows nothing. */
#ifndef ETL_BODIES_H
#define ETL_BODIES_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

/* The OIDs of users' functions whose text mentions this relation or function. */
extern List *etl_functions_mentioning(const char *schema, const char *name, Snapshot snapshot);

#endif
