/* Databases and roles on the scratch server, whether that is private or the user's. */
#include "postgres_fe.h"

#include "client/database.h"
#include "client/options.h"
#include "client/private_server.h"
#include "client/processes.h"
#include "client/scratch.h"
#include "client/terminal.h"

/* What the cleaner runs on the user's server.  A role that we made has the prefix as its comment.
 */
#define REMOVALS                                                                                   \
	"SELECT format('DROP DATABASE %I WITH (FORCE)', datname) FROM pg_database"                     \
	" WHERE starts_with(datname, $1) UNION ALL"                                                    \
	" SELECT format('DROP ROLE %I', rolname) FROM pg_roles"                                        \
	" WHERE shobj_description(oid, 'pg_authid') = $1"

/* Whether a role, or one that it belongs to, may do more than own and use objects. */
#define IS_PRIVILEGED                                                                              \
	"SELECT to_json(EXISTS (SELECT FROM pg_roles WHERE pg_has_role($1, oid, 'MEMBER')"             \
	" AND (rolsuper OR rolcreaterole OR rolreplication OR rolname IN ('pg_read_server_files',"     \
	" 'pg_write_server_files', 'pg_execute_server_program'))))"

/* Whether a role is ours to hand out: on the user's server, it must own nothing of the user's. */
#define WAS_MADE_HERE                                                                              \
	"SELECT to_json(shobj_description(oid, 'pg_authid') IS NOT DISTINCT FROM $2)"                  \
	" FROM pg_roles WHERE rolname = $1"

static PGconn *server;
static const char *prefix; /* of the names that we give to databases and roles */

/* Returns false if the scratch server is the one that --scratch names. */
bool
scratch_is_private(void)
{
	return options.scratch == NULL;
}

/* Returns true if there is a scratch server to be had. */
bool
scratch_is_available(void)
{
	return !scratch_is_private() || private_server_is_installed();
}

/*
 * Connects to the user's server as "server" is connected, but for the database and, unless that
 * is NULL, the role.  The connection may have failed.
 */
static PGconn *
connect_to_users_server(const char *dbname, const char *role)
{
	PQconninfoOption *settings = PQconninfo(server);
	const char **keys;
	const char **values;
	size_t count = 0;

	if (settings == NULL)
		fail("out of memory");
	while (settings[count].keyword != NULL)
		count++;
	keys = pg_malloc0((count + 1) * sizeof(char *));
	values = pg_malloc0((count + 1) * sizeof(char *));
	for (size_t i = 0; i < count; i++)
	{
		keys[i] = settings[i].keyword;
		values[i] = settings[i].val;
		if (strcmp(keys[i], "dbname") == 0)
			values[i] = dbname;
		else if (role != NULL && strcmp(keys[i], "user") == 0)
			values[i] = role;
		else if (role != NULL && strcmp(keys[i], "password") == 0)
			values[i] = scratch_password();
	}
	return PQconnectdbParams(keys, values, false);
}

/* Drops the databases and roles that we made on the user's server.  It runs in the cleaner. */
static void
clean_users_server(void)
{
	PGconn *connection = connect_to_users_server(PQdb(server), NULL);
	PGresult *removals;

	/* A database that is still being made does not show yet. */
	PQclear(PQexec(connection, psprintf("SET search_path = pg_catalog; SELECT"
										" pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
										" WHERE pid = %d AND application_name = '%s'",
										PQbackendPID(server), prefix)));
	removals = PQexecParams(connection, REMOVALS, 1, NULL, &prefix, NULL, NULL, 0);
	for (int i = 0; i < PQntuples(removals); i++)
		PQclear(PQexec(connection, PQgetvalue(removals, i, 0)));
	PQfinish(connection);
}

/*
 * Returns a new connection to a database of the scratch server.  With a NULL role it is a
 * superuser's, and finds no name outside pg_catalog.
 */
PGconn *
scratch_connect(const char *dbname, const char *role)
{
	PGconn *connection = require_connection(
		scratch_is_private() ? private_server_connect(dbname, or_else(role, PRIVATE_SUPERUSER))
							 : connect_to_users_server(dbname, role));

	if (role == NULL)
		execute_on(connection, "SET search_path = pg_catalog, pg_temp", NO_PARAMS);
	return connection;
}

/*
 * Starts the scratch server, which must not have been started.  Returns true if it is as
 * scratch_save() kept it for "state", which may be NULL.  "with_tcp" has a private one listen
 * on loopback too.
 */
