/*
 * Running a migration's statements in a transaction that cannot commit.
 *
 * The words of a statement only decide how it is imitated.  Safety does not
 * rest on them: the server is told before each statement to refuse a commit,
 * each is sent alone, and the run stops if the transaction ever ends.
 */
#include "postgres_fe.h"

#include "client/blame.h"
#include "client/database.h"
#include "client/options.h"
#include "client/runner.h"
#include "client/terminal.h"
#include "client/trial.h"

/* The deferrable constraints, and those of them that start deferred, as SET CONSTRAINTS lists them.
 */
#define DEFERRABLE                                                                                   \
	ROW("SELECT pg_catalog.string_agg(name, ', ') AS every,"                                         \
		" pg_catalog.string_agg(name, ', ') FILTER (WHERE deferred) AS deferred FROM ("              \
		"SELECT pg_catalog.format('%s.%I', connamespace::pg_catalog.regnamespace, conname) AS name," \
		" pg_catalog.bool_and(condeferred) AS deferred FROM pg_catalog.pg_constraint"                \
		" WHERE pg_catalog.has_schema_privilege(connamespace, 'USAGE')"                              \
		" GROUP BY connamespace, conname HAVING pg_catalog.bool_or(condeferrable)) c")

#define SETTINGS                                                                                   \
	"SELECT pg_catalog.jsonb_object_agg(name, pg_catalog.current_setting(name, true))"             \
	" FROM (SELECT name FROM pg_catalog.pg_settings WHERE context IN ('user', 'superuser')"        \
	" UNION ALL VALUES ('role'), ('session_authorization')) s"

/*
 * Exits if the transaction has ended.  Otherwise it tells the server again to refuse a
 * commit, and resets the lock timeout, which the file may have changed, as each dump does.
 */
static void
forbid_commit(void)
{
	if (PQtransactionStatus(database) != PQTRANS_INTRANS)
		fail("the migration ended the dry run's transaction; nothing was committed");
	execute("SELECT etlantic.forbid_commit(), pg_catalog.set_config('lock_timeout', $1, true)",
			PARAMS(or_else(options.lock_timeout, DEFAULT_LOCK_TIMEOUT)));
}

/* Starts the transaction, and returns a trial that lists what it does not try in "untried". */
Trial
trial_begin(json_object *untried)
{
	execute("BEGIN", NO_PARAMS);
	forbid_commit();
	execute("SELECT etlantic.forbid_setval()", NO_PARAMS);
	return (Trial){.untried = untried, .locals = json_object_new_array()};
}

/*
 * Checks the deferred constraints, as the commit that the trial leaves out would.  It names them,
 * because nothing could take SET CONSTRAINTS ALL back.
 */
static void
check_deferred_constraints(void)
{
	json_object *names = query(DEFERRABLE, NO_PARAMS);

	if (text_of(names, "every") != NULL)
		execute_format(database, psprintf("SET CONSTRAINTS %s IMMEDIATE", text_of(names, "every")),
					   NO_PARAMS);
	if (text_of(names, "deferred") != NULL)
		execute_format(database,
					   psprintf("SET CONSTRAINTS %s DEFERRED", text_of(names, "deferred")),
					   NO_PARAMS);
	json_object_put(names);
}

/* Returns true if the deploy would run the whole of the current file in one transaction. */
static bool
is_one_transaction(const Trial *trial)
{
	return trial->file->is_one_transaction || options.single_transaction;
}

/* Goes on to the next file of the migration. */
void
trial_open(Trial *trial, const MigrationFile *file)
{
	if (trial->file != NULL)
		check_deferred_constraints();
	trial->file = file;
	trial->script = script_open(file->text);
	trial->transactions += is_one_transaction(trial);
}

/* Reads the migration's next statement, and returns false at its end. */
bool
trial_next(Trial *trial, Statement *statement)
{
	return script_next(&trial->script,
					   same_text(PQparameterStatus(database, "standard_conforming_strings"), "on"),
					   statement);
}

/* Lists a statement as not tried, by its first three words. */
static void
add_untried(Trial *trial, const Statement *statement, const char *reason, bool may_hide_changes)
{
	json_object *row = add_object(trial->untried);
	const char *end = statement->words;

	for (int words = 0; words < 3 && *end != '\0'; words++)
		end = strchr(end, ' ') + 1;
	put_text(row, "file", strcmp(trial->file->path, "-") != 0 ? trial->file->path : NULL);
	put(row, "line", json_object_new_int(statement->line));
	put(row, "statement",
		json_object_new_string_len(statement->words, Max((int) (end - statement->words) - 1, 0)));
	put_text(row, "reason", reason);
	put(row, "may_hide_changes", json_object_new_boolean(may_hide_changes));
}

