/*
 * Making the scratch copy of the connected database.
 *
 * The schema comes from pg_dump, and is then watched under the original's policy.  That much is
 * kept in the cache, under a stamp of the original's catalogs.  Rows never are.
 */
#include "postgres_fe.h"

#include "client/copy.h"
#include "client/copy_roles.h"
#include "client/copy_rows.h"
#include "client/database.h"
#include "client/options.h"
#include "client/processes.h"
#include "client/scratch.h"
#include "client/script.h"
#include "client/terminal.h"
#include "fe_utils/string_utils.h"

/* How many statements of the dump go to the server as one transaction. */
#define BATCH_STATEMENTS 200

/* What the copy takes over from the database and the session, and what tells it from another. */
#define FACTS                                                                                       \
	ROW("SELECT datname AS name, oid, extract(epoch FROM pg_postmaster_start_time()) AS started,"   \
		" pg_encoding_to_char(encoding) AS encoding, pg_get_userbyid(datdba) AS owner,"             \
		" session_user AS login, has_database_privilege(oid, 'CREATE') AS creates_schemas,"         \
		" (SELECT rolsuper FROM pg_roles WHERE rolname = session_user) AS superuser,"               \
		" etlantic.holds('read', '*') AS reads_all,"                                                \
		" (SELECT json_agg(json_build_object('name', spcname, 'is_default', t.oid = dattablespace," \
		"   'is_usable', has_tablespace_privilege(t.oid, 'CREATE')) ORDER BY spcname)"              \
		"  FROM pg_tablespace t WHERE spcname <> 'pg_global') AS tablespaces,"                      \
		" (SELECT md5(string_agg(subject, ' ' ORDER BY subject)) FROM etlantic.former_partitions)"  \
		"  AS former_partitions FROM pg_database WHERE datname = current_database()")

/* The settings that bear on what a migration does, as the session began with them. */
#define SETTINGS                                                                                   \
	"SELECT pg_catalog.json_object_agg(name, pg_catalog.current_setting(name))"                    \
	" FROM pg_catalog.unnest('{search_path, TimeZone, DateStyle, lock_timeout,"                    \
	" standard_conforming_strings}'::pg_catalog.text[]) name"

/*
 * Gives the query for a stamp of the catalogs.  Any change to a schema adds, replaces or removes a
 * row there, and VACUUM and ANALYZE do not.
 */
#define STAMP_QUERY                                                                                \
	"SELECT to_json('SELECT to_json(ARRAY[' || string_agg(format("                                 \
	" '(SELECT concat(count(*), ''/'', sum(hashtidextended(ctid, xmin::text::bigint))) FROM %I)'," \
	" relname), ', ' ORDER BY relname) || '])') FROM pg_class"                                     \
	" WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r' AND NOT relisshared"       \
	" AND relname !~ '^pg_(statistic$|statistic_ext_data|largeobject|subscription)'"               \
	" AND has_table_privilege(oid, 'SELECT')"

/* Sets how both ends of a COPY write and read values, and where they find names. */
static void
pin_settings(PGconn *connection)
{
	execute_on(connection,
			   "SELECT pg_catalog.set_config(name, value, false) FROM (VALUES"
			   " ('search_path', 'pg_catalog, pg_temp'), ('DateStyle', 'ISO'), ('jit', 'off'),"
			   " ('IntervalStyle', 'postgres'), ('extra_float_digits', '3'), ('lock_timeout', $1))"
			   " s (name, value)",
			   PARAMS(or_else(options.lock_timeout, DEFAULT_LOCK_TIMEOUT)));
}

/* Adds to the facts what etl_watch() was told, and the policy in force. */
static void
read_policy(json_object *facts)
{
	json_object *profile;

	if (is_true(facts, "reads_all"))
	{
		put(facts, "watch",
			query(ROW("SELECT include::text, exclude::text, profile, environment"
					  " FROM etlantic.setting_log ORDER BY id DESC LIMIT 1"),
				  NO_PARAMS));
		put(facts, "policy", query("SELECT @ext@.etl_policy(NULL::text)", NO_PARAMS));
		return;
	}
	if ((profile = query("SELECT to_json(etlantic.builtin_profile())", NO_PARAMS)) == NULL)
	{
		complain("error", "role \"%s\" may not read the policy, which the copy needs",
				 text_of(facts, "login"));
		complain("hint",
				 "Have an admin give it the right \"read\" with etl_grant(), or use --in-place.");
		exit(EXIT_ERROR);
	}
	put(put(facts, "watch", json_object_new_object()), "profile", profile);
}

