/* A file of SQL DDL as a schema: it is run in a scratch database, and read from the catalogs. */
#include "postgres_fe.h"

#include "client/database.h"
#include "client/files.h"
#include "client/runner.h"
#include "client/scratch.h"
#include "client/sql_schema.h"
#include "client/terminal.h"
#include "client/whole_database.h"

/* The subjects that a file's #OBJECT names or, without one, its tables and views. */
#define CHOSEN_SUBJECTS                                                                            \
	ROWS("SELECT subject, observation::text::json AS observation"                                  \
		 " FROM etlantic.present_schemas(etlantic.patterns(ARRAY[coalesce($1, '*')]))"             \
		 " WHERE $1 IS NOT NULL OR pg_catalog.json_array_length("                                  \
		 "  observation::text::json -> 'fields') > 0 ORDER BY subject COLLATE \"C\"")

/* Returns the extension that a CREATE EXTENSION names, and sets its schema.  Else returns NULL. */
static const char *
created_extension(const Statement *statement, const char **schema)
{
	const char *text = skip_token(skip_token(statement->text));
	const char *name;

	if (!STARTS(statement, "CREATE EXTENSION "))
		return NULL;
	if (take_keyword(&text, "if"))
		text = skip_token(skip_token(text));
	name = take_name(&text);
	while (*text != '\0' && !take_keyword(&text, "schema"))
		text = skip_token(text);
	*schema = take_name(&text);
	return name;
}

/*
 * Installs an extension as a superuser, or moves one that etlantic brought.  It adds a schema that
 * it had to make to "made".
 */
static void
install_extension(PGconn *superuser, const char *name, const char *schema, json_object *made)
{
	json_object *known =
		query_on(superuser,
				 ROW("SELECT installed, v.schema FROM pg_available_extension_versions v"
					 " WHERE name = $1 ORDER BY installed DESC LIMIT 1"),
				 PARAMS(name));

	schema = or_else(text_of(known, "schema"), or_else(schema, "public"));
	if (query_on(superuser, "SELECT 1 FROM pg_namespace WHERE nspname = $1", PARAMS(schema)) ==
		NULL)
	{
		execute_format(superuser, "CREATE SCHEMA %I AUTHORIZATION %I",
					   PARAMS(schema, scratch_role()));
		put_text(made, schema, "");
	}
	if (!is_true(known, "installed"))
		execute_format(superuser, "CREATE EXTENSION %I SCHEMA %I CASCADE", PARAMS(name, schema));
	else if (strcmp(name, "pgcrypto") == 0)
		execute_format(superuser, "ALTER EXTENSION pgcrypto SET SCHEMA %I", PARAMS(schema));
}

/*
 * Installs the extensions that a file creates, and returns the schemas that it made for them, as
 * an object's keys.  Most need a superuser, so this comes before the file can plant anything
 * that their scripts would call.
 */
static json_object *
install_extensions(const char *dbname, const char *text)
{
	Script script = script_open(text);
	json_object *made = json_object_new_object();
	PGconn *superuser = NULL;
	Statement statement;

	for (size_t length; script_next(&script, true, &statement); free(statement.text))
	{
		const char *schema;
		const char *name = created_extension(&statement, &schema);

		if (STARTS(&statement, "COPY ") && copies_standard_input(&statement))
			script_copy_data(&script, &length);
		if (name == NULL || strcmp(name, "etlantic") == 0)
			continue;
		if (superuser == NULL)
			superuser = scratch_connect(dbname, NULL);
		install_extension(superuser, name, schema, made);
	}
	PQfinish(superuser);
	return made;
}

/* Returns true for a statement whose work is done, or that only a dump of etlantic itself has. */
static bool
is_done(const Statement *statement, json_object *made_schemas)
{
	const char *rest = skip_token(skip_token(statement->text));

	if (STARTS(statement, "CREATE SCHEMA "))
		return member(made_schemas, or_else(take_name(&rest), "")) != NULL &&
			   (*rest == ';' || *rest == '\0');
	return STARTS(statement, "CREATE EXTENSION ", "COMMENT ON EXTENSION ") ||
		   is_about_our_triggers(statement);
}

/*
 * Runs SQL in a new scratch database as an ordinary role, and returns that role's connection,
 * with its settings reset.  The extension is in the schema "public" there.  "path" is for
 * messages.
 */
PGconn *
load_sql(const char *path, const char *text)
{
	const char *dbname = scratch_create_database();
	json_object *made_schemas = install_extensions(dbname, text);
	Runner runner = {scratch_connect(dbname, scratch_role()), path, script_open(text), true, true};
	bool was_muted = notices_are_muted;
	Statement statement;

	notices_are_muted = true;
	for (; runner_next(&runner, &statement); free(statement.text))
	{
		progress("loading line %d", statement.line);
		if (!is_done(&statement, made_schemas))
			runner_run(&runner, &statement);
	}
	if (PQtransactionStatus(runner.connection) != PQTRANS_IDLE)
		fail("\"%s\" ends inside a transaction; add COMMIT", path);
	execute_on(runner.connection, "DISCARD ALL", NO_PARAMS);
	if (query_on(runner.connection,
				 "SELECT 1 FROM pg_catalog.pg_extension WHERE extname = 'etlantic'",
				 NO_PARAMS) == NULL)
		fail("\"%s\" drops the schema \"public\", which the scratch database needs; leave that out",
			 path);
	notices_are_muted = was_muted;
	return runner.connection;
}

/* Is load_sql() for a file, or for standard input if the path is "-". */
PGconn *
load_sql_file(const char *path)
{
	return load_sql(path, read_text_file(path));
}

/* Returns the observation of one object that SQL makes.  Without a name it must be the only table.
 */
json_object *
observe_sql(const char *path, const char *text, const char *object)
{
	PGconn *connection = load_sql(path, text);
	json_object *rows = query_on(connection, CHOSEN_SUBJECTS, PARAMS(object));

	PQfinish(connection);
	if (length_of(rows) == 0)
		fail("\"%s\" makes no %s", path, object != NULL ? psprintf("\"%s\"", object) : "table");
	if (length_of(rows) > 1)
		fail("\"%s\" makes %zu objects; pick one, as in %s#%s", path, length_of(rows), path,
			 text_of(item_at(rows, 0), "subject"));
	return member(item_at(rows, 0), "observation");
}

/* Returns the rows of etl_schema_compare() from all of one loaded file to all of another. */
json_object *
compare_sql(PGconn *baseline, PGconn *candidate)
{
	json_object *snapshot = query_on(
		baseline,
		ROW("SELECT coalesce(pg_catalog.array_agg(file), '{}')::text AS files,"
			" coalesce(pg_catalog.array_agg(pg_catalog.convert_to(document, 'UTF8')), '{}')::text"
			" AS documents FROM public.etl_schema_snapshot()"),
		NO_PARAMS);

	return query_on(
		candidate,
		ROWS("SELECT * FROM public.etl_schema_compare($1::text[], $2::bytea[], '{*}', $3, $4)"),
		PARAMS(text_of(snapshot, "files"), text_of(snapshot, "documents"), STRIPPING));
}