bool
scratch_start(const char *state, bool with_tcp)
{
	Assert(prefix == NULL);
	catch_interrupts();
	if (scratch_is_private())
	{
		prefix = "etlantic";
		return private_server_start(state, with_tcp);
	}
	prefix = psprintf("etlantic_%s", random_hex(6));
	if ((server = open_connection(options.scratch, "--scratch", false)) == NULL)
		exit(EXIT_ERROR);
	if (!same_text(PQparameterStatus(server, "is_superuser"), "on"))
		fail("--scratch needs a superuser, to make databases that have the extension");
	execute_on(server,
			   "SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', false),"
			   " pg_catalog.set_config('application_name', $1, false)",
			   PARAMS(prefix));
	start_cleaner(clean_users_server);
	return false;
}

/* Keeps a private server as it is now in the cache.  Close the connections to it first. */
void
scratch_save(const char *state)
{
	if (!scratch_is_private())
		return;
	PQfinish(server);
	server = NULL;
	private_server_save(state);
}

/* Returns the superuser's connection that makes databases and roles.  Do not close it. */
PGconn *
scratch_server(void)
{
	if (prefix == NULL)
		scratch_start(NULL, false);
	if (server == NULL)
		server = scratch_connect(PRIVATE_TEMPLATE, NULL);
	return server;
}

/* Returns a name for a database or role.  A database of that name goes when the command ends. */
const char *
scratch_name(const char *purpose)
{
	Assert(prefix != NULL);
	return psprintf("%s_%s", prefix, purpose);
}

/* Returns the random password of every role that scratch_let_log_in() was given. */
const char *
scratch_password(void)
{
	static const char *password;

	if (password == NULL)
		password = random_hex(16);
	return password;
}

/* Lets a role that we made log in with scratch_password(). */
void
scratch_let_log_in(const char *role)
{
	char *hash = PQencryptPasswordConn(scratch_server(), scratch_password(), role, "scram-sha-256");

	if (hash == NULL)
		fail("could not make a password for the scratch server");
	execute_format(server, "ALTER ROLE %I LOGIN PASSWORD %L", PARAMS(role, hash));
	PQfreemem(hash);
}

/*
 * Makes a role without rights unless it exists, and has "member" belong to it unless that is
 * NULL.  Returns false if it is a role that no stranger's SQL may act as: a privileged one, or
 * one that the user's server had.
 */
bool
scratch_make_role(const char *role, const char *member)
{
	json_object *was_made_here = query_on(scratch_server(), WAS_MADE_HERE, PARAMS(role, prefix));

	if (was_made_here == NULL)
	{
		execute_on(server, "BEGIN", NO_PARAMS);
		execute_format(server, "CREATE ROLE %I", PARAMS(role));
		execute_format(server, "COMMENT ON ROLE %I IS %L", PARAMS(role, prefix));
		execute_on(server, "COMMIT", NO_PARAMS);
	}
	else if (!json_object_get_boolean(was_made_here) ||
			 json_object_get_boolean(query_on(server, IS_PRIVILEGED, PARAMS(role))))
		return false;
	if (member != NULL && strcmp(member, role) != 0)
		execute_format(server, "GRANT %I TO %I", PARAMS(role, member));
	return true;
}

/* Returns the ordinary role that owns the databases of scratch_create_database(). */
const char *
scratch_role(void)
{
	static const char *role;

	if (role != NULL)
		return role;
	scratch_server();
	scratch_make_role(role = scratch_name("user"), NULL);
	if (scratch_is_private())
		execute_format(server, "ALTER ROLE %I LOGIN", PARAMS(role));
	else
		scratch_let_log_in(role);
	return role;
}

/* Makes an empty database that has the extension in the schema "public", and returns its name. */
const char *
scratch_create_database(void)
{
	static int count;
	const char *owner = scratch_role();
	const char *name = scratch_name(psprintf("%d", ++count));
	PGconn *connection;

	if (scratch_is_private())
	{
		execute_format(server, "CREATE DATABASE %I OWNER %I STRATEGY file_copy",
					   PARAMS(name, owner));
		return name;
	}
	execute_format(server,
				   "CREATE DATABASE %I OWNER %I TEMPLATE template0 ENCODING UTF8 LOCALE 'C'",
				   PARAMS(name, owner));
	execute_format(server, "REVOKE CONNECT ON DATABASE %I FROM PUBLIC", PARAMS(name));
	connection = scratch_connect(name, NULL);
	execute_on(connection, "CREATE EXTENSION etlantic SCHEMA public CASCADE", NO_PARAMS);
	PQfinish(connection);
	return name;
}

/* Makes "database" an empty one on the scratch server, for a command that is given only files. */
void
use_scratch_database(void)
{
	if (!use_database(scratch_is_private() ? scratch_server()
										   : scratch_connect(scratch_create_database(), NULL)))
		exit(EXIT_ERROR);
}