static const char *
read_stamp(void)
{
	static const char *sql;

	if (sql == NULL)
		sql = json_object_get_string(query(STAMP_QUERY, NO_PARAMS));
	return json_text(query(sql, NO_PARAMS));
}

/* Returns the script of pg_dump --schema-only.  The password is not on its command line. */
const char *
dump_schema(PGconn *connection, bool with_tablespaces)
{
	const char *pg_dump = or_else(find_program("pg_dump"), "pg_dump");
	PQExpBuffer target = createPQExpBuffer();
	json_object *wait = query_on(
		connection, "SELECT setting FROM pg_settings WHERE name = 'lock_timeout'", NO_PARAMS);
	const char *own_password = pg_strdup(or_else(getenv("PGPASSWORD"), ""));
	const char *dump;

	for (PQconninfoOption *setting = PQconninfo(connection); setting && setting->keyword; setting++)
	{
		if (setting->val == NULL || *setting->val == '\0' || *setting->dispchar == '*')
			continue;
		appendPQExpBuffer(target, " %s=", setting->keyword);
		appendConnStrVal(target, setting->val);
	}
	setenv("PGPASSWORD", PQpass(connection), 1);
	progress("reading the schema");
	dump = output_of((const char *[]){
		pg_dump, "--schema-only", "--encoding=UTF8", "--no-password", "--no-subscriptions",
		"--no-security-labels", "--lock-wait-timeout", json_text(wait), "--dbname", target->data,
		with_tablespaces ? NULL : "--no-tablespaces", NULL});

	/* The scratch server must not be offered this password. */
	setenv("PGPASSWORD", own_password, 1);
	if (dump == NULL)
	{
		complain("error", "pg_dump could not read the schema");
		complain("hint",
				 "It must be as new as the server, and the role needs SELECT on every table,"
				 " as pg_read_all_data gives. --in-place needs neither.");
		exit(EXIT_ERROR);
	}
	return dump;
}

/*
 * Returns true for a statement of the dump that the copy must not get: it would hand out a
 * password or the server's files, or start capture too early.
 */
static bool
is_left_out(const Statement *statement)
{
	return statement->is_meta || is_about_our_triggers(statement) ||
		   STARTS(statement, "CREATE USER MAPPING ") ||
		   (STARTS(statement, "GRANT ") &&
			strstr(statement->text, " ON FUNCTION pg_catalog.") != NULL);
}

/* Runs and empties a batch of the dump's statements. */
static void
run_batch(PGconn *connection, PQExpBuffer batch)
{
	PGresult *result;

	if (PQExpBufferBroken(batch))
		fail("out of memory");
	result = PQsendQuery(connection, batch->data) ? await_result(connection) : NULL;
	if (!succeeded(result))
	{
		report_result(connection, result, "could not copy the schema");
		complain("hint",
				 "--scratch URI uses a server of yours, which may have what is missing here.");
		exit(EXIT_ERROR);
	}
	PQclear(result);
	resetPQExpBuffer(batch);
}