/* Reports a statement's error with its line in the file, and exits. */
static void
fail_at(const Trial *trial, const Statement *statement, const PGresult *result)
{
	report_statement_error(database, trial->file->path, statement, result);
	if (same_text(PQresultErrorField(result, PG_DIAG_SQLSTATE), "55P03"))
		complain("hint", "Try again when the table is idle, or raise --lock-timeout.");
	exit(EXIT_ERROR);
}

static bool
is_savepoint_command(const Statement *statement)
{
	return STARTS(statement, "SAVEPOINT ", "RELEASE ", "ROLLBACK TO ", "ROLLBACK WORK TO ",
				  "ROLLBACK TRANSACTION TO ");
}

/*
 * Forgets the block's SET LOCALs.  On a commit it also undoes them, since they would
 * outlast a savepoint, unless a SET came after them.
 */
static void
end_local_settings(Trial *trial, bool commits)
{
	for (size_t i = length_of(trial->locals); i > 0; i--)
	{
		json_object *local = item_at(trial->locals, i - 1);

		if (commits)
			execute(
				"SELECT pg_catalog.set_config($1, $2, true)"
				" WHERE pg_catalog.current_setting($1) = $3",
				PARAMS(text_of(local, "name"), text_of(local, "before"), text_of(local, "after")));
		json_object_array_del_idx(trial->locals, i - 1, 1);
	}
}

/*
 * Runs the file's BEGIN, COMMIT or ROLLBACK as a savepoint command.  Returns false for any
 * other statement.
 */
static bool
imitate_transaction(Trial *trial, const Statement *statement)
{
	bool commits = STARTS(statement, "COMMIT ", "END ", "PREPARE TRANSACTION ");
	bool begins = STARTS(statement, "BEGIN ", "START TRANSACTION ");

	if (!commits && !begins && !STARTS(statement, "ROLLBACK ", "ABORT "))
		return false;
	if (!begins && trial->in_block)
	{
		if (!commits)
			execute("ROLLBACK TO etlantic_block", NO_PARAMS);
		else
			check_deferred_constraints();
		trial->transactions += commits && !is_one_transaction(trial);
		execute("RELEASE etlantic_block", NO_PARAMS);
		end_local_settings(trial, commits);
		trial->in_block = false;
		begins = strstr(statement->words, " AND CHAIN ") != NULL;
	}
	if (begins && !trial->in_block)
	{
		execute("SAVEPOINT etlantic_block", NO_PARAMS);
		trial->in_block = true;
	}
	trial->commits += commits;
	return true;
}

/* Returns true for statements that no rollback undoes.  None of them changes a schema. */
static bool
outlasts_rollback(const Statement *statement)
{
	if (STARTS(statement, "COPY "))
		return !copies_standard_input(statement);
	return STARTS(statement, "SELECT SETVAL ", "SELECT PG_CATALOG.SETVAL ", "COMMIT PREPARED ",
				  "ROLLBACK PREPARED ");
}

/*
 * If the error comes only of running in one transaction, lists the statement as untried
 * and returns true.
 */
static bool
skip_if_not_testable(Trial *trial, const Statement *statement, const PGresult *result)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	if (same_text(state, "25001"))
		add_untried(
			trial, statement, "it cannot run inside a transaction",
			STARTS(statement, "DO ", "CALL ", "DROP INDEX ", "CREATE UNIQUE ", "ALTER TABLE "));
	else if (same_text(state, "25000"))
		add_untried(trial, statement, "it sets a sequence, which no rollback undoes", true);
	else if (same_text(state, "2D000"))
		add_untried(trial, statement, "it commits or rolls back by itself", true);
	else if (same_text(state, "55P04"))
		add_untried(trial, statement, "it uses an enum label that is not committed yet",
					!STARTS(statement, "INSERT ", "UPDATE ", "DELETE "));
	else
		return false;
	return true;
}

/*
 * Runs a statement under a savepoint.  Returns false if it cannot be tried, and exits
 * after any other error.
 */
