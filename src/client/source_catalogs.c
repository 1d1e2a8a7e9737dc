/* Reading one snapshot of a source's catalogs, without getting in the way of its users. */
#include "postgres_fe.h"

#include "client/database.h"
#include "client/source_catalogs.h"
#include "client/source_queries.h"
#include "client/terminal.h"
#include "fe_utils/string_utils.h"

/*
 * Printing a tree takes the lock that a SELECT takes on the tables that it names.  A batch releases
 * its locks, and waits for one far less long than it takes a server to look for a deadlock.
 */
#define TREES_IN_BATCH 100
#define TREE_LOCK_TIMEOUT "100ms"

#define ATTEMPTS 3
#define PAUSE_US 500000

/* With these, the SQL of a tree can be parsed by any version, and means the same there. */
#define SETTINGS                                                                                   \
	"SELECT pg_catalog.set_config(name, value, true) FROM (VALUES"                                 \
	" ('search_path', 'pg_catalog, pg_temp'), ('quote_all_identifiers', 'on'), ('jit', 'off'),"    \
	" ('TimeZone', 'UTC'), ('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'),"                   \
	" ('extra_float_digits', '3'), ('lc_monetary', 'C'), ('standard_conforming_strings', 'on'),"   \
	" ('array_nulls', 'on'), ('enable_tidscan', 'on'), ('max_parallel_workers_per_gather', '0'),"  \
	" ('lock_timeout', '30s')) s (name, value)"

/* The type of each column, by catalog.  Names that would need quotes are no server's own. */
#define COLUMNS                                                                                    \
	"SELECT json_object_agg(relname, (SELECT json_object_agg(attname, typname ORDER BY attnum)"    \
	"  FROM pg_attribute JOIN pg_type t ON t.oid = atttypid"                                       \
	"  WHERE attrelid = c.oid AND attnum > 0 AND attname ~ '^[a-z][a-z0-9_]*$'))"                  \
	" FROM pg_class c WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r'"

/* It is the same on a standby.  A service may hide the cluster's identifier. */
#define MAY_READ_CLUSTER "SELECT to_json(has_function_privilege('pg_control_system()', 'EXECUTE'))"
#define IDENTITY(cluster)                                                                          \
	"SELECT hashtext(concat(" cluster ", ' ', oid) COLLATE \"C\") FROM pg_database"                \
	" WHERE datname = current_database()"

typedef struct Reading
{
	PGconn *source;
	json_object *columns;
	SourceCatalogs *catalogs;
	bool lacks_trees;
} Reading;

/* Runs a query, and returns its result or NULL. */
static PGresult *
rows_of(PGconn *source, const char *sql)
{
	PGresult *result = send_statement(source, sql, NO_PARAMS);

	if (succeeded(result))
		return result;
	report_result(source, result, "could not read the source's catalogs");
	PQclear(result);
	return NULL;
}

static char *
stamp_of(const Reading *reading)
{
	PQExpBuffer sql = createPQExpBuffer();
	PGresult *result;
	char *stamp;

	appendPQExpBuffer(sql, "SELECT concat_ws(' ', '%s', version()",
					  json_text(reading->catalogs->identity));
	for (const SourceCatalog *catalog = source_catalogs; catalog->name != NULL; catalog++)
	{
		if (member(reading->columns, catalog->name) == NULL)
			continue;
		appendPQExpBufferStr(sql, ", (");
		append_stamp_query(sql, catalog);
		appendPQExpBufferChar(sql, ')');
	}
	appendPQExpBufferChar(sql, ')');
	result = rows_of(reading->source, sql->data);
	stamp = PQntuples(result) == 1 ? pg_strdup(PQgetvalue(result, 0, 0)) : NULL;
	PQclear(result);
	destroyPQExpBuffer(sql);
	return stamp;
}