/* Runs the dump in the copy. */
static void
restore_schema(const Copy *copy, const char *dump)
{
	Script script = script_open(dump);
	PQExpBuffer batch = createPQExpBuffer();
	bool standard_strings = strstr(dump, "\nSET standard_conforming_strings = off;\n") == NULL;
	size_t length = strlen(dump);
	int count = 0;

	/* A whole batch is parsed before its own SET would run. */
	execute_on(copy->superuser, "SELECT set_config('standard_conforming_strings', $1, false)",
			   PARAMS(standard_strings ? "on" : "off"));
	for (Statement statement; script_next(&script, standard_strings, &statement);
		 free(statement.text))
	{
		const char *place;
		const char *owner = new_owner(&statement, &place);

		if (is_left_out(&statement))
			continue;

		/* A newer pg_dump sets what an older server does not know. */
		if (STARTS(&statement, "SET TRANSACTION_TIMEOUT "))
			continue;

		/* Only a superuser can own these. */
		if (STARTS(&statement, "ALTER EVENT TRIGGER ", "ALTER FOREIGN DATA WRAPPER "))
			owner = NULL;
		if (owner != NULL && owner_in_copy(copy, owner) != owner)
			appendPQExpBuffer(batch, "%.*s%s;\n", (int) (place - statement.text), statement.text,
							  owner_in_copy(copy, owner));
		else
			appendPQExpBuffer(batch, "%s\n", statement.text);
		if (++count % BATCH_STATEMENTS == 0)
		{
			progress("copying the schema: %d%%",
					 (int) (100.0 * (double) (script.rest - dump) / (double) length));
			run_batch(copy->superuser, batch);
		}
	}
	appendPQExpBufferStr(batch, "RESET ALL");
	run_batch(copy->superuser, batch);
	pin_settings(copy->superuser);
}

/* Fills the materialized views that can be, so that a migration may read or refresh them. */
static void
refresh_views(PGconn *connection)
{
	foreach_item(
		view,
		query_on(connection,
				 "SELECT json_agg(oid::regclass ORDER BY oid) FROM pg_class WHERE relkind = 'm'",
				 NO_PARAMS))
		PQclear(send_statement(
			connection, psprintf("REFRESH MATERIALIZED VIEW %s", json_object_get_string(view)),
			NO_PARAMS));
}

/*
 * Gives a private server the original's tablespaces, inside its own folder.  They are a part of a
 * table's state, which a release must have right.  Returns the name of the database's own.
 */
static const char *
create_tablespaces(const Copy *copy)
{
	const char *own = "pg_default";

	foreach_item(tablespace, scratch_is_private() ? member(copy->facts, "tablespaces") : NULL)
	{
		const char *name = text_of(tablespace, "name");

		if (strcmp(name, "pg_default") != 0)
		{
			execute_on(scratch_server(), "SET allow_in_place_tablespaces = on", NO_PARAMS);
			execute_format(scratch_server(), "CREATE TABLESPACE %I LOCATION ''", PARAMS(name));
		}
		if (is_true(tablespace, "is_usable"))
			execute_format(scratch_server(), "GRANT CREATE ON TABLESPACE %I TO PUBLIC",
						   PARAMS(name));
		if (is_true(tablespace, "is_default"))
			own = name;
	}
	return own;
}

/* Makes the copy's database, with the original's schema, and watches it under that one's policy. */
static void
build_copy(Copy *copy)
{
	const char *dump = dump_schema(database, scratch_is_private());
	json_object *watch = member(copy->facts, "watch");

	create_roles(copy);
	execute_format(scratch_server(),
				   "CREATE DATABASE %I OWNER %I TEMPLATE template0 ENCODING %L LOCALE 'C'"
				   " TABLESPACE %I STRATEGY file_copy",
				   PARAMS(copy->dbname, owner_in_copy(copy, text_of(copy->facts, "owner")),
						  text_of(copy->facts, "encoding"), create_tablespaces(copy)));
	execute_format(scratch_server(), "REVOKE CONNECT ON DATABASE %I FROM PUBLIC",
				   PARAMS(copy->dbname));
	execute_format(scratch_server(),
				   is_true(copy->facts, "creates_schemas") ? "GRANT ALL ON DATABASE %I TO %I"
														   : "GRANT CONNECT ON DATABASE %I TO %I",
				   PARAMS(copy->dbname, copy->role));
	copy->superuser = scratch_connect(copy->dbname, NULL);
	restore_schema(copy, dump);

	/* The original's own event triggers have no business with these. */
	execute_on(copy->superuser, "SET session_replication_role = replica", NO_PARAMS);
	refresh_views(copy->superuser);
	execute_on(copy->superuser,
			   "CREATE TABLE etlantic.copied_tables"
			   " (relation oid PRIMARY KEY, bytes bigint NOT NULL, lacks_rows boolean NOT NULL)",
			   NO_PARAMS);
	execute_on(copy->superuser, "GRANT SELECT ON etlantic.copied_tables TO PUBLIC", NO_PARAMS);
	execute_on(copy->superuser, "ALTER EXTENSION etlantic ADD TABLE etlantic.copied_tables",
			   NO_PARAMS);
	execute_on(copy->superuser, "RESET session_replication_role", NO_PARAMS);

	progress("recording the copy's schema");
	copy_removed_subjects(copy);
	if (member(copy->facts, "policy") != NULL)
		execute_on(copy->superuser, "SELECT @ext@.etl_policy_set($1::text, $2::jsonb)",
				   PARAMS(text_of(watch, "profile"), json_text(member(copy->facts, "policy"))));
	execute_on(copy->superuser,
			   "SELECT @ext@.etl_watch($1::text[], $2::text[], $3::text, $4::text)",
			   PARAMS(text_of(watch, "include"), text_of(watch, "exclude"),
					  text_of(watch, "profile"), text_of(watch, "environment")));
}

