/* monitor: reconcile, sync sinks and deliver notifications, once or for ever. */
#include "postgres_fe.h"

#include <unistd.h>

#include "client/actions.h"
#include "client/changes.h"
#include "client/database.h"
#include "client/files.h"
#include "client/findings.h"
#include "client/notifier.h"
#include "client/options.h"
#include "client/page.h"
#include "client/processes.h"
#include "client/source.h"
#include "client/terminal.h"

#define MAX_POLL_MS 500
#define RECONNECT_MS 5000
#define MAX_ID_DIGITS 18

/* The last notification that was delivered. */
static char cursor[MAX_ID_DIGITS + 2];

/* Notes the id of the last delivered notification, also in the file of --cursor. */
static void
move_cursor(const char *id)
{
	strlcpy(cursor, id, sizeof(cursor));
	if (options.cursor != NULL)
		replace_file(options.cursor, cursor);
}

/* Reads the cursor from its file or, without one, starts after the latest notification. */
static void
start_cursor(void)
{
	char *text;
	size_t digits;

	if (options.cursor == NULL || access(options.cursor, F_OK) != 0)
	{
		move_cursor(
			json_text(query("SELECT coalesce(max(id), 0) FROM etlantic.notifications", NO_PARAMS)));
		return;
	}
	text = read_text_file(options.cursor);
	digits = strspn(text, "0123456789");
	if (digits == 0 || digits > MAX_ID_DIGITS || text[digits + strspn(text + digits, " \r\n")])
		fail("\"%s\" must hold a notification's id, or 0", options.cursor);
	strlcpy(cursor, text, digits + 1);
	free(text);
}

/*
 * Gives a notification to the user's --exec command, only as input.  Returns false, after
 * reporting it, if the command fails.
 */
static bool
deliver_notification(json_object *notification)
{
	PQExpBufferData line;
	const char *failure;

	initPQExpBuffer(&line);
	append_json(&line, json_text(notification));
	failure = pipe_to_command(options.exec, line.data);
	termPQExpBuffer(&line);
	if (failure != NULL)
		complain("error", "notification %s was not delivered: %s", text_of(notification, "id"),
				 failure);
	return failure == NULL;
}

/*
 * Writes a round's changes, and its notifications unless --exec takes them.  Only a round that
 * looked at everything says that there are none.
 */
static void
print_round(json_object *result, bool is_complete)
{
	static const Column columns[] = {{"id", STYLE_PROSE, "notification"},
									 {"notified_at", STYLE_PROSE, "time"},
									 {"event"},
									 {"action", STYLE_WORD},
									 {"request"},
									 {"message"},
									 {NULL}};
	json_object *changes = member(result, "changes");

	if (!page_begin("Monitor", result, changes))
		return;
	if (length_of(changes) > 0 || (options.every == NULL && is_complete))
		page_changes(changes);
	if (options.exec == NULL)
		page_table(member(result, "notifications"), columns);
	page_end();
}

static bool
has_scheme(const char *source, const char *scheme)
{
	return pg_strncasecmp(source, scheme, strlen(scheme)) == 0;
}

/* A folder is written with a slash, so that a stray one cannot stand in for a database. */
static bool
observe_source(const char *source, json_object *changes)
{
	const char *mark = source + strcspn(source, ":=/");

	if (has_scheme(source, "http://") || has_scheme(source, "https://"))
		return observe_registry(source, changes);
	if (has_scheme(source, "file:///"))
		return observe_folder(source + strlen("file://"), changes);
	if (*mark == '/' || strcmp(source, ".") == 0)
		return observe_folder(source, changes);
	if (strncmp(mark, "://", 3) == 0 && !has_scheme(source, "postgres"))
		fail("--source takes a PostgreSQL connection, a registry's URL or a local folder");
	return observe_postgresql(changes);
}