/* Begins the transaction, and reads the identity and the stamp of its snapshot. */
static bool
begin_reading(Reading *reading)
{
	PGconn *source = reading->source;
	SourceCatalogs *catalogs = reading->catalogs;
	json_object *may_read = NULL;
	bool ok;

	*catalogs = (SourceCatalogs){0};
	initPQExpBuffer(&catalogs->rows);
	ok = try_query_on(source, NULL, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NO_PARAMS) &&
		 try_query_on(source, NULL, SETTINGS, NO_PARAMS) &&
		 try_query_on(source, &reading->columns, COLUMNS, NO_PARAMS) &&
		 try_query_on(source, &may_read, MAY_READ_CLUSTER, NO_PARAMS) &&
		 try_query_on(source, &catalogs->identity,
					  json_object_get_boolean(may_read)
						  ? IDENTITY("(pg_control_system()).system_identifier")
						  : IDENTITY("datname"),
					  NO_PARAMS);
	json_object_put(may_read);
	if (ok && !json_object_is_type(catalogs->identity, json_type_int))
		fail("the source gave no number for its identity");
	return ok && (catalogs->stamp = stamp_of(reading)) != NULL;
}

static void
end_reading(const Reading *reading)
{
	PQclear(send_statement(reading->source, "ROLLBACK", NO_PARAMS));
	json_object_put(reading->columns);
}

/* Puts a space and its SQL, or "!" and why there is none, after the hash of a tree. */
static bool
complete_tree(Reading *reading, PGresult *rows, int row, int column, const char *sql,
			  const char *problem)
{
	char *text = psprintf("%s%c%s", PQgetvalue(rows, row, column), sql != NULL ? ' ' : '!',
						  or_else(sql, or_else(problem, "it was dropped while it was read")));
	bool ok = PQsetvalue(rows, row, column, text, (int) strlen(text));

	reading->lacks_trees |= sql == NULL;
	free(text);
	return ok;
}

/* Prints the trees of some rows.  If that fails, it tries the two halves, down to single rows. */
static bool
print_trees(Reading *reading, const char *sql, PGresult *rows, int column, const int *batch,
			int count)
{
	PQExpBuffer places = createPQExpBuffer();
	PGresult *printed;
	bool ok;

	appendPQExpBufferChar(places, '{');
	for (int i = 0; i < count; i++)
		appendPGArray(places, PQgetvalue(rows, batch[i], PQnfields(rows) - 1));
	appendPQExpBufferChar(places, '}');
	printed = send_statement(reading->source, sql, PARAMS(places->data));
	destroyPQExpBuffer(places);
	ok = try_query_on(reading->source, NULL, "ROLLBACK TO unlocked", NO_PARAMS);
	if (PQntuples(printed) != count && count > 1)
		ok = ok && print_trees(reading, sql, rows, column, batch, count / 2) &&
			 print_trees(reading, sql, rows, column, batch + count / 2, count - count / 2);
	else
	{
		for (int i = 0; ok && i < count; i++)
			ok = complete_tree(reading, rows, batch[i], column,
							   i < PQntuples(printed) && !PQgetisnull(printed, i, 0)
								   ? PQgetvalue(printed, i, 0)
								   : NULL,
							   PQresultErrorField(printed, PG_DIAG_MESSAGE_PRIMARY));
	}
	PQclear(printed);
	return ok;
}

static bool
print_column_of_trees(Reading *reading, const SourceCatalog *catalog, PGresult *rows, int column)
{
	PQExpBuffer sql = createPQExpBuffer();
	int batch[TREES_IN_BATCH];
	int count = 0;
	bool ok = true;

	append_tree_query(sql, catalog, PQfname(rows, column));
	for (int row = 0; ok && row < PQntuples(rows); row++)
	{
		if (!PQgetisnull(rows, row, column) && strcmp(PQgetvalue(rows, row, column), "<>") != 0)
			batch[count++] = row;
		if (count == TREES_IN_BATCH || (count > 0 && row == PQntuples(rows) - 1))
		{
			ok = print_trees(reading, sql->data, rows, column, batch, count);
			count = 0;
		}
	}
	destroyPQExpBuffer(sql);
	return ok;
}

