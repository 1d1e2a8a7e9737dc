/*
 * Operations: each takes a session and a request, which is a JSON object, to JSON or an error.
 *
 * The commands, the HTTP API and the OpenAPI document all come from the one table of them.  Nothing
 * here prints, exits or uses a global variable, so threads may run operations at the same time.
 */
#ifndef ETL_CLIENT_OPERATIONS_H
#define ETL_CLIENT_OPERATIONS_H

#include "client/values.h"

#define MAX_PARAMETERS 6

/* A value of any type but JSON may also be given as text, which the server then reads. */
typedef enum ParameterType
{
	PARAMETER_TEXT,
	PARAMETER_INTEGER,
	PARAMETER_BOOLEAN,
	PARAMETER_LIST, /* of texts */
	PARAMETER_JSON
} ParameterType;

typedef struct Parameter
{
	const char *name;
	ParameterType type;
	const char *description;
	const char
		*fallback; /* its default as SQL reads it, NULL for a null, or "required_parameter" */
} Parameter;

extern const char required_parameter[];

typedef enum ResultKind
{
	RESULT_PAGE,  /* an array of rows, which also takes the parameters "limit" and "offset" */
	RESULT_ROWS,  /* an array of rows that belong together, and so come whole */
	RESULT_ROW,	  /* an object */
	RESULT_VALUE, /* the JSON object in the query's only column */
} ResultKind;

/*
 * In its SQL, $1 and so on are its parameters; after them come a page's limit and offset, or the
 * result of "action".  "@ext@" is the extension's schema.  "@views@" and "@functions@" are the
 * schemas of those that the session's role may read, which are the masked ones for some roles.
 */
typedef struct Operation
{
	const char *name;
	const char *summary;
	ResultKind result;
	Parameter parameters[MAX_PARAMETERS + 1];
	const char *sql;
	const char *masked_sql; /* for a role that reads masked, where the marks do not suffice */
	const char *action;		/* a query that runs first, so that "sql" sees what it wrote */
	const char *body;		/* the parameter that is a POST's whole body, if one is */
	bool must_be_complete;	/* a warning that the server left work undone makes it fail */
	bool changes;			/* it is called with POST */
} Operation;

typedef struct Session
{
	PGconn *connection;
	const char *extension_schema;
	PGresult *(*send)(PGconn *connection, const char *sql, int nparams, const char *const *params);
	char *warning; /* over HTTP, the server's first that says it left work undone; or NULL */
} Session;

/* operation_table.c; the last has no name */
extern const Operation operations[];

/* operations.c */
extern const Operation *find_operation(const char *name);
extern const Parameter *parameter_at(const Operation *operation, int index);
extern char *add_argument(json_object *request, const Operation *operation, const char *name,
						  const char *value);
extern char *request_problem(const Operation *operation, json_object *request);
extern PGresult *run_operation(const Session *session, const Operation *operation,
							   json_object *request);

#endif
