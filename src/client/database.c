/* Connections and queries. */
#include "postgres_fe.h"

#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

#include "client/database.h"
#include "client/options.h"
#include "client/terminal.h"
#include "common/string.h"
#include "fe_utils/string_utils.h"

#define UNDEFINED_FUNCTION "42883"
#define EXTENSION_MARK "@ext@"
#define DRIFT_WARNING "01Y01"
#define POLL_MS 200
#define POLLS_PER_SECOND (1000 / POLL_MS)

char last_sqlstate[6];
PGconn *database;
volatile sig_atomic_t interrupted;
bool notices_are_muted;
bool follows_routes;
int incomplete_warnings;

char *extension_schema;

/* Appends two hexadecimal digits for each byte. */
void
append_hex(PQExpBuffer out, const char *bytes, size_t length)
{
	static const char digits[] = "0123456789abcdef";

	if (!enlargePQExpBuffer(out, length * 2))
		fail("out of memory");
	for (size_t i = 0; i < length; i++)
	{
		out->data[out->len++] = digits[(unsigned char) bytes[i] >> 4];
		out->data[out->len++] = digits[bytes[i] & 15];
	}
	out->data[out->len] = '\0';
}

/* Returns that many random bytes, which are fit for a password, in hexadecimal.  The caller frees
 * them. */
char *
random_hex(size_t length)
{
	PQExpBufferData text;
	char bytes[32];

	Assert(length <= sizeof(bytes));
	if (getentropy(bytes, length) != 0)
		fail("could not get random bytes: %m");
	initPQExpBuffer(&text);
	append_hex(&text, bytes, length);
	return text.data;
}

/* Reports the first line of a message at "level", and the others as details.  It may be NULL. */
static void
complain_by_line(const char *level, const char *message)
{
	for (const char *line = message; line != NULL && *line != '\0'; level = "detail")
	{
		size_t length = strcspn(line, "\n");

		complain(level, "%.*s", (int) length, line);
		line += length + strspn(line + length, "\n\t");
	}
}

/*
 * Reports a server's message with its detail and hint.  It leaves out the statement's
 * text, which may hold a password.
 */
static void
report_fields(const char *level, const PGresult *result, const char *place)
{
	const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);

	complain(level, "%s%s%s [%s]", place != NULL ? place : "", place != NULL ? ": " : "",
			 PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY),
			 PQresultErrorField(result, PG_DIAG_SQLSTATE));
	complain_by_line("detail", PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL));
	if (context != NULL && strncmp(context, "file \"", 6) == 0)
		complain("detail", "In %.*s.", (int) strcspn(context, "\n"), context);
	complain_by_line("hint", PQresultErrorField(result, PG_DIAG_MESSAGE_HINT));
}

/*
 * Reports the error of a failed result.  "place" goes before a server's message, and may
 * be NULL.
 */
void
report_result(PGconn *connection, const PGresult *result, const char *place)
{
	if (PQresultErrorField(result, PG_DIAG_SQLSTATE) != NULL)
		report_fields("error", result, place);
	else
		complain_by_line("error", PQerrorMessage(connection));
}

/* Returns whether a notice is a warning other than one of drift. */
bool
leaves_work_undone(const PGresult *notice)
{
	return same_text(PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED), "WARNING") &&
		   !same_text(PQresultErrorField(notice, PG_DIAG_SQLSTATE), DRIFT_WARNING);
}

/* Counts and reports the server's warnings, and drops its other notices. */
static void
receive_notice(void *argument, const PGresult *result)
{
	if (!same_text(PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED), "WARNING"))
		return;
	incomplete_warnings += leaves_work_undone(result);
	if (!notices_are_muted)
		report_fields("warning", result, NULL);
}

/*
 * Returns false for a malformed connection string, whose password libpq might show.  It
 * quotes what it cannot parse, and takes the rest of a password that holds "@" or "/" for
 * a host or database, which it then names in an error.
 */
