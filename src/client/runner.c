/* Running the statements of a file that may be a stranger's. */
#include "postgres_fe.h"

#include "client/database.h"
#include "client/runner.h"
#include "client/scratch.h"
#include "client/terminal.h"

#define COPY_BLOCK_BYTES 65536

/* The statements that give a role CREATE on each schema where it lacks that, and take it back. */
#define LOANS_OF_CREATE                                                                            \
	ROWS("SELECT pg_catalog.format('GRANT CREATE ON SCHEMA %I TO %I', nspname, rolname) AS lend,"  \
		 " pg_catalog.format('REVOKE CREATE ON SCHEMA %I FROM %I', nspname, rolname) AS take"      \
		 " FROM pg_catalog.pg_namespace n, pg_catalog.pg_roles r WHERE rolname = $1"               \
		 " AND pg_catalog.pg_has_role(nspowner, 'USAGE')"                                          \
		 " AND NOT pg_catalog.has_schema_privilege(r.oid, n.oid, 'CREATE')")

/* Reads the file's next statement, whose text the caller frees.  Returns false at its end. */
bool
runner_next(Runner *runner, Statement *statement)
{
	const char *standard = PQparameterStatus(runner->connection, "standard_conforming_strings");

	return script_next(&runner->script, same_text(standard, "on"), statement);
}

/*
 * Runs a statement and returns its result.  COPY FROM STDIN gets the rows that follow in the
 * script, and those of COPY TO STDOUT are dropped.
 */
PGresult *
send_with_copy_data(PGconn *connection, Script *script, const char *sql)
{
	PGresult *start = send_statement(connection, sql, NO_PARAMS);

	if (PQresultStatus(start) == PGRES_COPY_IN)
	{
		size_t length;
		const char *data = script_copy_data(script, &length);

		for (size_t sent = 0; sent < length; sent += COPY_BLOCK_BYTES)
			PQputCopyData(connection, data + sent, (int) Min(length - sent, COPY_BLOCK_BYTES));
		PQputCopyEnd(connection, NULL);
	}
	else if (PQresultStatus(start) == PGRES_COPY_OUT)
	{
		for (char *row; PQgetCopyData(connection, &row, false) > 0;)
			PQfreemem(row);
	}
	else
		return start;
	PQclear(start);
	return await_result(connection);
}

/* Reports a statement's error with the line of the file that it points at. */
void
report_statement_error(PGconn *connection, const char *path, const Statement *statement,
					   const PGresult *result)
{
	const char *position = PQresultErrorField(result, PG_DIAG_STATEMENT_POSITION);
	int characters = position != NULL ? (int) strtol(position, NULL, 10) : 0;
	int line = statement->line;

	for (const char *c = statement->text; *c != '\0' && characters > 1; c++)
	{
		characters -= (*c & 0xc0) != 0x80;
		line += *c == '\n';
	}
	report_result(connection, result, psprintf("%s:%d", path, line));
}

/* Exits unless a backslash command only bears on what psql prints. */
static void
reject_meta_command(const Runner *runner, const Statement *statement)
{
	if (is_harmless_meta_command(statement))
		return;
	complain("error", "%s:%d: psql's command %sis not run here%s", runner->path, statement->line,
			 statement->words, statement->has_more ? ", with what follows it on its line" : "");
	complain("hint", "To check a file that you trust: etlantic schema check -- psql -f FILE");
	exit(EXIT_ERROR);
}

/*
 * Makes the role that a statement creates or gives an object to, unless it exists, and lets the
 * connection's role act as it.  Exits if that would be a privileged one.
 */
static void
make_role(const Runner *runner, const Statement *statement, const char *role)
{
	if (!scratch_make_role(role, PQuser(runner->connection)))
		fail("%s:%d: the file may not act as the scratch server's role \"%s\"", runner->path,
			 statement->line, role);
}

/* Makes the roles that a statement grants to or makes a policy for, unless they exist. */
static void
make_grantees(const Runner *runner, const Statement *statement)
{
	static const char *const no_roles[] = {"public", "current_user", "session_user", "current_role",
										   "group"};
	const char *text = statement->text;
	char *role;

	while (*text != '\0')
	{
		if (!take_keyword(&text, "to") && !take_keyword(&text, "from") &&
			!take_keyword(&text, "role"))
		{
			text = skip_token(text);
			continue;
		}
		while ((role = take_name(&text)) != NULL)
		{
			bool is_role = strncmp(role, "pg_", 3) != 0;

			for (size_t i = 0; i < lengthof(no_roles); i++)
				is_role &= strcmp(role, no_roles[i]) != 0;
			if (is_role)
				scratch_make_role(role, NULL);
			if (*text != ',')
				break;
			text = skip_token(text);
		}
		if (take_keyword(&text, "using") || take_keyword(&text, "with"))
			break;
	}
}

/* Returns true if the connection's role can act as another, which need not exist. */
static bool
acts_as(PGconn *connection, const char *role)
{
	return json_object_get_boolean(
		query_on(scratch_server(),
				 "SELECT to_json(pg_has_role($1, oid, 'MEMBER')) FROM pg_roles WHERE rolname = $2",
				 PARAMS(PQuser(connection), role)));
}

/*
 * Prepares for ALTER ... OWNER TO, and returns the rows of LOANS_OF_CREATE that the caller must
 * take back.  Only a superuser may give an object to a role that could not have created it, and
 * dumps and many migrations rely on that.
 */
static json_object *
prepare_new_owner(const Runner *runner, const Statement *statement, const char *owner)
{
	json_object *loans;

	if (!acts_as(runner->connection, owner))
		make_role(runner, statement, owner);

	/* A schema's new owner needs no loan, and would lose its own CREATE when that is taken back. */
	if (STARTS(statement, "ALTER SCHEMA "))
		return NULL;
	loans = query_on(runner->connection, LOANS_OF_CREATE, PARAMS(owner));
	foreach_item(loan, loans)
		PQclear(send_statement(runner->connection, text_of(loan, "lend"), NO_PARAMS));
	return loans;
}

/* Runs one statement of the file.  A role that it names is made for the purpose, without rights. */
void
runner_run(Runner *runner, const Statement *statement)
{
	const char *role;
	json_object *loans = NULL;
	PGresult *result;

	if (statement->is_meta)
	{
		reject_meta_command(runner, statement);
		return;
	}
	if ((role = created_role(statement)) != NULL)
	{
		scratch_make_role(role, runner->acts_as_superuser ? PQuser(runner->connection) : NULL);
		return;
	}
	if (runner->acts_as_superuser && (role = new_owner(statement, NULL)) != NULL)
		loans = prepare_new_owner(runner, statement, role);
	if (runner->makes_missing_roles &&
		STARTS(statement, "GRANT ", "REVOKE ", "CREATE POLICY ", "ALTER DEFAULT PRIVILEGES "))
		make_grantees(runner, statement);
	result = send_with_copy_data(runner->connection, &runner->script, statement->text);
	if (!succeeded(result))
	{
		report_statement_error(runner->connection, runner->path, statement, result);
		if (runner->acts_as_superuser &&
			same_text(PQresultErrorField(result, PG_DIAG_SQLSTATE), "42501"))
			complain("hint", "A file runs as an ordinary role. To check one that you trust as a "
							 "superuser: etlantic schema check -- psql -f FILE");
		exit(EXIT_ERROR);
	}
	PQclear(result);
	foreach_item(loan, loans)
		PQclear(send_statement(runner->connection, text_of(loan, "take"), NO_PARAMS));
}
