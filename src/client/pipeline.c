/* The commands for a pipeline's shell step: record, gate and report. */
#include "postgres_fe.h"

#include "client/actions.h"
#include "client/changes.h"
#include "client/call.h"
#include "client/database.h"
#include "client/findings.h"
#include "client/operand.h"
#include "client/options.h"
#include "client/page.h"
#include "client/terminal.h"

#define GATE_CLOSED "YE002"

/* Returns the context of --context and --run, as JSON. */
static const char *
context_parameter(void)
{
	const char *text = or_else(options.context, "{}");
	json_object *context = query("SELECT $1::pg_catalog.jsonb", PARAMS(text));

	if (!json_object_is_type(context, json_type_object))
		fail("--context takes a JSON object");
	if (options.run != NULL && member(context, "run") != NULL &&
		!has_text(context, "run", options.run))
		fail("--run and --context name different runs");
	if (options.run != NULL)
		put_text(context, "run", options.run);
	return json_text(context);
}

/*
 * Runs "record": stores a schema as the next version of an outside subject, and shows the latest
 * version.  The gate says whether to go on, so this fails only if --fail-on is given.
 */
int
run_record(void)
{
	const char *subject = options.operands[0];
	const char *context = context_parameter();
	Operand schema = read_operand(options.operands[1]);
	json_object *result = query(ROW("SELECT * FROM @ext@.etl_schema_record($1, $2, $3)"),
								PARAMS(subject, json_text(observe_operand(&schema)), context));
	json_object *changes =
		query(ROWS("SELECT s ->> 'subject' AS subject, c.* FROM @ext@.etl_recorded_changes($1) r,"
				   " CAST(r AS pg_catalog.jsonb) s, @ext@.etl_changes(r) c"),
			  PARAMS(psprintf("%s@%s", subject, text_of(result, "version"))));

	if (page_begin("Record", result, changes))
	{
		page_line("%s is at version %s, for which the policy gave %s.", subject,
				  text_of(result, "version"), text_of(result, "action"));
		page_changes(changes);
		page_end();
	}
	return options.fail_on_name != NULL ? status_of(changes) : EXIT_CLEAR;
}

/* Runs "gate": fails if a subject's gate is closed.  The server's error says why. */
int
run_gate(void)
{
	const char *subject = options.operands[0];
	bool is_open =
		try_query(NULL, "SELECT @ext@.etl_schema_gate($1, $2)", PARAMS(subject, options.run));
	const char *line = psprintf("The gate of %s is %s.", subject, is_open ? "open" : "closed");
	json_object *result = json_object_new_object();
	json_object *problems = json_object_new_array();

	if (!is_open && strcmp(last_sqlstate, GATE_CLOSED) != 0)
		return EXIT_ERROR;

	/* The server only warns of a URI that was never recorded, such as a misspelt one. */
	if (is_open && incomplete_warnings > 0)
		fail("the gate of %s could not be judged", subject);
	if (!is_open)
		add_problem(problems, "gate_closed", subject, line, true);
	put_text(result, "subject", subject);
	put(result, "open", json_object_new_boolean(is_open));
	if (page_begin("Gate", result, problems))
	{
		page_line("%s", line);
		page_end();
	}
	return status_of(problems);
}

/* Returns copies of one list's items from all entries of a report, each with its subject. */
static json_object *
gather(json_object *entries, const char *key)
{
	json_object *rows = json_object_new_array();

	foreach_item(entry, entries)
	{
		foreach_item(item, member(entry, key))
		{
			json_object *row = add_object(rows);

			put_text(row, "subject", text_of(entry, "subject"));
			put(row, "fails", json_object_new_boolean(false));
			if (json_object_is_type(item, json_type_object))
			{
				json_object_object_foreach(item, name, value)
					put(row, name, json_object_get(value));
			}
			else
				put(row, "text", json_object_get(item));
		}
	}
	return rows;
}

/* Runs "report": shows what a run recorded. */
int
run_report(void)
{
	static const Column subjects[] = {{"subject", STYLE_NAME},
									  {"version"},
									  {"changed"},
									  {"impact", STYLE_WORD},
									  {"action", STYLE_WORD},
									  {"state", STYLE_WORD},
									  {"gate_open", STYLE_WORD, "gate open"},
									  {NULL}};
	static const Column consumers[] = {{"subject", STYLE_NAME},	 {"path", STYLE_NAME, "field"},
									   {"consumer", STYLE_NAME}, {"verdict", STYLE_WORD},
									   {"severity", STYLE_WORD}, {NULL}};
	static const Column reviews[] = {{"subject", STYLE_NAME},
									 {"state", STYLE_WORD, "became"},
									 {"actor", STYLE_NAME, "by"},
									 {"note"},
									 {"link"},
									 {NULL}};
	static const Column proposals[] = {{"subject", STYLE_NAME},
									   {"id", STYLE_PROSE, "proposal"},
									   {"sink", STYLE_NAME},
									   {"status", STYLE_WORD},
									   {NULL}};
	json_object *report = CALL("report", "run", options.operands[0]);
	json_object *entries = member(report, "subjects");
	json_object *changes = gather(entries, "changes");

	if (length_of(entries) == 0)
		fail("run \"%s\" has recorded nothing that you may read", options.operands[0]);
	if (!page_begin("Run report", report, changes))
		return EXIT_CLEAR;
	foreach_item(entry, entries)
		put_text(entry, "action", text_of(member(entry, "decision"), "action"));
	page_table(entries, subjects);
	page_changes(changes);
	page_table(gather(entries, "consumers"), consumers);
	page_table(gather(entries, "acknowledgements"), reviews);
	page_table(gather(entries, "proposals"), proposals);
	foreach_item(limitation, gather(entries, "limitations"))
		page_line("Limitation of %s: %s", text_of(limitation, "subject"),
				  text_of(limitation, "text"));
	page_end();
	return EXIT_CLEAR;
}
