/*
 * A PostgreSQL server without the extension, as a source.
 *
 * Its catalogs are loaded into a database of the scratch server, where the extension's inspector
 * reads them.  A round that finds the source's stamp and the history as the last one left them has
 * nothing to do.  The command's cache remembers those.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "client/database.h"
#include "client/options.h"
#include "client/scratch.h"
#include "client/scratch_cache.h"
#include "client/source.h"
#include "client/source_catalogs.h"
#include "client/terminal.h"
#include "compat.h"
#include "fe_utils/string_utils.h"

#define OLDEST_SOURCE 13
#define MAX_DETAILS 10

/* It is no part of the extension, so that no other database has it. */
#define DECLARE_INSPECTOR                                                                          \
	"CREATE FUNCTION public.inspect_source(text[], integer)"                                       \
	" RETURNS TABLE (name text, observation text, problem text)"                                   \
	" AS 'etlantic', 'etl_source_subjects' LANGUAGE c STRICT"

#define UNDER_PREFIX "pg_catalog.starts_with(subject, $1)"

/* A removal whose grace is over needs a round, though nothing has changed. */
#define HISTORY_STAMP                                                                              \
	"SELECT pg_catalog.json_build_array(count(*), extract(epoch FROM max(recorded_at)),"           \
	" count(*) FILTER (WHERE grace_until < pg_catalog.now()))"                                     \
	" FROM etlantic.version_log WHERE " UNDER_PREFIX

/*
 * The names that the source has ($2) or had, and that the patterns match.  A name with a slash is
 * another source's, unless it is an operator's.  Each says whether release 0.1.0 recorded its
 * latest version, which gave it a context.
 */
#define CHOSEN_NAMES                                                                               \
	"SELECT name, h.context IS NOT NULL AS is_old, h.name IS NULL AS is_new"                       \
	" FROM (SELECT pg_catalog.json_object_keys($2) COLLATE \"C\") n (name) FULL JOIN"              \
	"  (SELECT DISTINCT ON (subject) substr(subject, length($1) + 1), context, mode"               \
	"   FROM etlantic.version_log WHERE " UNDER_PREFIX " ORDER BY subject, version DESC)"          \
	"  h (name, context, mode) USING (name)"                                                       \
	" WHERE etlantic.matches(name, (SELECT etlantic.patterns($3))) AND (n.name IS NOT NULL OR"     \
	"  h.mode IN ('monitor', 'baseline') AND"                                                      \
	"  regexp_replace(name, '\"[^\"]*\"', 'q', 'g') ~ '^(\\w+\\.operator:|[^/]+$)')"               \
	" ORDER BY name"

/* Returns the usual start of its subjects' names: a URI without user or password. */
static char *
uri_of(PGconn *source)
{
	const char *host = PQhost(source);
	bool is_socket = host[0] == '/' || host[0] == '@';

	return psprintf(!is_socket && strchr(host, ':') != NULL ? "postgresql://[%s]:%s/%s/"
															: "postgresql://%s:%s/%s/",
					is_socket ? "localhost" : host, PQport(source), PQdb(source));
}

static bool
check_version(PGconn *source)
{
	int major = PQserverVersion(source) / 10000;

	if (major < OLDEST_SOURCE)
		complain("error", "the source must be PostgreSQL %d or later", OLDEST_SOURCE);
	else if (major > ETL_MAJOR_VERSION)
		warn_of_source("the source is PostgreSQL %d, and this command is built for %d: options that"
					   " only the newer has are not observed",
					   major, ETL_MAJOR_VERSION);
	return major >= OLDEST_SOURCE;
}

/* Returns the cache's entry that stands for a finished round, or NULL. */
static char *
entry_of_round(const char *prefix, const char *stamp)
{
	json_object *history;
	char *description;
	char *name;

	if (!try_query(&history, HISTORY_STAMP, PARAMS(prefix)))
		return NULL;
	description = psprintf("%s %d\n%s\n%s\n%s\n%s", ETL_VERSION, ETL_MAJOR_VERSION, prefix,
						   subjects_parameter(), stamp, json_text(history));
	name = cache_name("round", description);
	free(description);
	json_object_put(history);
	return name;
}

