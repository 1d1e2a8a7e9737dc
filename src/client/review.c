/* A reviewer's commands: decisions on drift, and the health of the history. */
#include "postgres_fe.h"

#include "client/actions.h"
#include "client/call.h"
#include "client/findings.h"
#include "client/options.h"
#include "client/page.h"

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
	json_object *result = CALL("acknowledge", "reference", options.operands[0], "state", state,
							   "note", options.note, "link", options.link);

	return report_line("Review", result,
					   psprintf("Versions of %s that became %s: %s.", options.operands[0], state,
								text_of(result, "versions")));
}

/* Runs "seal": prints a seal of the history so far. */
int
run_seal(void)
{
	json_object *result = CALL("seal");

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
	json_object *rows = CALL("verify", "seal", options.seal);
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
	json_object *rows = CALL("status");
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