static void
append_rows(PQExpBuffer out, const char *name, const PGresult *rows)
{
	appendPGArray(out, name);
	appendPQExpBuffer(out, ",%d,%d", PQnfields(rows), PQntuples(rows));
	for (int column = 0; column < PQnfields(rows); column++)
		appendPGArray(out, PQfname(rows, column));
	for (int row = 0; row < PQntuples(rows); row++)
	{
		for (int column = 0; column < PQnfields(rows); column++)
		{
			if (PQgetisnull(rows, row, column))
				appendPQExpBufferStr(out, ",NULL");
			else
				appendPGArray(out, PQgetvalue(rows, row, column));
		}
	}
}

static bool
read_catalog(Reading *reading, const SourceCatalog *catalog, json_object *columns)
{
	PQExpBuffer sql = createPQExpBuffer();
	PGresult *rows;
	bool ok;

	append_rows_query(sql, catalog, columns);
	ok = (rows = rows_of(reading->source, sql->data)) != NULL;
	for (int column = 0; ok && column < PQnfields(rows); column++)
	{
		if (has_text(columns, PQfname(rows, column), "pg_node_tree"))
			ok = print_column_of_trees(reading, catalog, rows, column);
	}
	if (ok)
		append_rows(&reading->catalogs->rows, catalog->name, rows);
	PQclear(rows);
	destroyPQExpBuffer(sql);
	return ok;
}

static bool
read_snapshot(Reading *reading)
{
	bool ok = begin_reading(reading) &&
			  try_query_on(reading->source, NULL,
						   "SET LOCAL lock_timeout = '" TREE_LOCK_TIMEOUT "'", NO_PARAMS) &&
			  try_query_on(reading->source, NULL, "SAVEPOINT unlocked", NO_PARAMS);

	appendPQExpBufferChar(&reading->catalogs->rows, '{');
	for (const SourceCatalog *catalog = source_catalogs; ok && catalog->name != NULL; catalog++)
	{
		progress("reading %s", catalog->name);
		if (member(reading->columns, catalog->name) != NULL)
			ok = read_catalog(reading, catalog, member(reading->columns, catalog->name));
	}
	appendPQExpBufferChar(&reading->catalogs->rows, '}');
	if (PQExpBufferDataBroken(reading->catalogs->rows))
		fail("out of memory");
	end_reading(reading);
	return ok;
}

/* Returns a text that is another whenever read_source_catalogs() would give other rows. */
char *
read_source_stamp(PGconn *source)
{
	SourceCatalogs catalogs;
	Reading reading = {source, .catalogs = &catalogs};
	char *stamp = begin_reading(&reading) ? pg_strdup(catalogs.stamp) : NULL;

	end_reading(&reading);
	free_source_catalogs(&catalogs);
	return stamp;
}

/*
 * Fills "catalogs", which the caller frees in any case.  A server prints trees with the names of
 * the moment, and not of the snapshot.  So it reads again if the catalogs have changed meanwhile,
 * or a table was locked.  It uses the last attempt as it is.
 */
bool
read_source_catalogs(PGconn *source, SourceCatalogs *catalogs)
{
	for (int attempt = 1;; attempt++)
	{
		Reading reading = {source, .catalogs = catalogs};
		char *stamp;
		bool is_settled;

		if (!read_snapshot(&reading) || (stamp = read_source_stamp(source)) == NULL)
			return false;
		is_settled = strcmp(stamp, catalogs->stamp) == 0;
		free(stamp);
		if ((is_settled && !reading.lacks_trees) || attempt == ATTEMPTS)
			return true;
		free_source_catalogs(catalogs);
		pg_usleep(PAUSE_US);
	}
}

/* Frees what read_source_catalogs() gave. */
void
free_source_catalogs(SourceCatalogs *catalogs)
{
	free(catalogs->stamp);
	json_object_put(catalogs->identity);
	termPQExpBuffer(&catalogs->rows);
}