/* Returns the rows of inspect_source(), or NULL. */
static PGresult *
inspect_catalogs(const SourceCatalogs *catalogs)
{
	const char *name = scratch_create_database();
	PGconn *copy = scratch_connect(name, NULL);
	PGresult *rows;

	progress("inspecting the source");
	execute_on(copy, DECLARE_INSPECTOR, NO_PARAMS);
	execute_on(copy, "SET allow_system_table_mods = on", NO_PARAMS);
	rows = send_statement(copy, "SELECT * FROM public.inspect_source($1, $2)",
						  PARAMS(catalogs->rows.data, json_text(catalogs->identity)));
	if (!succeeded(rows))
	{
		report_result(copy, rows, "could not inspect the source");
		PQclear(rows);
		rows = NULL;
	}
	PQfinish(copy);
	execute_format(scratch_server(), "DROP DATABASE %I WITH (FORCE)", PARAMS(name));
	return rows;
}

/* Returns the "observation" or "problem" of each subject by name, and appends the other problems.
 */
static json_object *
subjects_in(const PGresult *rows, json_object *details)
{
	json_object *subjects = json_object_new_object();

	for (int i = 0; i < PQntuples(rows); i++)
	{
		int column = PQgetisnull(rows, i, 1) ? 2 : 1;

		if (PQgetisnull(rows, i, 0))
			json_object_array_add(details, json_object_new_string(PQgetvalue(rows, i, column)));
		else
			put_text(put(subjects, PQgetvalue(rows, i, 0), json_object_new_object()),
					 PQfname(rows, column), PQgetvalue(rows, i, column));
	}
	return subjects;
}

/* Returns the rows of CHOSEN_NAMES, each with what was found of it; or NULL. */
static json_object *
choose_names(const char *prefix, json_object *subjects)
{
	json_object *names = json_object_new_object();
	json_object *chosen;

	json_object_object_foreach(subjects, name, subject)
		put(names, name, json_object_new_boolean(subject != NULL));
	try_query(&chosen, ROWS(CHOSEN_NAMES), PARAMS(prefix, json_text(names), subjects_parameter()));
	json_object_put(names);
	foreach_item(row, chosen)
	{
		json_object *found = member(subjects, text_of(row, "name"));

		put(row, "observation", json_object_get(member(found, "observation")));
		put(row, "problem", json_object_get(member(found, "problem")));
	}
	return chosen;
}

/* Reports the subjects that could not be inspected, and returns false if there are any. */
static bool
report_problems(const char *prefix, json_object *chosen, json_object *details)
{
	bool ok = true;

	foreach_item(row, chosen)
	{
		if (member(row, "problem") == NULL)
			continue;
		complain("error", "%s%s is not observed: %s", prefix, text_of(row, "name"),
				 text_of(row, "problem"));
		ok = false;
	}
	for (size_t i = 0; !ok && i < Min(length_of(details), MAX_DETAILS); i++)
		complain("detail", "%s", json_object_get_string(item_at(details, i)));
	return ok;
}

/* Calls etlantic.record_source(), and returns its rows or NULL. */
static json_object *
record_subjects(const char *prefix, json_object *chosen)
{
	PQExpBufferData arrays[3];
	PQExpBuffer names = &arrays[0];
	PQExpBuffer observations = &arrays[1];
	PQExpBuffer baselines = &arrays[2];
	json_object *versions;

	for (size_t i = 0; i < lengthof(arrays); i++)
	{
		initPQExpBuffer(&arrays[i]);
		appendPQExpBufferChar(&arrays[i], '{');
	}
	foreach_item(row, chosen)
	{
		if (member(row, "problem") != NULL || is_true(row, "is_left_alone"))
			continue;
		if (member(row, "observation") != NULL)
			appendPGArray(observations, text_of(row, "observation"));
		else
			appendPQExpBufferStr(observations, names->len > 1 ? ",NULL" : "NULL");
		appendPGArray(names, text_of(row, "name"));
		if (is_true(row, "is_baseline"))
			appendPGArray(baselines, text_of(row, "name"));
	}
	for (size_t i = 0; i < lengthof(arrays); i++)
		appendPQExpBufferChar(&arrays[i], '}');
	progress("recording %zu subjects", length_of(chosen));
	try_query(&versions, ROWS("SELECT * FROM etlantic.record_source($1, $2, $3, $4)"),
			  PARAMS(prefix, names->data, observations->data, baselines->data));
	for (size_t i = 0; i < lengthof(arrays); i++)
		termPQExpBuffer(&arrays[i]);
	return versions;
}

