/*
 * Reading the catalogs of a PostgreSQL server that has no extension.
 *
 * Any role that may connect can do it.  It writes nothing, reads no table of a user's, and runs no
 * function of theirs.  These functions return NULL or false after reporting an error.
 */
#ifndef ETL_CLIENT_SOURCE_CATALOGS_H
#define ETL_CLIENT_SOURCE_CATALOGS_H

#include "client/values.h"

/* What one snapshot of the catalogs held. */
typedef struct SourceCatalogs
{
	char *stamp;
	json_object *identity; /* a number that tells the database from others */
	PQExpBufferData rows;  /* the literal of a text[], as inspect/source_catalogs.h describes it */
} SourceCatalogs;

extern char *read_source_stamp(PGconn *source);
extern bool read_source_catalogs(PGconn *source, SourceCatalogs *catalogs);
extern void free_source_catalogs(SourceCatalogs *catalogs);

#endif
