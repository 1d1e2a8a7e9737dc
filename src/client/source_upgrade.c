/*
 * Continuing the history that release 0.1.0 recorded of a PostgreSQL source.
 *
 * That release read information_schema, which words many types in another way.  So each table is
 * compared once more as it did, and what the inspector sees then becomes a baseline.
 */
#include "postgres_fe.h"

#include "client/database.h"
#include "client/source.h"

/* The parts of a name are quoted as in any subject. */
#define PART(name)                                                                                 \
	"CASE WHEN " name " ~ '^[a-z_][a-z0-9_]*$' THEN " name "::text"                                \
	" ELSE '\"' || replace(" name ", '\"', '\"\"') || '\"' END"
#define TABLE_NAME PART("n.nspname") " || '.' || " PART("r.relname")

/* information_schema hides the columns that a role has no privilege on, so the catalog counts them.
 */
#define SOURCE_TABLES                                                                               \
	"WITH shown AS MATERIALIZED (SELECT table_schema, table_name, count(*) AS count,"               \
	"  json_agg(c ORDER BY ordinal_position)::text AS columns FROM information_schema.columns c"    \
	"  WHERE table_schema NOT IN ('pg_catalog', 'information_schema') GROUP BY 1, 2)"               \
	" SELECT coalesce(json_object_agg(" TABLE_NAME ", json_build_object('columns', s.columns,"      \
	"  'hidden', coalesce(s.count, 0) < (SELECT count(*) FROM pg_attribute"                         \
	"    WHERE attrelid = r.oid AND attnum > 0 AND NOT attisdropped))), '{}')"                      \
	" FROM pg_class r JOIN pg_namespace n ON n.oid = r.relnamespace"                                \
	"  LEFT JOIN shown s ON s.table_schema = n.nspname AND s.table_name = r.relname"                \
	" WHERE r.relkind IN ('r', 'p', 'v', 'f') AND NOT r.relispartition AND r.relpersistence <> 't'" \
	"  AND n.nspname NOT IN ('pg_catalog', 'information_schema')"

/* That release recorded a dropped table as one without fields. */
#define WAS_DROPPED                                                                                \
	"SELECT pg_catalog.to_json(pg_catalog.json_array_length("                                      \
	"@ext@.etl_schema($1)::text::json -> 'fields') = 0)"

/* Returns the source's tables by name, as that release read them; or NULL. */
static json_object *
read_tables(PGconn *source)
{
	json_object *tables = NULL;

	if (try_query_on(source, NULL, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NO_PARAMS) &&
		try_query_on(source, NULL,
					 "SELECT pg_catalog.set_config(name, value, true) FROM (VALUES"
					 " ('search_path', 'pg_catalog'), ('TimeZone', 'UTC'), ('DateStyle', 'ISO'),"
					 " ('IntervalStyle', 'postgres'), ('lock_timeout', '500ms'), ('jit', 'off'))"
					 " s (name, value)",
					 NO_PARAMS))
		try_query_on(source, &tables, SOURCE_TABLES, NO_PARAMS);
	PQclear(send_statement(source, "ROLLBACK", NO_PARAMS));
	return tables;
}

static bool
compare_once_more(const char *subject, json_object *table, json_object *changes)
{
	json_object *rows = NULL;
	bool ok = true;

	if (is_true(table, "hidden"))
		warn_of_source("%s gets a baseline, and is not compared with what release 0.1.0 recorded:"
					   " the source's role may not see all its columns",
					   subject);
	else
		ok = try_query(&rows, ROWS("SELECT * FROM etlantic.record_table($1, $2)"),
					   PARAMS(subject, text_of(table, "columns")));
	foreach_item(row, rows)
		add_shared(changes, row);
	json_object_put(rows);
	return ok;
}

static bool
continue_subject(const char *prefix, json_object *row, json_object *tables, json_object *changes)
{
	char *subject = psprintf("%s%s", prefix, text_of(row, "name"));
	json_object *was_dropped;
	bool ok = true;

	if (member(row, "observation") != NULL)
	{
		ok = compare_once_more(subject, member(tables, text_of(row, "name")), changes);
		put(row, "is_baseline", json_object_new_boolean(true));
	}
	else if ((ok = try_query(&was_dropped, WAS_DROPPED, PARAMS(subject))))
		put(row, "is_left_alone", was_dropped);
	free(subject);
	return ok;
}

/*
 * Takes the rows of CHOSEN_NAMES in source_postgresql.c, and sets "is_baseline" or "is_left_alone"
 * in those that need it.  What that release could not see is no addition either.
 */
bool
continue_old_history(PGconn *source, const char *prefix, json_object *chosen, json_object *changes)
{
	json_object *tables = NULL;
	bool ok = true;

	foreach_item(row, chosen)
	{
		if (!is_true(row, "is_old"))
			continue;
		if (member(row, "observation") != NULL && tables == NULL &&
			(tables = read_tables(source)) == NULL)
			return false;
		ok = ok && continue_subject(prefix, row, tables, changes);
	}
	foreach_item(row, tables != NULL ? chosen : NULL)
	{
		json_object *table = member(tables, text_of(row, "name"));

		if (is_true(row, "is_new") && (table == NULL || is_true(table, "hidden")))
			put(row, "is_baseline", json_object_new_boolean(true));
	}
	json_object_put(tables);
	return ok;
}
