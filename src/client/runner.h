/*
 * Runs a file of SQL in a scratch database, as psql would, but as one that is not trusted.
 *
 * Only the server runs anything, as the connection's ordinary role.  These functions exit after
 * an error, which they report with the file's line.
 */
#ifndef ETL_CLIENT_RUNNER_H
#define ETL_CLIENT_RUNNER_H

#include "client/script.h"

typedef struct Runner
{
	PGconn *connection;
	const char *path;
	Script script;
	bool acts_as_superuser;	  /* it may give objects to any ordinary role */
	bool makes_missing_roles; /* a grantee that does not exist is no error */
} Runner;

extern bool runner_next(Runner *runner, Statement *statement);
extern void runner_run(Runner *runner, const Statement *statement);

extern PGresult *send_with_copy_data(PGconn *connection, Script *script, const char *sql);
extern void report_statement_error(PGconn *connection, const char *path, const Statement *statement,
								   const PGresult *result);

#endif
