/* Responses in JSON, and the status that each of the server's errors has. */
#include "postgres_fe.h"

#include "client/serve/exchange.h"

/* The first whose SQLSTATE begins so counts.  Any other error is status 500. */
static const struct
{
	const char *start;
	unsigned int status;
} statuses[] = {{"42501", 403}, {"42P01", 404}, {"42704", 404}, {"3F000", 404}, {"P0002", 404},
				{"22", 400},	{"42", 400},	{"0A", 400},	{"54", 400},	{"23", 409},
				{"25", 409},	{"2B", 409},	{"40", 409},	{"55", 409},	{"YE", 409},
				{"08", 503},	{"53", 503},	{"57", 503}};

/* Sets the response to a text of JSON. */
void
respond(Exchange *exchange, unsigned int status, const char *json)
{
	exchange->status = status;
	exchange->response_type = JSON_TYPE;
	resetPQExpBuffer(&exchange->response);
	appendPQExpBufferStr(&exchange->response, json);
}

/* A message may quote a caller's bytes, and JSON must be UTF-8. */
static void
put_message(json_object *object, const char *key, const char *text)
{
	char *copy = text != NULL ? pg_strdup(text) : NULL;

	for (char *rest = copy; rest != NULL && *(rest += valid_utf8_length(rest)) != '\0';)
		*rest = '?';
	put_text(object, key, copy);
	free(copy);
}

static void
respond_with_fields(Exchange *exchange, unsigned int status, const char *sqlstate,
					const char *message, const PGresult *result)
{
	json_object *body = json_object_new_object();
	json_object *error = put(body, "error", json_object_new_object());

	put_text(error, "sqlstate", sqlstate);
	put_message(error, "message", message);
	put_message(error, "detail", PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL));
	put_message(error, "hint", PQresultErrorField(result, PG_DIAG_MESSAGE_HINT));
	respond(exchange, status, json_text(body));
	json_object_put(body);
}

/* Sets the response to an error of our own, with the SQLSTATE that PostgreSQL has for its kind. */
void
refuse(Exchange *exchange, unsigned int status, const char *sqlstate, const char *message)
{
	respond_with_fields(exchange, status, sqlstate, message, NULL);
}

/* Sets the response to the error of a result, which is NULL if nothing could be sent. */
void
respond_with_error(Exchange *exchange, const PGresult *result)
{
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	size_t i = 0;

	if (sqlstate == NULL)
	{
		refuse(exchange, 503, "08006", "the connection to the database was lost");
		return;
	}
	while (i < lengthof(statuses) &&
		   strncmp(sqlstate, statuses[i].start, strlen(statuses[i].start)) != 0)
		i++;
	respond_with_fields(exchange, i < lengthof(statuses) ? statuses[i].status : 500, sqlstate,
						PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY), result);
}

/* Returns whether a request has this method, and refuses it if not.  HEAD counts as GET. */
bool
require_method(Exchange *exchange, const char *method)
{
	bool reads = strcmp(method, "GET") == 0;

	if (strcmp(exchange->method, method) == 0 || (reads && strcmp(exchange->method, "HEAD") == 0))
		return true;
	refuse(exchange, 405, "0A000", reads ? "this path takes GET" : "this path takes POST");
	exchange->header_name = "Allow";
	exchange->header_value = reads ? "GET, HEAD" : method;
	return false;
}
