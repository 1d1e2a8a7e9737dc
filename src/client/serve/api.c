/* The paths that need a caller: operations, and logging in and out. */
#include "postgres_fe.h"

#include <openssl/evp.h>

#include "client/files.h"
#include "client/serve/exchange.h"
#include "client/serve/logins.h"

#define MAX_BODY_DEPTH 200
#define MAX_BASIC_DIGITS 6000
#define INVALID_PARAMETER "22023"
#define INVALID_LOGIN "28000"

/* Returns what follows a scheme in the header Authorization, or NULL if it has another. */
static const char *
credentials_of(const Exchange *exchange, const char *scheme)
{
	const char *header = exchange->authorization;
	size_t length = strlen(scheme);

	if (header == NULL || pg_strncasecmp(header, scheme, length) != 0 || header[length] != ' ')
		return NULL;
	return header + length + strspn(header + length, " ");
}

static bool
split_login(const char *text, Login *login)
{
	const char *colon = strchr(text, ':');

	return colon != NULL && set_login(login, text, colon - text, colon + 1);
}

static bool
decode_basic(const char *digits, Login *login)
{
	char text[MAX_BASIC_DIGITS] = {0};
	bool ok = strlen(digits) <= MAX_BASIC_DIGITS &&
			  EVP_DecodeBlock((unsigned char *) text, (const unsigned char *) digits,
							  (int) strlen(digits)) > 0 &&
			  split_login(text, login);

	explicit_bzero(text, sizeof(text));
	return ok;
}

static void
refuse_password(Exchange *exchange)
{
	refuse(exchange, 401, INVALID_LOGIN,
		   "login failed: the password is wrong, the role may not connect, or the database does "
		   "not ask this role for its password");
}

/* Returns whether a role has failed to log in too often, and then refuses. */
static bool
is_locked_out(Exchange *exchange, const Login *login, bool has_failed)
{
	if (may_try_password(exchange->address, login->role, has_failed))
		return false;
	refuse(exchange, 429, INVALID_LOGIN, "too many logins have failed; wait for a minute");
	exchange->header_name = "Retry-After";
	exchange->header_value = CppAsString2(FAILURE_WINDOW_SECONDS);
	return true;
}

/* Returns a login's session, or NULL after refusing.  "token" is that of its login session, or
 * NULL. */
static Session *
admit(Exchange *exchange, const Login *login, const char *token)
{
	Session *session = NULL;
	Admission admission;

	if (token == NULL && is_locked_out(exchange, login, false))
		return NULL;
	admission = take_session(login, &session);

	/* Other guesses may have failed meanwhile.  Then nothing is told of this one, right or not. */
	if (token == NULL && is_locked_out(exchange, login, admission == LOGIN_REFUSED))
	{
		if (admission == ADMITTED)
			return_session(session);
		return NULL;
	}
	if (admission == ADMITTED)
		return session;
	if (admission == DATABASE_UNAVAILABLE)
		refuse(exchange, 503, "08001",
			   "the database cannot be reached, or every connection is busy");
	else
	{
		if (token != NULL)
			end_login_session(token);
		refuse_password(exchange);
	}
	return NULL;
}

/* OpenLineage's clients send only a bearer token, so that may be ROLE:PASSWORD too. */
static Session *
admit_caller(Exchange *exchange)
{
	const char *basic = credentials_of(exchange, "Basic");
	const char *bearer = credentials_of(exchange, "Bearer");
	Session *session = NULL;
	Login login;

	if ((basic != NULL && decode_basic(basic, &login)) ||
		(bearer != NULL && split_login(bearer, &login)))
		session = admit(exchange, &login, NULL);
	else if (bearer != NULL && find_login_session(bearer, &login))
		session = admit(exchange, &login, bearer);
	else
		refuse(exchange, 401, INVALID_LOGIN,
			   bearer != NULL ? "the token is unknown, or its session has ended"
							  : "this needs the name and password of a PostgreSQL role");
	explicit_bzero(&login, sizeof(login));

	/* A browser answers the other challenge with a dialog of its own. */
	if (exchange->status == 401)
	{
		exchange->header_name = "WWW-Authenticate";
		exchange->header_value =
			bearer != NULL ? "Bearer" : "Basic realm=\"etlantic\", charset=\"UTF-8\"";
	}
	return session;
}

/* Returns the body without a byte order mark, which a file that is sent may have. */
static const char *
body_text(const Exchange *exchange)
{
	const char *text = exchange->body.data;
	size_t mark = strlen(BYTE_ORDER_MARK);

	return strncmp(text, BYTE_ORDER_MARK, mark) == 0 ? text + mark : text;
}

static int
count_of(const char *part, const char *text)
{
	int count = 0;

	for (; (text = strstr(text, part)) != NULL; text++)
		count++;
	return count;
}

/* The parser turns an integer beyond 64 bits into the nearest that fits, and does not say so. */
static bool
has_clamped_integer(const Exchange *exchange, json_object *body)
{
	static const char *const bounds[] = {"18446744073709551615", "-9223372036854775808"};
	const char *parsed = json_text(body);

	for (size_t i = 0; i < lengthof(bounds); i++)
	{
		if (count_of(bounds[i], parsed) > count_of(bounds[i], exchange->body.data))
			return true;
	}
	return false;
}

/* Returns the body's object, or NULL after refusing.  No form on another site can send this type.
 */
