/* Checks a request against its operation's parameters, and runs the operation's SQL. */
#include "postgres_fe.h"

#include "client/operations.h"
#include "fe_utils/string_utils.h"

#define MASKED_SCHEMA "etlantic_redacted"

/* A page has two parameters more, and an action one. */
#define MAX_ARGUMENTS (MAX_PARAMETERS + 2)

static const Parameter page_parameters[] = {
	{"limit", PARAMETER_INTEGER, "The most rows to give. A page with fewer is the last."},
	{"offset", PARAMETER_INTEGER, "How many rows to skip.", "0"}};

static const struct
{
	const char *sql;
	const char *noun;
	json_type json;
} types[] = {[PARAMETER_TEXT] = {"text", "a text", json_type_string},
			 [PARAMETER_INTEGER] = {"int8", "an integer", json_type_int},
			 [PARAMETER_BOOLEAN] = {"bool", "true or false", json_type_boolean},
			 [PARAMETER_LIST] = {"text[]", "a list of texts", json_type_array},
			 [PARAMETER_JSON] = {"jsonb", "an object", json_type_object}};

/* Returns the operation that has this name, or NULL. */
const Operation *
find_operation(const char *name)
{
	for (const Operation *operation = operations; operation->name != NULL; operation++)
	{
		if (strcmp(operation->name, name) == 0)
			return operation;
	}
	return NULL;
}

/* Returns one of an operation's parameters, those of a page included; or NULL after the last. */
const Parameter *
parameter_at(const Operation *operation, int index)
{
	int count = 0;

	while (operation->parameters[count].name != NULL)
		count++;
	if (index < count)
		return &operation->parameters[index];
	if (operation->result == RESULT_PAGE && index - count < (int) lengthof(page_parameters))
		return &page_parameters[index - count];
	return NULL;
}

static const Parameter *
find_parameter(const Operation *operation, const char *name)
{
	const Parameter *parameter;

	for (int i = 0; (parameter = parameter_at(operation, i)) != NULL; i++)
	{
		if (strcmp(parameter->name, name) == 0)
			break;
	}
	return parameter;
}

/*
 * Adds a value from a URL or a command line to a request.  A list's name is repeated for each item.
 * Returns NULL, or what is wrong, which the caller frees.
 */
char *
add_argument(json_object *request, const Operation *operation, const char *name, const char *value)
{
	const Parameter *parameter = find_parameter(operation, name);
	json_object *earlier = member(request, name);

	if (parameter != NULL && parameter->type == PARAMETER_LIST)
		json_object_array_add(earlier != NULL ? earlier
											  : put(request, name, json_object_new_array()),
							  json_object_new_string(value));
	else if (earlier != NULL)
		return psprintf("the parameter \"%s\" is given twice", name);
	else
		put_text(request, name, value);
	return NULL;
}

/* PostgreSQL's text cannot hold a zero byte, and libpq would drop all that follows one. */
static bool
is_text(json_object *value)
{
	return json_object_is_type(value, json_type_string) &&
		   strlen(json_object_get_string(value)) == (size_t) json_object_get_string_len(value);
}

static bool
fits(json_object *value, ParameterType type)
{
	if (value == NULL || json_object_is_type(value, json_type_string))
		return value == NULL || is_text(value);
	for (size_t i = 0; i < length_of(value); i++)
	{
		if (!is_text(item_at(value, i)))
			return false;
	}
	return json_object_is_type(value, types[type].json);
}

/* Returns NULL if an operation takes this request, or else what is wrong, which the caller frees.
 */
char *
request_problem(const Operation *operation, json_object *request)
{
	const Parameter *parameter;
	json_object_iter entry;

	if (!json_object_is_type(request, json_type_object))
		return pg_strdup("the request must be a JSON object");
	json_object_object_foreachC(request, entry)
	{
		if ((parameter = find_parameter(operation, entry.key)) == NULL)
			return psprintf("%s has no parameter \"%s\"", operation->name, entry.key);
		if (!fits(entry.val, parameter->type))
			return psprintf("the parameter \"%s\" must be %s", entry.key,
							types[parameter->type].noun);
	}
	for (int i = 0; (parameter = parameter_at(operation, i)) != NULL; i++)
	{
		if (parameter->fallback == required_parameter && member(request, parameter->name) == NULL)
			return psprintf("%s needs the parameter \"%s\"", operation->name, parameter->name);
	}
	return NULL;
}

