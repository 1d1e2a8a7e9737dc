/* Connections and queries.  In SQL text, "@ext@" stands for the extension's schema. */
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

/* Whether the role's only right is "redacted", and the schema that it then reads. */
#define MASKED "etlantic_redacted"
extern bool reads_masked(void);

extern volatile sig_atomic_t interrupted;
extern bool notices_are_muted;

/* Counts the warnings that say that the server left something undone. */
extern int doubts;

/* These report a failure, and give NULL or false.  "what" names the option in errors. */
extern PGconn *open_connection(const char *conninfo, const char *what, bool is_main);
extern bool connect_database(void);

/* Sends one statement as it is.  Exits if it is interrupted. */
extern PGresult *send_statement(PGconn *connection, const char *sql, int nparams,
								const char *const *params);
extern PGresult *await_result(PGconn *connection);
extern bool succeeded(const PGresult *result);
extern void report_result(PGconn *connection, const PGresult *result, const char *place);

/* If "value" is given, it gets the JSON in the result's first cell.  Reports an error. */
extern bool try_query_on(PGconn *connection, json_object **value, const char *sql, int nparams,
						 const char *const *params);
#define try_query(...) try_query_on(database, __VA_ARGS__)

/* These exit after an error. */
extern json_object *query(const char *sql, int nparams, const char *const *params);
extern void execute(const char *sql, int nparams, const char *const *params);

/* Parameters: the array of one text, and that of the operands, which is {*} if there are none. */
extern const char *array_of(const char *text);
extern const char *subjects_parameter(void);
extern void append_hex(PQExpBuffer out, const char *bytes, size_t length);

#endif
