/* check --migration and check -- COMMAND: what a migration would change, and what the policy says.
 */
#include "postgres_fe.h"

#include "client/actions.h"
#include "client/blame.h"
#include "client/check_copy.h"
#include "client/database.h"
#include "client/options.h"
#include "client/outcome.h"
#include "client/terminal.h"
#include "client/trial.h"

/* Returns the open dry run as outcome_add_transaction() takes it, or NULL if it changes nothing. */
static json_object *
judge_trial(Blame *blame)
{
	json_object *report;
	json_object *transaction;

	incomplete_warnings = 0;
	report = query("SELECT etlantic.transaction_report()", NO_PARAMS);
	if (incomplete_warnings > 0)
		fail("the dry run could not see every change; nothing was committed");
	if (report == NULL)
		return NULL;
	blame_report(blame, report);
	transaction = query(ROW("SELECT * FROM etlantic.pending_decision()"), NO_PARAMS);
	put(transaction, "report", report);
	put(transaction, "unapproved", json_object_new_array());
	foreach_item(change, is_true(transaction, "refused") ? member(report, "changes") : NULL)
	{
		if (text_of(change, "request") != NULL)
			add_shared(member(transaction, "unapproved"), member(change, "request"));
	}
	return transaction;
}

/* Runs the files in one transaction of the connected database, rolls it back, and returns the
 * outcome. */
static json_object *
check_in_place(const MigrationFile *files, int nfiles)
{
	json_object *outcome = outcome_create();
	Trial trial = trial_begin(member(outcome, "untried"));
	Blame blame = blame_begin();
	json_object *transaction;

	/* This fails early where the database is not watched. */
	execute("SELECT etlantic.transaction_report()", NO_PARAMS);
	notices_are_muted = true;
	for (int i = 0; i < nfiles; i++)
	{
		outcome_add_file(outcome, &files[i]);
		trial_open(&trial, &files[i]);
		for (Statement statement; trial_next(&trial, &statement); free(statement.text))
		{
			progress("trying line %d", statement.line);
			if (!trial_run(&trial, &statement))
				continue;
			blame_note_statement(&blame, files[i].path, &statement);
			blame_read_pending(&blame, database);
		}
	}
	trial_finish();
	notices_are_muted = false;
	if ((transaction = judge_trial(&blame)) != NULL)
		outcome_add_transaction(outcome, transaction);
	execute("ROLLBACK", NO_PARAMS);
	if (trial.transactions > 1 && (trial.commits > 1 || text_of(outcome, "request") != NULL))
		outcome_add_remark(
			outcome, psprintf("The migration has %d transactions, and was tried as one. The server "
							  "judges each by itself, and a refusal would leave it half applied. A "
							  "check without --in-place gives each one's request.",
							  trial.transactions));
	return outcome;
}

/* Exits unless the options of a migration's check go together. */
static void
check_migration_options(void)
{
	if (options.command != NULL && options.noperands > 0)
		fail("a command after \"--\" takes no subject");
	if (options.command != NULL && (options.in_place || options.single_transaction))
		fail("--in-place and --single-transaction need --migration");
	if (options.in_place && (options.nwith_data > 0 || options.scratch != NULL))
		fail("--in-place makes no copy, so it takes neither --with-data nor --scratch");
}

/* Runs "check --migration FILE..." or "check -- COMMAND...". */
int
check_migration(void)
{
	int nfiles = options.migration != NULL ? 1 + options.noperands : 0;
	MigrationFile *files = pg_malloc(nfiles * sizeof(MigrationFile));
	json_object *outcome;

	check_migration_options();
	for (int i = 0; i < nfiles; i++)
		files[i] = read_migration_file(i == 0 ? options.migration : options.operands[i - 1]);
	outcome = options.in_place ? check_in_place(files, nfiles) : check_in_copy(files, nfiles);
	if (options.submit && text_of(outcome, "release") != NULL && !is_true(outcome, "blocked"))
		submit_release(outcome);
	else if (options.submit)
		outcome_add_remark(outcome, "Nothing was submitted.");
	return report_outcome(outcome);
}
