/* A reviewer's commands: decisions on drift and sinks, and the health of the history. */
#include "postgres_fe.h"

#include "client/actions.h"
#include "client/database.h"
#include "client/findings.h"
#include "client/options.h"
#include "client/page.h"

#define PROPOSAL ROW("SELECT * FROM etlantic.sink_proposals WHERE id = $1")
#define SINKS(views) ROWS("SELECT * FROM " views ".sinks ORDER BY sink")
#define PENDING(views)                                                                             \
	ROWS("SELECT * FROM " views ".sink_proposals WHERE status = 'pending' ORDER BY id")

/* Writes a page of one line, or "result" as JSON, and returns EXIT_CLEAR. */
static int
report_line(const char *title, json_object *result, const char *line)
{
	if (page_begin(title, result, NULL))
	{
		page_line("%s", line);
		page_end();
	}
	return EXIT_CLEAR;
}

/* Runs "acknowledge": sets the review state of the referenced versions. */
int
run_acknowledge(void)
{
	const char *state = or_else(options.state, "acknowledged");
	json_object *result =
		query(ROW("SELECT @ext@.etl_schema_acknowledge($1, $2, $3, $4) AS versions"),
			  PARAMS(options.operands[0], state, options.note, options.link));

	return report_line("Review", result,
					   psprintf("Versions of %s that became %s: %s.", options.operands[0], state,
								text_of(result, "versions")));
}

/* Runs "seal": prints a seal of the history so far. */
int
run_seal(void)
{
	json_object *result = query(ROW("SELECT @ext@.etl_history_seal() AS seal"), NO_PARAMS);

	if (page_begin("Seal", result, NULL))
	{
		page_code("text", text_of(result, "seal"));
		page_end();
	}
	return EXIT_CLEAR;
}

/* Runs "verify": lists the problems of the signed history, and fails if there is one. */
int
run_verify(void)
{
	static const Column columns[] = {{"code"},	  {"evidence"}, {"id"}, {"subject", STYLE_NAME},
									 {"version"}, {"detail"},	{NULL}};
	json_object *rows =
		query(ROWS("SELECT * FROM @ext@.etl_history_verify($1)"), PARAMS(options.seal));
	json_object *problems = json_object_new_array();

	foreach_item(row, rows)
		add_problem(problems, text_of(row, "code"), text_of(row, "subject"), text_of(row, "detail"),
					true);
	if (page_begin("Verification", rows, problems))
	{
		page_table(rows, columns);
		if (length_of(rows) == 0)
			page_line("The history is sound.");
		page_end();
	}
	return status_of(problems);
}

/* Runs "status": lists the items of etl_status(), and fails if one is not ok. */
int
run_status(void)
{
	static const Column columns[] = {{"item"}, {"ok", STYLE_WORD}, {"detail"}, {NULL}};
	json_object *rows = query(ROWS("SELECT * FROM @ext@.etl_status()"), NO_PARAMS);
	json_object *problems = json_object_new_array();

	foreach_item(row, rows)
	{
		if (!is_true(row, "ok"))
			add_problem(problems, "status_not_ok", NULL,
						psprintf("%s: %s", text_of(row, "item"), text_of(row, "detail")), true);
	}
	if (page_begin("Status", rows, problems))
	{
		page_table(rows, columns);
		page_end();
	}
	return status_of(problems);
}

static void
page_proposal(json_object *proposal)
{
	page_line("Proposal %s for %s: %s. %s", text_of(proposal, "id"), text_of(proposal, "sink"),
			  text_of(proposal, "status"), or_else(text_of(proposal, "reason"), ""));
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
	bool masked = reads_masked();
	json_object *sinks =
		put(result, "sinks", query(masked ? SINKS(MASKED) : SINKS("etlantic"), NO_PARAMS));
	json_object *pending =
		put(result, "proposals", query(masked ? PENDING(MASKED) : PENDING("etlantic"), NO_PARAMS));
	json_object *problems = json_object_new_array();

	foreach_item(proposal, pending)
		add_problem(problems, "sink_pending", text_of(proposal, "sink"),
					psprintf("Proposal %s waits for a decision.", text_of(proposal, "id")), false);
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

/* Runs "sink sync", and then lists the sinks. */
int
run_sink_sync(void)
{
	return sync_sinks() ? run_sink_list() : EXIT_ERROR;
}

/* Shows the proposal that the operand names, and the shadow table unless that is NULL. */
static int
report_decision(const char *shadow)
{
	json_object *proposal = query(PROPOSAL, PARAMS(options.operands[0]));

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
	execute("SELECT @ext@.etl_sink_apply($1, $2)",
			PARAMS(options.operands[0], options.drop_columns ? "true" : "false"));
	return report_decision(NULL);
}

/* Runs "sink reject": rejects a proposal, and shows it. */
int
run_sink_reject(void)
{
	execute("SELECT @ext@.etl_sink_reject($1)", PARAMS(options.operands[0]));
	return report_decision(NULL);
}

/* Runs "sink resync": starts a shadow table for a proposal, and names it. */
int
run_sink_resync(void)
{
	return report_decision(json_object_get_string(query(
		"SELECT pg_catalog.to_json(@ext@.etl_sink_resync($1))", PARAMS(options.operands[0]))));
}

/* Runs "sink swap": puts a sink's shadow table in its place, and shows the sink's status. */
int
run_sink_swap(void)
{
	json_object *sink;

	execute("SELECT @ext@.etl_sink_swap($1, $2)",
			PARAMS(options.operands[0], options.allow_empty ? "true" : "false"));
	sink = query(ROW("SELECT * FROM etlantic.sinks"
					 " WHERE etlantic.matches(sink, etlantic.patterns($1))"),
				 PARAMS(subjects_parameter()));
	return report_line("Sink swap", sink,
					   psprintf("%s is %s.", options.operands[0], text_of(sink, "status")));
}