/*
 * Runs etl_schema_monitor(), observes --source and syncs the sinks, and appends the
 * changes found.  Each part runs even if one before it failed; it then returns false.
 */
static bool
reconcile(json_object *changes)
{
	json_object *found;
	bool ok = try_query(&found, ROWS("SELECT * FROM @ext@.etl_schema_monitor()"), NO_PARAMS);

	foreach_item(change, found)
		add_shared(changes, change);
	json_object_put(found);
	if (options.source != NULL)
		ok &= observe_source(options.source, changes);
	if (!same_text(PQparameterStatus(database, "in_hot_standby"), "on"))
		ok &= sync_sinks();
	return ok;
}

/*
 * Reconciles if asked to, delivers the new notifications and returns an exit status.  One
 * that cannot be delivered holds back those after it, until the next round.
 */
static int
run_round(bool reconciles)
{
	json_object *result = json_object_new_object();
	json_object *changes = put(result, "changes", json_object_new_array());
	json_object *news = NULL;
	int warnings = incomplete_warnings;
	bool ok = !reconciles || reconcile(changes);
	int status;

	wake_routes();
	if (options.format != FORMAT_JSON)
		ok &= add_consumers(changes);
	ok &= try_query(&news, ROWS("SELECT * FROM etlantic.notifications WHERE id > $1 ORDER BY id"),
					PARAMS(cursor));
	put(result, "notifications", news != NULL ? news : json_object_new_array());
	if (length_of(changes) > 0 || (options.exec == NULL && length_of(news) > 0) ||
		(options.every == NULL && ok))
		print_round(result, ok && warnings == incomplete_warnings);
	for (size_t i = 0; i < length_of(news) && !interrupted; i++)
	{
		if (options.exec != NULL && !deliver_notification(item_at(news, i)))
		{
			ok = false;
			break;
		}
		move_cursor(text_of(item_at(news, i), "id"));
	}
	status = ok ? status_of(changes) : EXIT_ERROR;
	json_object_put(result);
	return status;
}

/*
 * Delivers notifications as they arrive, until the deadline or an interrupt.  It returns
 * sooner if the connection is lost.
 */
static void
listen_until(double deadline)
{
	while (!interrupted && milliseconds() < deadline)
	{
		bool is_woken = false;

		if (PQstatus(database) != CONNECTION_OK)
			deadline = Min(deadline, milliseconds() + RECONNECT_MS);
		for (PGnotify *signal; (signal = PQnotifies(database)) != NULL; PQfreemem(signal))
			is_woken = true;
		if (is_woken)
			run_round(false);
		else if (notify_until_readable(PQsocket(database),
									   (int) Min(Max(deadline - milliseconds(), 1), MAX_POLL_MS)))
			PQconsumeInput(database);
	}
}

/* Runs "monitor": one round or, with --every, rounds until it is interrupted. */
int
run_monitor(void)
{
	double period;

	if (options.source == NULL && (options.noperands > 0 || options.source_name != NULL))
		fail("patterns and --source-name need --source");
	if (options.every != NULL && options.format == FORMAT_HTML)
		fail("--every writes a stream, which cannot be HTML");
	start_cursor();
	if (options.notify != NULL)
		start_routes(options.notify);
	if (options.every == NULL)
	{
		int status = run_round(true);

		return drain_routes() ? status : EXIT_ERROR;
	}

	period = json_object_get_double(
		query("SELECT extract(epoch FROM $1::interval) * 1000", PARAMS(options.every)));
	if (period < 10)
		fail("--every must be at least 10 milliseconds");
	while (!interrupted)
	{
		if (PQstatus(database) == CONNECTION_OK || connect_database())
		{
			/* A standby refuses this, and is only polled. */
			PQclear(send_statement(database, "LISTEN etlantic", NO_PARAMS));
			run_round(true);
		}
		listen_until(milliseconds() + period);
	}
	stop_routes();
	return EXIT_CLEAR;
}
