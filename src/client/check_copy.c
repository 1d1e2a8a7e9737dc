/* Checking a migration in a scratch copy: files of SQL, or any command. */
#include "postgres_fe.h"

#include <sys/wait.h>

#include "client/check_copy.h"
#include "client/blame.h"
#include "client/copy.h"
#include "client/database.h"
#include "client/options.h"
#include "client/outcome.h"
#include "client/processes.h"
#include "client/runner.h"
#include "client/scratch.h"
#include "client/terminal.h"

/* A capture that was switched off, even for a moment, has a trigger with another xmin. */
#define TRIGGERS                                                                                   \
	"SELECT json_agg(xmin::text ORDER BY evtname) FROM pg_event_trigger"                           \
	" WHERE evtname IN ('etlantic_start', 'etlantic_end')"

/* The monitor also tells of removals whose grace is over, which are not the migration's. */
#define MISSED_CHANGES                                                                             \
	ROWS("SELECT * FROM @ext@.etl_schema_monitor() m WHERE NOT EXISTS ("                           \
		 "SELECT FROM etlantic.subjects s WHERE s.subject = m.subject COLLATE \"C\""               \
		 " AND NOT s.present AND m.kind = 'subject_removed')")

#define ANY_MARKER "SELECT 1 FROM etlantic.markers LIMIT 1"
#define SESSIONS "SELECT sessions FROM pg_stat_database WHERE datname = current_database()"

typedef struct Check
{
	Copy copy;
	json_object *outcome;
	json_object *triggers;	/* as TRIGGERS gave them at the start */
	const char *last_event; /* the id of the last audit event that was read */
	bool may_have_missed;	/* something ran that fires no event trigger */
} Check;

/* Adds the transactions that have committed since the last call.  "blame" may be NULL. */
static void
collect_transactions(Check *check, Blame *blame)
{
	json_object *events = query_on(check->copy.superuser,
								   ROWS("SELECT id, request, detail FROM etlantic.audit_log"
										" WHERE id > $1 AND event = 'checked' ORDER BY id"),
								   PARAMS(check->last_event));

	foreach_item(event, events)
	{
		json_object *transaction = member(event, "detail");

		put_text(transaction, "request", text_of(event, "request"));
		if (blame != NULL)
			blame_report(blame, member(transaction, "report"));
		outcome_add_transaction(check->outcome, transaction);
		check->last_event = text_of(event, "id");
	}
}

/* Runs a statement of a file, and collects what it committed or else notes what it has changed. */
static void
run_statement(Check *check, Runner *runner, Blame *blame, const Statement *statement)
{
	runner_run(runner, statement);
	if (statement->is_meta)
		return;
	check->may_have_missed |=
		!STARTS(statement, "CREATE ", "ALTER ", "DROP ", "COMMENT ", "GRANT ", "REVOKE ", "BEGIN ",
				"COMMIT ", "SET ", "INSERT ", "UPDATE ", "DELETE ");
	if (!STARTS(statement, "COMMIT ", "END "))
		blame_note_statement(blame, runner->path, statement);
	if (PQtransactionStatus(runner->connection) == PQTRANS_IDLE ||
		STARTS(statement, "COMMIT ", "END "))
	{
		collect_transactions(check, blame);
		blame_end_transaction(blame);
	}
	/* After a query of ours, the file could no longer set its isolation level. */
	else if (!STARTS(statement, "BEGIN ", "START ", "SET ", "LOCK ", "ROLLBACK ", "ABORT "))
		blame_read_pending(blame, runner->connection);
}

/* Runs a file in a session of its own, in the transactions that its tool or psql would. */
static void
run_file(Check *check, const MigrationFile *file)
{
	Runner runner = {scratch_connect(check->copy.dbname, check->copy.role), file->path,
					 script_open(file->text),
					 is_true(check->copy.facts, "superuser") || !scratch_is_private()};
	bool is_wrapped = file->is_one_transaction || options.single_transaction;
	Blame blame = blame_begin();
	Statement statement;

	outcome_add_file(check->outcome, file);
	if (is_wrapped)
		execute_on(runner.connection, "BEGIN", NO_PARAMS);
	for (; runner_next(&runner, &statement); free(statement.text))
	{
		progress("trying line %d", statement.line);
		run_statement(check, &runner, &blame, &statement);
	}
	if (PQtransactionStatus(runner.connection) != PQTRANS_IDLE)
	{
		if (!is_wrapped)
			fail("\"%s\" ends inside a transaction, which psql would roll back; add COMMIT",
				 file->path);
		run_statement(check, &runner, &blame,
					  &(Statement){"COMMIT", runner.script.line_number, .words = "COMMIT "});
	}
	PQfinish(runner.connection);
}

/* Appends a part of a URI, in which only letters, digits and a few marks stand for themselves. */
static void
append_uri_part(PQExpBuffer out, const char *text)
{
	for (; *text != '\0'; text++)
	{
		if ((is_word_character(*text) && !IS_HIGHBIT_SET(*text)) || strchr("-.~", *text) != NULL)
			appendPQExpBufferChar(out, *text);
		else
			appendPQExpBuffer(out, "%%%02X", (unsigned char) *text);
	}
}

