/* The commands of the group "sink". */
#include "postgres_fe.h"

#include "client/actions.h"
#include "client/call.h"
#include "client/database.h"
#include "client/findings.h"
#include "client/options.h"
#include "client/page.h"
#include "client/processes.h"
#include "client/terminal.h"

#define SINK_LOCK "pg_catalog.hashtext('etlantic sink sync'), pg_catalog.hashtext($1)"

static void
page_proposal(json_object *proposal)
{
	page_line("Proposal %s for %s: %s. %s", text_of(proposal, "id"), text_of(proposal, "sink"),
			  text_of(proposal, "status"), or_else(text_of(proposal, "reason"), ""));
	if (text_of(proposal, "error") != NULL)
		page_line("Error: %s.", text_of(proposal, "error"));
	if (text_of(proposal, "ddl") != NULL)
		page_code("sql", text_of(proposal, "ddl"));
}

/* Runs "sink list": shows the sinks and their pending proposals. */
int
run_sink_list(void)
{
	static const Column columns[] = {{"sink", STYLE_NAME},
									 {"subject", STYLE_NAME},
									 {"status", STYLE_WORD},
									 {"position"},
									 {"proposal"},
									 {"shadow", STYLE_NAME},
									 {NULL}};
	json_object *result = json_object_new_object();
	json_object *sinks = put(result, "sinks", CALL("sinks"));
	json_object *pending = put(result, "proposals", CALL("sink_proposals"));
	json_object *problems = json_object_new_array();

	foreach_item(proposal, pending)
		add_problem(problems, "sink_pending", text_of(proposal, "sink"),
					psprintf("Proposal %s waits for %s.", text_of(proposal, "id"),
							 same_text(text_of(proposal, "status"), "due") ? "its DDL to be run"
																		   : "a decision"),
					false);
	if (page_begin("Sinks", result, problems))
	{
		page_table(sinks, columns);
		if (length_of(sinks) == 0)
			page_line("No sinks.");
		foreach_item(proposal, pending)
			page_proposal(proposal);
		page_end();
	}
	return EXIT_CLEAR;
}

/*
 * Syncs all sinks.  Returns false after an error, or a warning by which the procedure
 * tells of a sink that failed.
 */
bool
sync_sinks(void)
{
	incomplete_warnings = 0;
	return try_query(NULL, "CALL @ext@.etl_sink_sync()", NO_PARAMS) && incomplete_warnings == 0;
}

/* Gives a due proposal's next statement to the user's command, and returns whether it ran. */
static bool
run_statement(const char *sink, const char *id)
{
	json_object *next = query(ROW("SELECT * FROM @ext@.etl_sink_begin($1)"), PARAMS(id));
	const char *number = text_of(next, "number");
	const char *failure;

	if (text_of(next, "earlier_attempt") != NULL)
		complain("warning", "running statement %s of proposal %s again: %s", number, id,
				 text_of(next, "earlier_attempt"));
	setenv("ETLANTIC_SINK", sink, 1);

	/* Standard output is for our own result. */
	failure = pipe_to_command(psprintf("exec >&2\n%s", options.exec), text_of(next, "statement"));
	execute("SELECT @ext@.etl_sink_end($1, $2, $3)", PARAMS(id, number, failure));
	if (failure != NULL)
		complain("error",
				 "statement %s of proposal %s for %s is still due: %s; if it did run, use "
				 "\"etlantic sink ran %s %s\"",
				 number, id, sink, failure, id, number);
	return failure == NULL;
}

/*
 * Runs all that is or becomes due for one sink, and returns false if something is left.  A lock of
 * the session keeps a second command from running the same statements.
 */
static bool
run_due_ddl(const char *sink)
{
	json_object *due;
	bool ok = true;

	if (!json_object_get_boolean(
			query("SELECT pg_catalog.to_json(pg_catalog.pg_try_advisory_lock(" SINK_LOCK "))",
				  PARAMS(sink))))
	{
		complain("error", "another command is running the DDL of %s", sink);
		return false;
	}
	while (ok && !interrupted &&
		   length_of(due = query(ROWS("SELECT id FROM etlantic.sink_proposals"
									  " WHERE sink = $1 AND status = 'due'"),
								 PARAMS(sink))) > 0)
		ok = run_statement(sink, text_of(json_object_array_get_idx(due, 0), "id"));
	execute("SELECT pg_catalog.pg_advisory_unlock(" SINK_LOCK ")", PARAMS(sink));
	return ok && !interrupted;
}