static bool
send_to_server(Trial *trial, const Statement *statement)
{
	/* Releasing a savepoint of ours would take the file's with it. */
	bool wrapped = !is_savepoint_command(statement);
	PGresult *result;
	bool ran;

	if (wrapped)
		execute("SAVEPOINT etlantic_statement", NO_PARAMS);
	result = send_with_copy_data(database, &trial->script, statement->text);
	ran = succeeded(result);
	if (!ran && (!wrapped || PQtransactionStatus(database) != PQTRANS_INERROR ||
				 !skip_if_not_testable(trial, statement, result)))
		fail_at(trial, statement, result);
	PQclear(result);
	if (!ran)
		execute("ROLLBACK TO etlantic_statement", NO_PARAMS);
	if (wrapped)
		execute("RELEASE etlantic_statement", NO_PARAMS);
	forbid_commit();
	return ran;
}

/* Runs a SET LOCAL, and notes what it changed for end_local_settings().  Returns whether it ran. */
static bool
set_locally(Trial *trial, const Statement *statement)
{
	json_object *before = query(SETTINGS, NO_PARAMS);
	bool ran = send_to_server(trial, statement);
	json_object *after = query(SETTINGS, NO_PARAMS);

	json_object_object_foreach(before, name, value)
	{
		if (!has_text(after, name, json_object_get_string(value)))
		{
			json_object *local = add_object(trial->locals);

			put_text(local, "name", name);
			put(local, "before", json_object_get(value));
			put_text(local, "after", text_of(after, name));
		}
	}
	json_object_put(before);
	json_object_put(after);
	return ran;
}

/* Returns true if a name may stand in a statement after the current one. */
static bool
is_named_later(const Script *script, const char *name)
{
	const char *same_line = script->line != NULL ? strchr(script->line, ';') : NULL;

	return mentions(script->rest, name) || mentions(or_else(same_line, ""), name);
}

/*
 * Blanks the word CONCURRENTLY in a statement that makes or drops an index, so that it can run in
 * our transaction.  That blocks writes, so it spares an index that changes no schema and that the
 * rest of the file does not name.
 */
static void
drop_concurrently(const Trial *trial, const Statement *statement)
{
	const char *word = statement->text;
	const char *rest;

	if (!STARTS(statement, "CREATE INDEX CONCURRENTLY ", "CREATE UNIQUE INDEX CONCURRENTLY ",
				"DROP INDEX CONCURRENTLY "))
		return;
	for (rest = word; !take_keyword(&rest, "concurrently") && *rest != '\0'; rest = word)
		word = skip_token(word);
	if (take_keyword(&rest, "if"))
		rest = skip_token(skip_token(rest));
	if (STARTS(statement, "CREATE INDEX ") &&
		(take_keyword(&rest, "on") ||
		 !is_named_later(&trial->script, or_else(take_name(&rest), ""))))
		return;
	if (*word != '\0')
		memset(statement->text + (word - statement->text), ' ', strlen("concurrently"));
}

/* Runs a statement that the deploy would commit by itself.  Returns whether it ran. */
static bool
run_alone(Trial *trial, const Statement *statement)
{
	if (!send_to_server(trial, statement))
		return false;
	if (STARTS(statement, "SET ", "RESET "))
		return true;
	trial->transactions++;
	if (!STARTS(statement, "CREATE ", "ALTER ", "DROP ", "COMMENT ", "GRANT ", "REVOKE "))
		check_deferred_constraints();
	return true;
}

/* Runs, imitates or skips one statement.  Returns false if it was skipped. */
bool
trial_run(Trial *trial, const Statement *statement)
{
	if (statement->is_meta)
	{
		if (!is_harmless_meta_command(statement))
			add_untried(trial, statement, "only psql can run it", true);
		return false;
	}
	if (outlasts_rollback(statement))
	{
		add_untried(trial, statement, "it acts outside the transaction", false);
		return false;
	}

	/* It would come too late in our transaction, and concerns no schema. */
	if (STARTS(statement, "SET TRANSACTION "))
		return false;
	if (!is_savepoint_command(statement) && imitate_transaction(trial, statement))
	{
		forbid_commit();
		return true;
	}
	if (trial->in_block && STARTS(statement, "SET LOCAL "))
		return set_locally(trial, statement);
	if (trial->in_block || is_one_transaction(trial))
		return send_to_server(trial, statement);
	drop_concurrently(trial, statement);
	return run_alone(trial, statement);
}

/*
 * Checks the deferred constraints, and resets the settings that our own queries need.  The
 * transaction stays open.
 */
void
trial_finish(void)
{
	execute("SET CONSTRAINTS ALL IMMEDIATE", NO_PARAMS);
	execute("SET LOCAL client_encoding = 'UTF8'", NO_PARAMS);
	execute("SET LOCAL client_min_messages = warning", NO_PARAMS);
}
