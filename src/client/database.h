/*
 * Connections and queries.
 *
 * In the SQL of try_query(), query() and execute(), "@ext@" stands for the extension's
 * schema.  A query gives its answer as JSON in one cell, which the caller then owns.
 */
#ifndef ETL_CLIENT_DATABASE_H
#define ETL_CLIENT_DATABASE_H

#include <signal.h>

#include "client/values.h"

/* Parameters as the two last arguments of a call. */
#define PARAMS(...)                                                                                \
	lengthof(((const char *[]){__VA_ARGS__})), (const char *[])                                    \
	{                                                                                              \
		__VA_ARGS__                                                                                \
	}
#define NO_PARAMS 0, NULL

/* A query's rows as one JSON array, and its only row as an object. */
#define ROWS(sql) "SELECT coalesce(pg_catalog.json_agg(r.*), '[]') FROM (" sql ") r"
#define ROW(sql) "SELECT pg_catalog.to_json(r.*) FROM (" sql ") r"

/* The database that has the extension. */
extern PGconn *database;
extern char *extension_schema; /* quoted where it needs to be */

/* The schema that a role reads if its only right is "redacted". */
#define MASKED "etlantic_redacted"
extern bool reads_masked(void);

extern volatile sig_atomic_t interrupted; /* by SIGINT or SIGTERM */
extern bool notices_are_muted;
extern bool follows_routes; /* this is the process that sends the notifications of "serve" */

/* Counts the server's warnings other than those of drift: they say that it left work undone. */
extern int incomplete_warnings;
extern bool leaves_work_undone(const PGresult *notice);

/* The SQLSTATE of the last try_query() that failed; empty if it had none. */
extern char last_sqlstate[6];

extern PGconn *open_connection(const char *conninfo, const char *what, bool is_main);
extern PGconn *require_connection(PGconn *connection);
extern void catch_interrupts(void);
extern bool use_database(PGconn *connection);
extern bool connect_database(void);
extern bool environment_names_database(void);

extern PGresult *send_statement(PGconn *connection, const char *sql, int nparams,
								const char *const *params);
extern PGresult *await_result(PGconn *connection);
extern bool succeeded(const PGresult *result);
extern void report_result(PGconn *connection, const PGresult *result, const char *place);

extern bool take_result(PGconn *connection, PGresult *result, json_object **value);
extern bool try_query_on(PGconn *connection, json_object **value, const char *sql, int nparams,
						 const char *const *params);
#define try_query(...) try_query_on(database, __VA_ARGS__)

extern json_object *query_on(PGconn *connection, const char *sql, int nparams,
							 const char *const *params);
extern void execute_on(PGconn *connection, const char *sql, int nparams, const char *const *params);
#define query(...) query_on(database, __VA_ARGS__)
#define execute(...) execute_on(database, __VA_ARGS__)

extern void execute_format(PGconn *connection, const char *format, int nvalues,
						   const char *const *values);

extern const char *array_of(const char *text);
extern const char *subjects_parameter(void);
extern void append_hex(PQExpBuffer out, const char *bytes, size_t length);
extern char *bytea_parameter(const PQExpBufferData *bytes);
extern char *random_hex(size_t length);

#endif
