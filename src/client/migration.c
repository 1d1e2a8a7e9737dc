/* check --migration: what a file would change, which line does it, and what the policy says. */
#include "postgres_fe.h"

#include "client/actions.h"
#include "client/blame.h"
#include "client/changes.h"
#include "client/database.h"
#include "client/files.h"
#include "client/findings.h"
#include "client/options.h"
#include "client/page.h"
#include "client/terminal.h"
#include "client/trial.h"
#include "portability/instr_time.h"

#define PENDING ROWS("SELECT * FROM @ext@.etl_schema_pending()")

/*
 * Reading the pending changes after each statement takes quadratic time.  Past this many
 * seconds, it may take only as long as the rest of the run.
 */
#define FREE_READING_SECONDS 1.0

/* Blames each change on the statement after which it was first seen. */
typedef struct Blame
{
	json_object *changes;			/* as last seen, each with its line */
	json_object *lines;				/* by a change's key */
	json_object *recent_statements; /* those run since then, each with its line and text */
	double started;
	double reading_seconds;
} Blame;

/* Returns a monotonic time in seconds. */
static double
now(void)
{
	instr_time time;

	INSTR_TIME_SET_CURRENT(time);
	return INSTR_TIME_GET_DOUBLE(time);
}

/*
 * Asks the server for the transaction's changes so far, and blames each new one on one of
 * the statements that ran since the last call.
 */
static void
read_pending_changes(Blame *blame)
{
	json_object *lines = json_object_new_object();
	double started = now();

	json_object_put(blame->changes);
	blame->changes = query(PENDING, NO_PARAMS);
	foreach_item(change, blame->changes)
	{
		char *key =
			psprintf("%s\n%s\n%s\n%s\n%s", text_of(change, "subject"), text_of(change, "kind"),
					 or_else(text_of(change, "path"), ""), or_else(text_of(change, "before"), ""),
					 or_else(text_of(change, "after"), ""));
		json_object *line = member(blame->lines, key);

		if (line == NULL)
			line = likeliest_line(blame->recent_statements, change);
		put(lines, key, json_object_get(line));
		put(change, "line", json_object_get(line));
		free(key);
	}
	json_object_put(blame->lines);
	json_object_put(blame->recent_statements);
	blame->lines = lines;
	blame->recent_statements = json_object_new_array();
	blame->reading_seconds += now() - started;
}

/* Notes a statement that ran, and reads the pending changes if there is time for that. */
static void
note_statement(Blame *blame, const Statement *statement)
{
	json_object *note = add_object(blame->recent_statements);

	put(note, "line", json_object_new_int(statement->line));
	put_text(note, "text", statement->text);
	if (blame->reading_seconds < Max(FREE_READING_SECONDS, (now() - blame->started) / 2))
		read_pending_changes(blame);
}

/*
 * Runs the file and rolls it back.  Returns its changes, the policy's decision and the
 * statements that were not tried.  "commits" gets the number of its own commits.
 */
static json_object *
try_migration(int *commits)
{
	Trial trial = trial_begin(read_text_file(options.migration));
	Blame blame = {.started = now()};
	json_object *result = json_object_new_object();
	json_object *decision;
	Statement statement;

	/* This first reading fails early where the database is not watched. */
	read_pending_changes(&blame);
	notices_are_muted = true;
	while (trial_next(&trial, &statement))
	{
		progress("trying line %d", statement.line);
		if (trial_run(&trial, &statement))
			note_statement(&blame, &statement);
		free(statement.text);
	}
	trial_finish();
	notices_are_muted = false;
	if (length_of(blame.recent_statements) == 0)
		put(add_object(blame.recent_statements), "line",
			json_object_new_int(trial.script.line_number));
	incomplete_warnings = 0;
	read_pending_changes(&blame);
	if (incomplete_warnings > 0)
		fail("the dry run could not see every change; nothing was committed");
	decision = query(ROW("SELECT * FROM etlantic.pending_clearance()"), NO_PARAMS);
	execute("ROLLBACK", NO_PARAMS);

	put_text(result, "file", options.migration);
	put_text(result, "request", NULL);
	foreach_item(change, blame.changes)
	{
		if (text_of(change, "request") != NULL)
			put_text(result, "request", text_of(change, "request"));
	}
	json_object_object_foreach(decision, key, value)
		put(result, key, json_object_get(value));
	put(result, "changes", blame.changes);
	put(result, "untried", trial.untried);
	*commits = trial.commits;
	return result;
}

/*
 * Returns a copy of the result's changes.  One that the policy gates fails until it is
 * approved, whatever --fail-on says.
 */
static json_object *
findings_of(json_object *result)
{
	json_object *findings = NULL;

	json_object_deep_copy(member(result, "changes"), &findings, NULL);
	foreach_item(change, findings)
	{
		if (text_of(change, "request") != NULL)
			put(change, "fails", json_object_new_boolean(is_true(result, "refused")));
	}
	return findings;
}

/* Writes the statements that were not tried, and what the policy would decide. */
static void
page_decision(json_object *result, int commits)
{
	static const Column columns[] = {
		{"line"}, {"statement", STYLE_NAME, "not tried"}, {"reason"}, {NULL}};
	const char *request = text_of(result, "request");

	page_table(member(result, "untried"), columns);
	if (is_true(result, "blocked"))
		page_line("The policy blocks request %s, and no approval lifts a block.", request);
	else if (is_true(result, "refused"))
		page_line(
			"The policy would refuse request %s. To let it commit: etlantic schema approve %s",
			request, request);
	else if (request != NULL)
		page_line("Request %s is approved.", request);
	foreach_item(remark, member(result, "remarks"))
		page_line("%s", json_object_get_string(remark));
	if (commits > 1)
		page_line("The file has %d transactions, and was tried as one. The server judges each by "
				  "itself, so it may decide otherwise.",
				  commits);
	page_line("Nothing was committed.");
}

/* Runs "check --migration".  It is an error if a statement that was not tried may hide a change. */
int
check_migration(void)
{
	json_object *result;
	json_object *findings;
	int hiding = 0;
	int commits;

	if (options.noperands > 0)
		fail("--migration takes one file and no subject; join several with cat, and give \"-\"");
	result = try_migration(&commits);
	findings = findings_of(result);
	foreach_item(untried, member(result, "untried"))
	{
		bool hides = is_true(untried, "may_hide_changes") && !options.allow_untried;

		hiding += hides;
		if (options.format == FORMAT_SARIF)
			put(add_problem(findings, "statement_not_tried", NULL,
							psprintf("%s was not tried: %s.", text_of(untried, "statement"),
									 text_of(untried, "reason")),
							hides),
				"line", json_object_get(member(untried, "line")));
	}
	foreach_item(finding, strcmp(options.migration, "-") != 0 ? findings : NULL)
		put_text(finding, "file", options.migration);
	if (page_begin("Migration check", result, findings))
	{
		page_changes(findings);
		page_decision(result, commits);
		page_end();
	}
	if (hiding > 0)
	{
		complain("error", "statements that were not tried may change a schema: %d", hiding);
		complain("hint", "Review them, then pass --allow-untried.");
		return EXIT_ERROR;
	}
	return is_true(result, "refused") ? EXIT_DRIFT : status_of(findings);
}