/* Returns a parameter's value as SQL reads it, or NULL for a null.  The caller frees it. */
static char *
argument_of(const Parameter *parameter, json_object *request)
{
	json_object *value = member(request, parameter->name);
	bool is_string = json_object_is_type(value, json_type_string);
	PQExpBufferData array;

	if (value == NULL)
		return parameter->fallback != NULL ? pg_strdup(parameter->fallback) : NULL;
	if (parameter->type != PARAMETER_LIST)
		return pg_strdup(is_string ? json_object_get_string(value) : json_text(value));
	initPQExpBuffer(&array);
	appendPQExpBufferChar(&array, '{');
	if (is_string)
		appendPGArray(&array, json_object_get_string(value));
	foreach_item(item, value)
		appendPGArray(&array, json_object_get_string(item));
	appendPQExpBufferChar(&array, '}');
	return array.data;
}

/* One call of an operation. */
typedef struct Call
{
	const Session *session;
	const Operation *operation;
	bool is_masked;
	int count;
	char *arguments[MAX_ARGUMENTS];
} Call;

static void
append_without_marks(PQExpBuffer out, const Call *call, const char *sql)
{
	const char *own = call->session->extension_schema;
	const char *const marks[][2] = {{"@ext@", own},
									{"@views@", call->is_masked ? MASKED_SCHEMA : "etlantic"},
									{"@functions@", call->is_masked ? MASKED_SCHEMA : own}};

	while (*sql != '\0')
	{
		size_t i = *sql == '@' ? 0 : lengthof(marks);

		while (i < lengthof(marks) && strncmp(sql, marks[i][0], strlen(marks[i][0])) != 0)
			i++;
		if (i < lengthof(marks))
		{
			appendPQExpBufferStr(out, marks[i][1]);
			sql += strlen(marks[i][0]);
		}
		else
			appendPQExpBufferChar(out, *sql++);
	}
}

/* The server cannot tell the type of a parameter that is not used, so a first query names each. */
static PGresult *
send_query(const Call *call, const char *head, const char *sql, const char *tail)
{
	PQExpBufferData text;
	PGresult *result;

	initPQExpBuffer(&text);
	appendPQExpBufferStr(&text, "WITH typed AS (SELECT 1");
	for (int i = 0; i < call->count; i++)
	{
		const Parameter *parameter = parameter_at(call->operation, i);

		appendPQExpBuffer(&text, ", $%d::pg_catalog.%s", i + 1,
						  types[parameter != NULL ? parameter->type : PARAMETER_TEXT].sql);
	}
	appendPQExpBuffer(&text, ") %s", head);
	append_without_marks(&text, call, sql);
	appendPQExpBufferStr(&text, tail);
	result = call->session->send(call->session->connection, text.data, call->count,
								 (const char *const *) call->arguments);
	termPQExpBuffer(&text);
	return result;
}

static PGresult *
send_for_json(const Call *call)
{
	const Operation *operation = call->operation;
	const char *sql =
		call->is_masked ? or_else(operation->masked_sql, operation->sql) : operation->sql;
	char page[64];

	if (operation->result == RESULT_ROW)
		return send_query(call, "SELECT pg_catalog.to_json(r.*) FROM (", sql, ") r");
	if (operation->result == RESULT_VALUE)
		return send_query(call, "", sql, "");
	snprintf(page, sizeof(page), " LIMIT $%d OFFSET $%d) r", call->count - 1, call->count);
	return send_query(call, "SELECT coalesce(pg_catalog.json_agg(r.*), '[]') FROM (", sql,
					  operation->result == RESULT_PAGE ? page : ") r");
}

static bool
has_masked_form(const Operation *operation)
{
	return operation->masked_sql != NULL || strstr(operation->sql, "@views@") != NULL ||
		   strstr(operation->sql, "@functions@") != NULL;
}

static PGresult *
send_steps(Call *call)
{
	PGresult *result;

	if (has_masked_form(call->operation))
	{
		result = call->session->send(call->session->connection, "SELECT etlantic.reads_masked()", 0,
									 NULL);
		if (PQresultStatus(result) != PGRES_TUPLES_OK)
			return result;
		call->is_masked = *PQgetvalue(result, 0, 0) == 't';
		PQclear(result);
	}
	if (call->operation->action != NULL)
	{
		result = send_query(call, "", call->operation->action, "");
		if (PQresultStatus(result) != PGRES_TUPLES_OK)
			return result;
		call->arguments[call->count++] = pg_strdup(PQgetvalue(result, 0, 0));
		PQclear(result);
	}
	return send_for_json(call);
}

/*
 * Runs an operation on a request that has no problem.  The result is the server's error, or has the
 * JSON in its first cell, or has no such value if what was asked for does not exist.  It is NULL if
 * nothing could be sent.
 */
PGresult *
run_operation(const Session *session, const Operation *operation, json_object *request)
{
	Call call = {session, operation};
	const Parameter *parameter;
	PGresult *result;

	while ((parameter = parameter_at(operation, call.count)) != NULL)
		call.arguments[call.count++] = argument_of(parameter, request);
	result = send_steps(&call);
	while (call.count > 0)
		free(call.arguments[--call.count]);
	return result;
}