static bool
is_safe_to_quote(const char *conninfo)
{
	const char *scheme_end = strstr(conninfo, "://");
	PQconninfoOption *parsed;

	if (scheme_end == NULL && strchr(conninfo, '=') == NULL)
		return strchr(conninfo, ':') == NULL || strchr(conninfo, '@') == NULL;
	if ((parsed = PQconninfoParse(conninfo, NULL)) == NULL)
		return false;
	PQconninfoFree(parsed);
	if (scheme_end != NULL && strncmp(conninfo, "postgres", 8) == 0)
	{
		const char *rest = scheme_end + 3;

		rest += strcspn(rest, "@/");
		rest += *rest != '\0';
		return rest[strcspn(rest, "@?")] != '@';
	}
	return true;
}

/* Returns whether the command runs until it is interrupted. */
static bool
is_lasting(void)
{
	return options.every != NULL || follows_routes;
}

static void
note_interrupt(int signal_number)
{
	interrupted = true;
}

/*
 * Returns a new connection, or NULL after reporting why it failed.  It may ask for a
 * password, and exits if "conninfo" is malformed; "what" is the option to name then.  Only
 * with "is_main" do --host, --port and --username apply.
 */
PGconn *
open_connection(const char *conninfo, const char *what, bool is_main)
{
	static char *passwords[2];
	const char *const keys[] = {"host",
								"port",
								"user",
								"password",
								"connect_timeout",
								"dbname",
								"client_encoding",
								"fallback_application_name",
								NULL};

	/* A server that does not answer must not stall a monitor. */
	const char *timeout = is_lasting() && !getenv("PGCONNECT_TIMEOUT") ? "30" : NULL;
	PGconn *connection;

	if (conninfo != NULL && !is_safe_to_quote(conninfo))
	{
		complain("error", "%s is no valid connection string or URI", what);
		complain("hint", "In a URI, write \"@\" as %%40, \"/\" as %%2F and \"%%\" as %%25.");
		exit(EXIT_ERROR);
	}
	for (;;)
	{
		const char *const values[] = {is_main ? options.host : NULL,
									  is_main ? options.port : NULL,
									  is_main ? options.username : NULL,
									  passwords[is_main],
									  timeout,
									  conninfo,
									  "UTF8",
									  "etlantic",
									  NULL};

		connection = PQconnectdbParams(keys, values, true);
		if (PQstatus(connection) == CONNECTION_OK || !PQconnectionNeedsPassword(connection) ||
			passwords[is_main] != NULL || options.no_password || !isatty(STDIN_FILENO))
			break;
		PQfinish(connection);
		passwords[is_main] =
			simple_prompt(is_main ? "Password: " : psprintf("Password for %s: ", what), false);
	}
	if (PQstatus(connection) != CONNECTION_OK)
	{
		complain_by_line("error", PQerrorMessage(connection));
		PQfinish(connection);
		return NULL;
	}
	PQsetNoticeReceiver(connection, receive_notice, NULL);
	return connection;
}

/* Returns a connection that was just made, set to report warnings.  Exits if it has failed. */
PGconn *
require_connection(PGconn *connection)
{
	if (PQstatus(connection) != CONNECTION_OK)
	{
		complain_by_line("error", PQerrorMessage(connection));
		exit(EXIT_ERROR);
	}
	PQsetNoticeReceiver(connection, receive_notice, NULL);
	return connection;
}

