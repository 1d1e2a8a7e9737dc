/* The queries that read a source's catalogs.  They need the search path pg_catalog. */
#ifndef ETL_CLIENT_SOURCE_QUERIES_H
#define ETL_CLIENT_SOURCE_QUERIES_H

#include "client/values.h"

/* A catalog, and which of its rows are read. */
typedef struct SourceCatalog
{
	const char *name;
	const char *key;	   /* the column that says whose a row is */
	const char *condition; /* besides the one on the key */
} SourceCatalog;

/* In the order in which they can be loaded.  The last has no name. */
extern const SourceCatalog source_catalogs[];

extern void append_stamp_query(PQExpBuffer out, const SourceCatalog *catalog);
extern void append_rows_query(PQExpBuffer out, const SourceCatalog *catalog, json_object *columns);
extern void append_tree_query(PQExpBuffer out, const SourceCatalog *catalog, const char *column);

#endif