/* Returns the variables that point a command at the copy, as names and values in turn, and NULL. */
static const char **
variables_of(const Copy *copy)
{
	const char *host = scratch_is_private() ? "127.0.0.1" : PQhost(copy->superuser);
	const char *port = PQport(copy->superuser);
	PQExpBuffer url = createPQExpBuffer();

	appendPQExpBufferStr(url, "postgresql://");
	append_uri_part(url, copy->role);
	appendPQExpBuffer(url, ":%s@", scratch_password());
	if (strchr(host, ':') != NULL)
		appendPQExpBuffer(url, "[%s]", host);
	else
		append_uri_part(url, host);
	appendPQExpBuffer(url, ":%s/", port);
	append_uri_part(url, copy->dbname);
	appendPQExpBufferStr(url,
						 PQsslInUse(copy->superuser) ? "?sslmode=require" : "?sslmode=disable");
	{
		const char *variables[] = {
			"PGHOST",
			host,
			"PGPORT",
			port,
			"PGDATABASE",
			copy->dbname,
			"PGUSER",
			copy->role,
			"PGPASSWORD",
			scratch_password(),
			"DATABASE_URL",
			url->data,
			"PGOPTIONS",
			psprintf("%s%s-c etlantic_copy.marker=%s -c default_transaction_read_only=on",
					 or_else(getenv("PGOPTIONS"), ""), getenv("PGOPTIONS") != NULL ? " " : "",
					 copy->id),
			NULL};

		return memcpy(pg_malloc(sizeof(variables)), variables, sizeof(variables));
	}
}

/* Ends the sessions that are left in the copy, and returns how many it has ever had. */
static int64
count_sessions(PGconn *superuser)
{
	execute_on(superuser,
			   "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
			   " WHERE datname = current_database() AND pid <> pg_backend_pid()",
			   NO_PARAMS);
	execute_on(superuser, "SELECT pg_stat_force_next_flush()", NO_PARAMS);
	return json_object_get_int64(query_on(superuser, SESSIONS, NO_PARAMS));
}

/* Runs the user's command against the copy.  Exits if it fails, or never connects there. */
static void
run_command(Check *check)
{
	int64 sessions = count_sessions(check->copy.superuser);
	int status = run_with_variables(options.command, variables_of(&check->copy));
	bool has_connected = count_sessions(check->copy.superuser) > sessions;

	if (WIFSIGNALED(status))
		complain("error", "%s was ended by signal %d", options.command[0], WTERMSIG(status));
	else if (status != 0)
		complain("error", "%s failed with status %d", options.command[0], WEXITSTATUS(status));
	if (!has_connected)
	{
		complain(status != 0 ? "detail" : "error", "%s never connected to the copy",
				 options.command[0]);
		complain("hint", "Have it connect by DATABASE_URL or the PG* variables. Its sessions on "
						 "any other server are read-only.");
	}
	if (status != 0 || !has_connected)
		exit(EXIT_ERROR);
	collect_transactions(check, NULL);
	check->may_have_missed = true;
}

/* Adds the changes that no commit reported.  Exits if some may not have been judged. */
static void
collect_missed_changes(Check *check)
{
	PGconn *superuser = check->copy.superuser;

	if (!json_object_equal(query_on(superuser, TRIGGERS, NO_PARAMS), check->triggers))
		fail("the migration switched capture off, so the check could not see every change");
	if (!check->may_have_missed && query_on(superuser, ANY_MARKER, NO_PARAMS) == NULL)
		return;
	foreach_item(change, query_on(superuser, MISSED_CHANGES, NO_PARAMS))
		add_shared(member(check->outcome, "changes"), change);
	if (query_on(superuser, ANY_MARKER, NO_PARAMS) != NULL)
		fail("the copy could not record every change of the migration");
}

/*
 * Runs the files, or else the command after "--", in a scratch copy of the connected database.
 * Returns the outcome, or exits after an error.
 */
json_object *
check_in_copy(const MigrationFile *files, int nfiles)
{
	Check check = {.outcome = outcome_create(), .last_event = "0"};

	notices_are_muted = true;
	check.copy = make_copy(options.command != NULL);
	check.triggers = query_on(check.copy.superuser, TRIGGERS, NO_PARAMS);
	if (!is_true(check.copy.facts, "reads_all"))
		outcome_add_remark(
			check.outcome,
			psprintf("Role %s lacks the right \"read\" on all subjects, so the copy has "
					 "only the contracts, lineage and approvals that it may see.",
					 text_of(check.copy.facts, "login")));
	for (int i = 0; i < nfiles; i++)
		run_file(&check, &files[i]);
	if (options.command != NULL)
		run_command(&check);
	collect_missed_changes(&check);
	if (length_of(member(check.outcome, "steps")) > 0)
		put(check.outcome, "release",
			query_on(check.copy.superuser, "SELECT to_json(etlantic.release_id($1::jsonb))",
					 PARAMS(json_text(member(check.outcome, "steps")))));
	PQfinish(check.copy.superuser);
	notices_are_muted = false;
	return check.outcome;
}
