/*
 * Finds the functions that mention a name in a body that is stored as text.  pg_depend
 * knows nothing of what such a body reads.
 *
 * The search is by words, so it can find a function that does not use the object, and
 * misses a name that is put together at run time.
 */
#ifndef ETL_BODIES_H
#define ETL_BODIES_H

#include "model/words.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

typedef struct EtlBody
{
	const char *text;		 /* without the comments of SQL and PL/pgSQL */
	const char *search_path; /* NULL if the caller chooses it */
} EtlBody;

extern List *etl_functions_mentioning(const char *schema, const char *name, EtlNameUse use,
									  Snapshot snapshot);
extern const EtlBody *etl_quoted_body(Oid oid, Snapshot snapshot);
extern bool etl_body_mentions(const EtlBody *body, const char *schema, const char *name,
							  EtlNameUse use);

/*
 * While this is set, a search that would first have to read many bodies raises
 * ERRCODE_ETL_BUSY, so that the caller can release its lock and then call
 * etl_index_function_bodies().
 */
extern bool etl_limit_function_scans;

extern void etl_index_function_bodies(void);

#endif