/* Gives later sessions the original's settings, and makes the server treat it as a copy. */
static void
set_defaults(const Copy *copy, json_object *settings)
{
	put_text(settings, "etlantic_copy.id", copy->id);
	execute_on(scratch_server(), "BEGIN", NO_PARAMS);
	json_object_object_foreach(settings, name, value)
	{
		execute_on(scratch_server(), "SELECT pg_catalog.set_config($1, $2, true)",
				   PARAMS(name, json_object_get_string(value)));
		execute_format(scratch_server(), "ALTER DATABASE %I SET %I FROM CURRENT",
					   PARAMS(copy->dbname, name));
	}

	/* See etl_scratch_copy_init(), which also needs the library from a session's start. */
	execute_on(scratch_server(),
			   "SELECT pg_catalog.set_config(name, concat_ws(',',"
			   " nullif(current_setting(name), ''), 'etlantic'), true)"
			   " FROM (VALUES ('session_preload_libraries')) s (name)",
			   NO_PARAMS);
	execute_format(scratch_server(), "ALTER ROLE %I SET session_preload_libraries FROM CURRENT",
				   PARAMS(copy->role));
	execute_format(scratch_server(), "ALTER ROLE %I SET etlantic_copy.own_marker = %L",
				   PARAMS(copy->role, copy->id));
	execute_on(scratch_server(), "COMMIT", NO_PARAMS);
}

/*
 * Copies the connected database to the scratch server, which must not have been started.
 * "is_trusted" is for a command of the user's: it gets the connected role's powers, and TCP.
 */
Copy
make_copy(bool is_trusted)
{
	Copy copy = {.id = random_hex(8), .is_trusted = is_trusted};
	json_object *settings = query(SETTINGS, NO_PARAMS);
	json_object *with_data = tables_with_data();
	const char *stamp;
	const char *state;
	bool is_cached;

	/* This fails where the database is not watched. */
	execute("SELECT FROM @ext@.etl_schema_pending()", NO_PARAMS);
	pin_settings(database);
	read_policy(copy.facts = query(FACTS, NO_PARAMS));
	copy.roles = read_roles();
	stamp = read_stamp();
	state = psprintf("%s\n%s\n%s", json_text(copy.facts), json_text(copy.roles), stamp);

	is_cached = scratch_start(state, is_trusted);
	copy.role = scratch_is_private() ? text_of(copy.facts, "login") : scratch_role();
	copy.dbname = text_of(copy.facts, "name");
	if (!scratch_is_private() || strncmp(copy.dbname, "template", strlen("template")) == 0)
		copy.dbname = scratch_name("copy");
	if (!is_cached)
	{
		build_copy(&copy);
		PQfinish(copy.superuser);
		if (scratch_is_private() && strcmp(read_stamp(), stamp) == 0)
			scratch_save(state);
	}

	copy.superuser = scratch_connect(copy.dbname, NULL);
	pin_settings(copy.superuser);
	execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NO_PARAMS);
	copy_table_rows(&copy, with_data);
	copy_table_sizes(&copy, with_data);
	copy_grounds_of_decisions(&copy);
	execute("COMMIT", NO_PARAMS);
	admit_migration(&copy);
	set_defaults(&copy, settings);
	return copy;
}
