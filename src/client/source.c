/* monitor --source: the tables of a server that has no extension, as outside subjects. */
#include "postgres_fe.h"

#include "client/actions.h"
#include "client/database.h"
#include "client/options.h"
#include "client/terminal.h"

/* The parts of a name are quoted as in any subject. */
#define PART(name)                                                                                 \
	"CASE WHEN " name " ~ '^[a-z_][a-z0-9_]*$' THEN " name "::text"                                \
	" ELSE '\"' || replace(" name ", '\"', '\"\"') || '\"' END"

/*
 * information_schema hides the columns that a role has no privilege on, and that
 * must not look like their removal.  So the catalog counts them.
 */
#define SOURCE_TABLES                                                                                          \
	"WITH shown AS MATERIALIZED (SELECT table_schema, table_name, count(*) AS count,"                          \
	"   json_agg(c ORDER BY ordinal_position)::text AS columns FROM information_schema.columns c"              \
	"  WHERE table_schema NOT IN ('pg_catalog', 'information_schema') GROUP BY 1, 2)"                          \
	" SELECT " PART("n.nspname") " || '.' || " PART(                                                           \
		"r.relname") " AS name, s.columns,"                                                                    \
					 "  coalesce(s.count, 0) < (SELECT count(*) FROM pg_attribute"                             \
					 "    WHERE attrelid = r.oid AND attnum > 0 AND NOT attisdropped) AS hidden"               \
					 " FROM pg_class r JOIN pg_namespace n ON n.oid = r.relnamespace"                          \
					 "  LEFT JOIN shown s ON s.table_schema = n.nspname AND s.table_name = r.relname"          \
					 " WHERE r.relkind IN ('r', 'p', 'v', 'f') AND NOT r.relispartition"                       \
					 "  AND r.relpersistence <> 't' AND n.nspname NOT IN ('pg_catalog', 'information_schema')" \
					 "  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass"            \
					 "    AND objid = r.oid AND deptype = 'e') ORDER BY 1"

/* Those that the source has, and those that it had; $3 is the start of their subjects. */
#define CHOSEN_NAMES                                                                               \
	"SELECT name FROM (SELECT pg_catalog.json_array_elements_text($1) COLLATE \"C\""               \
	"  UNION SELECT substr(subject, length($3) + 1) FROM etlantic.subjects"                        \
	"  WHERE starts_with(subject, $3)"                                                             \
	"    AND substr(subject, length($3) + 1) ~ '^([a-z0-9_]+|(\"[^\"]*\")+)\\.([a-z0-9_]+$|\")')"  \
	" n (name) WHERE etlantic.matches(name, (SELECT etlantic.patterns($2))) ORDER BY 1"

/*
 * Returns what the source's subjects start with: --source-name, or a URI without user or
 * password.
 */
static char *
subject_prefix(PGconn *source)
{
	const char *host = PQhost(source);
	const char *name = options.source_name;
	bool is_socket = host[0] == '/' || host[0] == '@';

	if (name != NULL && strstr(name, "://") == NULL)
		fail("--source-name must be a URI, such as rds://billing");
	if (name != NULL)
		return psprintf("%s%s", name, name[strlen(name) - 1] == '/' ? "" : "/");
	return psprintf(!is_socket && strchr(host, ':') != NULL ? "postgresql://[%s]:%s/%s/"
															: "postgresql://%s:%s/%s/",
					is_socket ? "localhost" : host, PQport(source), PQdb(source));
}

/*
 * Returns the source's tables and their columns, or NULL after reporting an error.  It
 * fixes the settings first, so that a default prints the same for every role and on every
 * day.
 */
static json_object *
read_tables(PGconn *source)
{
	json_object *tables = NULL;

	if (try_query_on(source, NULL, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NO_PARAMS) &&
		try_query_on(source, NULL,
					 "SELECT pg_catalog.set_config(name, value, true) FROM (VALUES"
					 " ('search_path', 'pg_catalog'), ('TimeZone', 'UTC'), ('DateStyle', 'ISO'),"
					 " ('IntervalStyle', 'postgres'), ('lock_timeout', '30s'), ('jit', 'off'))"
					 " s (name, value)",
					 NO_PARAMS))
		try_query_on(source, &tables, ROWS(SOURCE_TABLES), NO_PARAMS);
	return tables;
}

/*
 * Records one table, or that it is gone if "table" is NULL, and appends its changes.  Each
 * has its own transaction, so that a failure holds up no other.  Returns false after
 * reporting an error.
 */
static bool
record_table(json_object *changes, const char *prefix, const char *name, json_object *table)
{
	char *subject = psprintf("%s%s", prefix, name);
	json_object *rows = NULL;
	bool ok = true;

	if (is_true(table, "hidden"))
		complain("warning", "%s is not observed: the source's role may not see all its columns",
				 subject);
	else
		ok = try_query(&rows, ROWS("SELECT * FROM etlantic.record_table($1, $2)"),
					   PARAMS(subject, text_of(table, "columns")));
	foreach_item(row, rows)
		add_shared(changes, row);
	json_object_put(rows);
	free(subject);
	return ok;
}

/*
 * Records each table that the source has or had and that the patterns match.  Returns
 * false if any failed.
 */
static bool
record_tables(json_object *changes, const char *prefix, json_object *tables)
{
	json_object *by_name = json_object_new_object();
	json_object *names = json_object_new_array();
	json_object *chosen;
	bool ok;

	foreach_item(table, tables)
	{
		put(by_name, text_of(table, "name"), json_object_get(table));
		add_shared(names, member(table, "name"));
	}
	ok = try_query(&chosen, ROWS(CHOSEN_NAMES),
				   PARAMS(json_text(names), subjects_parameter(), prefix));
	for (size_t i = 0; i < length_of(chosen) && PQstatus(database) == CONNECTION_OK; i++)
	{
		const char *name = text_of(item_at(chosen, i), "name");

		progress("recording table %zu of %zu", i + 1, length_of(chosen));
		ok &= record_table(changes, prefix, name, member(by_name, name));
	}
	json_object_put(chosen);
	json_object_put(names);
	json_object_put(by_name);
	return ok;
}

/*
 * Records the tables of --source, and appends their changes.  Returns false after
 * reporting an error.
 */
bool
observe_source(json_object *changes)
{
	PGconn *source = open_connection(options.source, "--source", false);
	json_object *tables;
	char *prefix;
	bool ok;

	if (source == NULL)
		return false;
	prefix = subject_prefix(source);
	tables = read_tables(source);
	PQfinish(source);
	ok = tables != NULL && record_tables(changes, prefix, tables);
	json_object_put(tables);
	free(prefix);
	return ok;
}