/* Runs "sink sync", with --exec also the outside sinks' DDL, and then lists the sinks. */
int
run_sink_sync(void)
{
	bool ok;

	if (options.noperands > 0 && options.exec == NULL)
		fail("sinks can be named only with --exec");
	ok = sync_sinks();
	if (options.exec != NULL)
	{
		json_object *sinks =
			query(ROWS("SELECT DISTINCT sink FROM etlantic.sink_proposals WHERE status = 'due'"
					   " AND etlantic.matches(sink, etlantic.patterns($1)) ORDER BY sink"),
				  PARAMS(subjects_parameter()));

		foreach_item(sink, sinks)
			ok &= run_due_ddl(text_of(sink, "sink"));
	}
	return ok ? run_sink_list() : EXIT_ERROR;
}

/* Shows a proposal that was decided, and its shadow table if it has one. */
static int
report_decision(json_object *proposal)
{
	const char *shadow = text_of(proposal, "shadow");

	if (page_begin("Sink decision", proposal, NULL))
	{
		page_proposal(proposal);
		if (shadow != NULL)
			page_line("The shadow table is %s.", shadow);
		page_end();
	}
	return EXIT_CLEAR;
}

/* Runs "sink apply": executes a proposal's DDL, and shows the proposal. */
int
run_sink_apply(void)
{
	return report_decision(CALL("sink_apply", "id", options.operands[0], "drop_columns",
								options.drop_columns ? "true" : NULL));
}

/* Runs "sink reject": rejects a proposal, and shows it. */
int
run_sink_reject(void)
{
	return report_decision(CALL("sink_reject", "id", options.operands[0]));
}

/* Runs "sink ran": records that a due statement has run by other means, and shows its proposal. */
int
run_sink_ran(void)
{
	return report_decision(
		CALL("sink_ran", "id", options.operands[0], "number", options.operands[1]));
}

/* Runs "sink resync": starts a shadow table for a proposal, and names it. */
int
run_sink_resync(void)
{
	return report_decision(CALL("sink_resync", "id", options.operands[0]));
}

/* Shows the status of the sink that the operand names. */
static int
report_sink(const char *title, json_object *sink)
{
	if (page_begin(title, sink, NULL))
	{
		page_line("%s is %s.", options.operands[0], text_of(sink, "status"));
		if (text_of(sink, "reason") != NULL)
			page_line("Cause: %s.", text_of(sink, "reason"));
		page_end();
	}
	return EXIT_CLEAR;
}

/* Runs "sink swap": puts a sink's shadow table in its place, and shows the sink's status. */
int
run_sink_swap(void)
{
	return report_sink("Sink swap", CALL("sink_swap", "sink", options.operands[0], "allow_empty",
										 options.allow_empty ? "true" : NULL));
}

/* Runs "sink verify": lists the ranges of keys in which a replicated sink differs. */
int
run_sink_verify(void)
{
	static const Column columns[] = {
		{"difference", STYLE_WORD}, {"first_key"}, {"last_key"}, {"rows"}, {NULL}};
	const char *sink = options.operands[0];
	json_object *ranges = CALL("sink_verify", "sink", sink);
	json_object *problems = json_object_new_array();

	if (length_of(ranges) > 0)
		add_problem(problems, "sink_differs", sink, "Its rows differ from its source's.", true);
	if (page_begin("Sink verification", ranges, problems))
	{
		page_table(ranges, columns);
		if (length_of(ranges) == 0)
			page_line("%s has the rows of its source.", sink);
		page_end();
	}
	return status_of(problems);
}

/* Runs "sink repair": copies the rows that differ again, and shows the sink's status. */
int
run_sink_repair(void)
{
	return report_sink("Sink repair", CALL("sink_repair", "sink", options.operands[0],
										   "delete_extra", options.delete_extra ? "true" : NULL));
}

/* Runs "sink recopy": starts to rebuild a sink, and shows its status. */
int
run_sink_recopy(void)
{
	return report_sink("Sink recopy", CALL("sink_recopy", "sink", options.operands[0]));
}
