/*
 * The scratch copy of the connected database, in which a migration is checked.
 *
 * Making it only reads "database".  capture/scratch_copy.h says what the server does there.  These
 * functions exit after an error.
 */
#ifndef ETL_CLIENT_COPY_H
#define ETL_CLIENT_COPY_H

#include "client/values.h"

typedef struct Copy
{
	const char *dbname;
	const char *role;	/* the one that the migration logs in as */
	const char *id;		/* the value of etlantic_copy.id */
	PGconn *superuser;	/* the only connection to it that the command has opened */
	json_object *facts; /* of the original: see FACTS in copy.c */
	json_object *roles; /* of the original: see ROLES in copy_roles.c */
	bool is_trusted;	/* the migration is the user's own command, and not a file */
} Copy;

extern const char *dump_schema(PGconn *connection, bool with_tablespaces);
extern Copy make_copy(bool is_trusted);

#endif