static json_object *
read_body(Exchange *exchange)
{
	const char *type = or_else(exchange->content_type, "");
	json_tokener *tokener;
	json_object *body;
	char problem[128];

	if (strcspn(type, "; ") != strlen(JSON_TYPE) ||
		pg_strncasecmp(type, JSON_TYPE, strlen(JSON_TYPE)) != 0)
	{
		refuse(exchange, 415, INVALID_PARAMETER, "the body must have the type " JSON_TYPE);
		return NULL;
	}
	tokener = json_tokener_new_ex(MAX_BODY_DEPTH);
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	body =
		json_tokener_parse_ex(tokener, body_text(exchange), (int) strlen(body_text(exchange)) + 1);
	if (!json_object_is_type(body, json_type_object) ||
		valid_utf8_length(exchange->body.data) != exchange->body.len)
	{
		enum json_tokener_error error = json_tokener_get_error(tokener);

		snprintf(problem, sizeof(problem), "the body is not a JSON object in UTF-8%s%s",
				 error != json_tokener_success ? ": " : "",
				 error != json_tokener_success ? json_tokener_error_desc(error) : "");
		refuse(exchange, 400, "22P02", problem);
		json_object_put(body);
		body = NULL;
	}
	json_tokener_free(tokener);
	return body;
}

/* Gives a page its default size.  Returns NULL, or what is wrong, which the caller frees. */
static char *
limit_page(json_object *request)
{
	const char *limit = text_of(request, "limit");
	char *end;

	if (limit == NULL)
		put(request, "limit", json_object_new_int(DEFAULT_PAGE_ROWS));
	else if (strtoul(limit, &end, 10) - 1 >= MAX_PAGE_ROWS || *end != '\0')
		return psprintf("the parameter \"limit\" must be from 1 to %d", MAX_PAGE_ROWS);
	return NULL;
}

/* Adds the URL's parameters to a request.  Returns NULL, or what is wrong, which the caller frees.
 */
static char *
complete_request(const Exchange *exchange, const Operation *operation, json_object *request)
{
	char *problem = NULL;

	for (size_t i = 0; i < length_of(exchange->query) && problem == NULL; i += 2)
		problem =
			add_argument(request, operation, json_object_get_string(item_at(exchange->query, i)),
						 json_object_get_string(item_at(exchange->query, i + 1)));
	if (problem == NULL && operation->result == RESULT_PAGE)
		problem = limit_page(request);
	return problem != NULL ? problem : request_problem(operation, request);
}

/* Returns the request of the body and the URL, or NULL after refusing. */
static json_object *
read_request(Exchange *exchange, const Operation *operation)
{
	json_object *request = operation->changes ? read_body(exchange) : json_object_new_object();
	char *problem;

	if (request == NULL)
		return NULL;
	if (operation->body != NULL)
	{
		json_object_put(request);
		put_text(request = json_object_new_object(), operation->body, body_text(exchange));
	}
	if (operation->changes && operation->body == NULL && length_of(exchange->query) > 0)
		problem = pg_strdup("the parameters of a POST belong in its body");
	else if (operation->changes && has_clamped_integer(exchange, request))
		problem = pg_strdup(
			"the body has an integer beyond 64 bits; give it, or the object that has it, as a text");
	else if ((problem = complete_request(exchange, operation, request)) == NULL)
		return request;
	refuse(exchange, 400, INVALID_PARAMETER, problem);
	free(problem);
	json_object_put(request);
	return NULL;
}

/* Runs the operation that a path names, as its caller.  A stranger's body is never parsed. */
void
answer_operation(Exchange *exchange)
{
	const Operation *operation = find_operation(exchange->path + strlen(API_PREFIX));
	json_object *request;
	Session *session;

	if (operation == NULL)
	{
		refuse(exchange, 404, "42883", "there is no such operation; /openapi.json lists them");
		return;
	}
	if (!require_method(exchange, operation->changes ? "POST" : "GET") ||
		(session = admit_caller(exchange)) == NULL)
		return;
	if ((request = read_request(exchange, operation)) != NULL)
	{
		PGresult *result = run_operation(session, operation, request);

		if (PQresultStatus(result) != PGRES_TUPLES_OK)
			respond_with_error(exchange, result);
		else if (operation->must_be_complete && session->warning != NULL)
			refuse(exchange, 409, "55000", session->warning);
		else if (PQntuples(result) == 0 || PQgetisnull(result, 0, 0))
			refuse(exchange, 404, "P0002", "what was asked for does not exist");
		else
			respond(exchange, 200, PQgetvalue(result, 0, 0));
		PQclear(result);
		json_object_put(request);
	}
	return_session(session);
}

/* Checks the role and password in the body, and gives the token of a new session. */
void
answer_login(Exchange *exchange)
{
	json_object *body = read_body(exchange);
	const char *role = text_of(body, "role");
	const char *password = text_of(body, "password");
	Session *session;
	Login login;

	if (body == NULL)
		return;
	if (role == NULL || password == NULL)
		refuse(exchange, 400, INVALID_PARAMETER, "a login needs \"role\" and \"password\"");
	else if (!set_login(&login, role, strlen(role), password))
		refuse_password(exchange);
	else if ((session = admit(exchange, &login, NULL)) != NULL)
	{
		Token token = start_login_session(&login);

		return_session(session);
		respond(exchange, 200, "");
		appendPQExpBuffer(&exchange->response, "{\"token\":\"%s\"}", token.text);
	}
	explicit_bzero(&login, sizeof(login));
	json_object_put(body);
}

/* Ends the session of the request's token. */
void
answer_logout(Exchange *exchange)
{
	end_login_session(or_else(credentials_of(exchange, "Bearer"), ""));
	respond(exchange, 200, "{}");
}