/* From now on SIGINT and SIGTERM only set "interrupted", and end the system call that waits. */
void
catch_interrupts(void)
{
	struct sigaction action = {.sa_handler = note_interrupt};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

/*
 * Makes a connection "database", without closing the one that was, and finds the extension's
 * schema.  Returns false after reporting an error, and exits if the extension is not installed.
 */
bool
use_database(PGconn *connection)
{
	json_object *schema;

	database = connection;

	/* Compiling these short queries would take longer than running them. */
	if (!try_query(&schema,
				   "SELECT (SELECT pg_catalog.to_json(extnamespace::pg_catalog.regnamespace)"
				   " FROM pg_catalog.pg_extension WHERE extname = 'etlantic'),"
				   " pg_catalog.set_config('jit', 'off', false)",
				   NO_PARAMS))
		return false;
	if (schema == NULL)
	{
		complain("error", "database \"%s\" does not have the extension", PQdb(database));
		complain("hint", "Have a superuser run CREATE EXTENSION etlantic CASCADE.");
		exit(EXIT_ERROR);
	}
	pg_free(extension_schema);
	extension_schema = pg_strdup(json_object_get_string(schema));
	json_object_put(schema);
	return true;
}

/* Opens or reopens "database", as use_database() leaves it, and starts to catch interrupts. */
bool
connect_database(void)
{
	PQfinish(database);
	if ((database = open_connection(options.dbname, "--dbname", true)) == NULL)
		return false;
	catch_interrupts();
	return use_database(database);
}

/* Returns true if the PG* variables lead to a database that has the extension.  It is silent. */
bool
environment_names_database(void)
{
	const char *const keys[] = {"connect_timeout", NULL};
	const char *const values[] = {or_else(getenv("PGCONNECT_TIMEOUT"), "5"), NULL};
	PGconn *connection;
	PGresult *result;
	bool found;

	if (!getenv("PGHOST") && !getenv("PGHOSTADDR") && !getenv("PGPORT") && !getenv("PGDATABASE") &&
		!getenv("PGSERVICE"))
		return false;
	connection = PQconnectdbParams(keys, values, false);
	result = PQexec(connection, "SELECT FROM pg_catalog.pg_extension WHERE extname = 'etlantic'");
	found = PQntuples(result) > 0;
	PQclear(result);
	PQfinish(connection);
	return found;
}

/*
 * Cancels the running statement and exits.  Left alone, the server would go on, and keep
 * its locks, until it next wrote to us.
 */
static void
cancel_and_exit(PGconn *connection)
{
	PGcancel *cancel = PQgetCancel(connection);
	char reason[256];

	if (cancel != NULL)
		PQcancel(cancel, reason, sizeof(reason));
	PQfreeCancel(cancel);
	if (is_lasting())
		exit(EXIT_CLEAR);
	fail("interrupted");
}

/*
 * Waits for the statement that was sent, and returns its first error, the start of its
 * COPY, or else its last result.  It exits if it is interrupted.
 */
PGresult *
await_result(PGconn *connection)
{
	PGresult *last = NULL;

	for (;;)
	{
		struct pollfd socket = {PQsocket(connection), POLLIN};
		PGresult *next;

		for (int polls = 0; PQisBusy(connection);)
		{
			if (interrupted)
				cancel_and_exit(connection);
			if (poll(&socket, 1, POLL_MS) == 0 && ++polls % POLLS_PER_SECOND == 0)
				progress("waiting for the server, %d s", polls / POLLS_PER_SECOND);
			if (!PQconsumeInput(connection))
				break;
		}
		if ((next = PQgetResult(connection)) == NULL)
			return last;
		if (last != NULL && !succeeded(last))
		{
			PQclear(next);
			continue;
		}
		PQclear(last);
		last = next;
		if (PQresultStatus(last) == PGRES_COPY_IN || PQresultStatus(last) == PGRES_COPY_OUT)
			return last;
	}
}

/*
 * Runs SQL as it is, and returns the result; NULL if it could not be sent.  It uses the
 * extended protocol, which never runs more than one statement, and exits if it is
 * interrupted.
 */
PGresult *
send_statement(PGconn *connection, const char *sql, int nparams, const char *const *params)
{
	if (interrupted)
		cancel_and_exit(connection);
	if (!PQsendQueryParams(connection, sql, nparams, NULL, params, NULL, NULL, 0))
		return NULL;
	return await_result(connection);
}

/* Returns true unless the result is an error or NULL. */
bool
succeeded(const PGresult *result)
{
	return PQresultStatus(result) != PGRES_FATAL_ERROR &&
		   PQresultStatus(result) != PGRES_BAD_RESPONSE;
}

/*
 * Frees a result, and returns false after reporting its error.  If "value" is given, it gets the
 * JSON in the result's first cell, or NULL.
 */
bool
take_result(PGconn *connection, PGresult *result, json_object **value)
{
	bool ok;

	if (value != NULL)
		*value = NULL;
	if (!(ok = succeeded(result)))
	{
		report_result(connection, result, NULL);
		strlcpy(last_sqlstate, or_else(PQresultErrorField(result, PG_DIAG_SQLSTATE), ""),
				sizeof(last_sqlstate));
		if (same_text(last_sqlstate, UNDEFINED_FUNCTION))
			complain("hint", "If the extension is older than this command, run "
							 "ALTER EXTENSION etlantic UPDATE.");
	}
	else if (value != NULL && PQntuples(result) > 0 && !PQgetisnull(result, 0, 0) &&
			 (*value = parse_json(PQgetvalue(result, 0, 0), PQgetlength(result, 0, 0))) == NULL)
		fail("could not read the server's answer as JSON");
	PQclear(result);
	return ok;
}

/* Runs a statement, and is then take_result(). */
bool
try_query_on(PGconn *connection, json_object **value, const char *sql, int nparams,
			 const char *const *params)
{
	PQExpBufferData text;
	const char *mark;
	PGresult *result;

	initPQExpBuffer(&text);
	for (; (mark = strstr(sql, EXTENSION_MARK)) != NULL; sql = mark + strlen(EXTENSION_MARK))
		appendPQExpBuffer(&text, "%.*s%s", (int) (mark - sql), sql, extension_schema);
	appendPQExpBufferStr(&text, sql);
	result = send_statement(connection, text.data, nparams, params);
	termPQExpBuffer(&text);
	return take_result(connection, result, value);
}

/* Runs a statement, and returns the JSON in its first cell, or NULL.  It exits after an error. */
json_object *
query_on(PGconn *connection, const char *sql, int nparams, const char *const *params)
{
	json_object *value;

	if (!try_query_on(connection, &value, sql, nparams, params))
		exit(EXIT_ERROR);
	return value;
}

/* Runs a statement and ignores its rows.  It exits after an error. */
void
execute_on(PGconn *connection, const char *sql, int nparams, const char *const *params)
{
	if (!try_query_on(connection, NULL, sql, nparams, params))
		exit(EXIT_ERROR);
}

/*
 * Runs a statement that takes no parameters, with each %I and %L replaced by the next value as a
 * name or a literal.  It exits after an error.
 */
void
execute_format(PGconn *connection, const char *format, int nvalues, const char *const *values)
{
	PQExpBuffer sql = createPQExpBuffer();
	const char *mark;
	PGresult *result;

	for (int i = 0; i < nvalues; i++, format = mark + 2)
	{
		char *quoted;

		mark = strchr(format, '%');
		Assert(mark != NULL && (mark[1] == 'I' || mark[1] == 'L'));
		quoted = (mark[1] == 'I' ? PQescapeIdentifier : PQescapeLiteral)(connection, values[i],
																		 strlen(values[i]));
		if (quoted == NULL)
			fail("%s", PQerrorMessage(connection));
		appendPQExpBuffer(sql, "%.*s%s", (int) (mark - format), format, quoted);
		PQfreemem(quoted);
	}
	appendPQExpBufferStr(sql, format);
	if (!succeeded(result = send_statement(connection, sql->data, NO_PARAMS)))
	{
		report_result(connection, result, NULL);
		exit(EXIT_ERROR);
	}
	PQclear(result);
	destroyPQExpBuffer(sql);
}

/* Asks the server whether the role's only right is "redacted". */
bool
reads_masked(void)
{
	return json_object_get_boolean(
		query("SELECT pg_catalog.to_json(etlantic.reads_masked())", NO_PARAMS));
}

static const char *
array_literal(int count, const char *const *texts)
{
	PQExpBufferData array;

	initPQExpBuffer(&array);
	appendPQExpBufferChar(&array, '{');
	for (int i = 0; i < count; i++)
		appendPGArray(&array, texts[i]);
	appendPQExpBufferChar(&array, '}');
	return array.data;
}

/* Returns the literal of a text[] with one element. */
const char *
array_of(const char *text)
{
	return array_literal(1, &text);
}

/* Returns the operands as the literal of a text[], or {*} if there are none. */
const char *
subjects_parameter(void)
{
	static const char *array;

	if (array == NULL && options.noperands > 0)
		array = array_literal(options.noperands, (const char *const *) options.operands);
	return or_else(array, "{*}");
}

/* Returns bytes as the text of a bytea parameter.  The caller frees it. */
char *
bytea_parameter(const PQExpBufferData *bytes)
{
	PQExpBufferData text;

	initPQExpBuffer(&text);
	appendPQExpBufferStr(&text, "\\x");
	append_hex(&text, bytes->data, bytes->len);
	if (PQExpBufferDataBroken(text))
		fail("out of memory");
	return text.data;
}