static bool
record_chosen(const char *prefix, json_object *chosen, json_object *changes)
{
	json_object *versions = record_subjects(prefix, chosen);
	bool ok = versions != NULL && append_changes(changes, versions);

	foreach_item(version, versions)
	{
		if (member(version, "problem") == NULL)
			continue;
		complain("error", "%s is not recorded: %s", text_of(version, "subject"),
				 text_of(version, "problem"));
		ok = false;
	}
	json_object_put(versions);
	return ok;
}

static bool
record_catalogs(PGconn *source, const char *prefix, const SourceCatalogs *catalogs,
				json_object *changes)
{
	PGresult *rows = inspect_catalogs(catalogs);
	json_object *details = json_object_new_array();
	json_object *subjects = subjects_in(rows, details);
	json_object *chosen = rows != NULL ? choose_names(prefix, subjects) : NULL;
	bool ok = chosen != NULL && continue_old_history(source, prefix, chosen, changes);

	if (ok)
	{
		ok = report_problems(prefix, chosen, details);
		ok &= record_chosen(prefix, chosen, changes);
	}
	PQclear(rows);
	json_object_put(chosen);
	json_object_put(subjects);
	json_object_put(details);
	return ok;
}

/* Reads and records the whole source.  If nothing went wrong, the cache learns of the round. */
static bool
observe_whole(PGconn *source, const char *prefix, json_object *changes)
{
	SourceCatalogs catalogs;
	bool ok = read_source_catalogs(source, &catalogs) &&
			  record_catalogs(source, prefix, &catalogs, changes);
	char *entry = ok ? entry_of_round(prefix, catalogs.stamp) : NULL;
	int file = entry != NULL ? cache_create(entry) : -1;

	if (file >= 0)
		cache_finish(entry, file, true);
	free(entry);
	free_source_catalogs(&catalogs);
	return ok;
}

static bool
observe_if_changed(PGconn *source, const char *prefix, json_object *changes)
{
	char *stamp = read_source_stamp(source);
	char *entry = stamp != NULL ? entry_of_round(prefix, stamp) : NULL;
	int file = entry != NULL ? cache_open(entry) : -1;
	bool ok = file >= 0 || (entry != NULL && observe_whole(source, prefix, changes));

	if (file >= 0)
		close(file);
	free(entry);
	free(stamp);
	return ok;
}

/* Returns whether read_source_observations() sees all that a server can hold. */
bool
can_read_whole_source(PGconn *source)
{
	int major = PQserverVersion(source) / 10000;

	return scratch_is_private() && major >= OLDEST_SOURCE && major <= ETL_MAJOR_VERSION;
}

/* Returns all of a server's observations as an array for a query.  It exits after an error. */
const char *
read_source_observations(PGconn *source)
{
	PQExpBuffer observations = createPQExpBuffer();
	SourceCatalogs catalogs;
	PGresult *rows = read_source_catalogs(source, &catalogs) ? inspect_catalogs(&catalogs) : NULL;
	json_object *details = json_object_new_array();
	json_object *subjects = subjects_in(rows, details);
	json_object *found = json_object_new_array();

	appendPQExpBufferChar(observations, '{');
	json_object_object_foreach(subjects, name, subject)
	{
		put_text(subject, "name", name);
		json_object_array_add(found, json_object_get(subject));
		if (member(subject, "observation") != NULL)
			appendPGArray(observations, text_of(subject, "observation"));
	}
	appendPQExpBufferChar(observations, '}');
	if (rows == NULL || !report_problems("", found, details))
		exit(EXIT_ERROR);
	free_source_catalogs(&catalogs);
	PQclear(rows);
	return observations->data;
}

/* Records the subjects of the server that --source names. */
bool
observe_postgresql(json_object *changes)
{
	PGconn *source;
	char *uri;
	char *prefix;
	bool ok;

	if (!scratch_is_private())
		fail("--source needs the private scratch server; leave out --scratch");
	if ((source = open_connection(options.source, "--source", false)) == NULL)
		return false;
	prefix = source_prefix(uri = uri_of(source));
	if ((ok = check_version(source) && try_source_lock(prefix, true)))
	{
		ok = observe_if_changed(source, prefix, changes);
		ok &= try_source_lock(prefix, false);
	}
	PQfinish(source);
	free(prefix);
	free(uri);
	return ok;
}
