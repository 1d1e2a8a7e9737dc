/* Gathering what a migration's transactions did, and reporting it. */
#include "postgres_fe.h"

#include "client/changes.h"
#include "client/findings.h"
#include "client/options.h"
#include "client/outcome.h"
#include "client/page.h"
#include "client/terminal.h"

/* Returns the outcome of a migration that has done nothing yet. */
json_object *
outcome_create(void)
{
	static const char *const lists[] = {"remarks", "transactions", "changes",
										"hazards", "untried",	   "steps"};
	json_object *outcome = json_object_new_object();

	put_text(outcome, "file", options.migration);
	put_text(outcome, "request", NULL);
	put_text(outcome, "release", NULL);
	put(outcome, "submitted", json_object_new_boolean(false));
	put(outcome, "refused", json_object_new_boolean(false));
	put(outcome, "blocked", json_object_new_boolean(false));
	for (size_t i = 0; i < lengthof(lists); i++)
		put(outcome, lists[i], json_object_new_array());
	return outcome;
}

/* Adds a sentence to the outcome's remarks. */
void
outcome_add_remark(json_object *outcome, const char *remark)
{
	json_object_array_add(member(outcome, "remarks"), json_object_new_string(remark));
}

/* Says so if a part of a file is not run. */
void
outcome_add_file(json_object *outcome, const MigrationFile *file)
{
	if (file->has_down_part)
		outcome_add_remark(outcome,
						   psprintf("%s has the markers of %s, so its down part was not run.",
									file->path, file->tool));
}

static bool
lists(json_object *texts, const char *text)
{
	foreach_item(item, texts)
	{
		if (same_text(json_object_get_string(item), text))
			return true;
	}
	return false;
}

/*
 * Adds a transaction.  It has "report" from etlantic.transaction_report(), "refused", "blocked",
 * "remarks", "steps" and "unapproved": the requests that nothing covers.  Each array of the report
 * joins the outcome's of that name.
 */
void
outcome_add_transaction(json_object *outcome, json_object *transaction)
{
	json_object *summary = add_object(member(outcome, "transactions"));
	int number = (int) length_of(member(outcome, "transactions"));
	json_object *report = member(transaction, "report");
	bool refused = is_true(transaction, "refused");
	const char *request = text_of(transaction, "request");

	json_object_object_foreach(report, name, rows)
	{
		if (member(outcome, name) == NULL)
			put(outcome, name, json_object_new_array());
		foreach_item(row, rows)
		{
			put(row, "transaction", json_object_new_int(number));
			if (text_of(row, "request") != NULL)
				put(row, "approved",
					json_object_new_boolean(
						!lists(member(transaction, "unapproved"), text_of(row, "request"))));
			request = or_else(request, text_of(row, "request"));
			add_shared(member(outcome, name), row);
		}
	}
	put(summary, "transaction", json_object_new_int(number));
	put_text(summary, "request", request);
	put(summary, "refused", json_object_new_boolean(refused));
	put(summary, "blocked", json_object_new_boolean(is_true(transaction, "blocked")));
	put(summary, "closes_gate",
		json_object_new_boolean(!refused && length_of(member(transaction, "unapproved")) > 0));
	foreach_item(step, member(transaction, "steps"))
		add_shared(member(outcome, "steps"), step);
	foreach_item(remark, member(transaction, "remarks"))
	{
		if (!lists(member(outcome, "remarks"), json_object_get_string(remark)))
			add_shared(member(outcome, "remarks"), remark);
	}

	if (text_of(outcome, "request") == NULL || (refused && !is_true(outcome, "refused")))
		put_text(outcome, "request", request);
	if (refused)
		put(outcome, "refused", json_object_new_boolean(true));
	if (is_true(transaction, "blocked"))
		put(outcome, "blocked", json_object_new_boolean(true));
}

/*
 * Returns a copy of the outcome's changes.  One that the policy gates fails until it is approved,
 * whatever --fail-on says.
 */
static json_object *
findings_of(json_object *outcome)
{
	json_object *findings = NULL;

	json_object_deep_copy(member(outcome, "changes"), &findings, NULL);
	foreach_item(change, findings)
	{
		if (member(change, "approved") != NULL)
			put(change, "fails", json_object_new_boolean(!is_true(change, "approved")));

		/* People need the file beside the line only if there are several. */
		if (options.noperands > 0 && text_of(change, "file") != NULL)
			put_text(change, "in_file", text_of(change, "file"));
	}
	return findings;
}

/* Returns a size as people read it. */
static const char *
size_text(json_object *bytes)
{
	static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB"};
	int64 size = json_object_get_int64(bytes);
	size_t unit = 0;

	for (; size >= 10240 && unit + 1 < lengthof(units); unit++)
		size = (size + 512) / 1024;
	return psprintf(INT64_FORMAT " %s", size, units[unit]);
}

/* Appends a finding for each hazard.  None fails: one that the policy gates is also a change. */
static void
add_hazard_findings(json_object *findings, json_object *outcome)
{
	foreach_item(hazard, member(outcome, "hazards"))
	{
		json_object *finding =
			add_problem(findings, text_of(hazard, "hazard"), text_of(hazard, "subject"),
						psprintf("%s of %s under %s. This would block its writers less: %s",
								 text_of(hazard, "hazard"), size_text(member(hazard, "bytes")),
								 text_of(hazard, "lock"), text_of(hazard, "advice")),
						false);

		put_text(finding, "file", text_of(hazard, "file"));
		put(finding, "line", json_object_get(member(hazard, "line")));
	}
}

/* Writes a table of the hazards, and each distinct advice. */
static void
page_hazards(json_object *outcome)
{
	static const Column columns[] = {{"in_file", STYLE_NAME, "file"},
									 {"line"},
									 {"hazard", STYLE_WORD},
									 {"subject", STYLE_NAME, "table"},
									 {"size"},
									 {"lock"},
									 {NULL}};
	json_object *hazards = NULL;
	json_object *said = json_object_new_object();

	json_object_deep_copy(member(outcome, "hazards"), &hazards, NULL);
	foreach_item(hazard, hazards)
	{
		put_text(hazard, "size", size_text(member(hazard, "bytes")));
		put_text(hazard, "in_file", options.noperands > 0 ? text_of(hazard, "file") : NULL);
	}
	page_table(hazards, columns);
	foreach_item(hazard, hazards)
	{
		const char *advice = text_of(hazard, "advice");

		if (advice == NULL || member(said, advice) != NULL)
			continue;
		put_text(said, advice, "");
		page_line("Advice for %s on %s:", text_of(hazard, "hazard"), text_of(hazard, "subject"));
		page_code("sql", advice);
	}
}

/* Writes the release's id, and how to have it approved if it needs that. */
static void
page_release(json_object *outcome)
{
	const char *release = text_of(outcome, "release");

	if (is_true(outcome, "submitted"))
		page_line("Release %s was submitted. To let all of it pass: etlantic schema approve %s",
				  release, release);
	else if (release != NULL && is_true(outcome, "refused") && !is_true(outcome, "blocked"))
		page_line("This is release %s. With --submit, one approval covers all of it.", release);
	else if (release != NULL)
		page_line("This is release %s.", release);
}

/* Writes what the policy would decide of each transaction that it gates. */
static void
page_decisions(json_object *outcome)
{
	json_object *transactions = member(outcome, "transactions");
	bool strands = false;

	foreach_item(transaction, transactions)
	{
		const char *request = text_of(transaction, "request");
		const char *which = length_of(transactions) > 1
								? psprintf("Transaction %s: ", text_of(transaction, "transaction"))
								: "";

		if (is_true(transaction, "blocked"))
			page_line("%sThe policy blocks request %s, and no approval lifts a block.", which,
					  request);
		else if (is_true(transaction, "refused") && is_true(outcome, "submitted"))
			page_line("%sThe policy would refuse it until the release is approved.", which);
		else if (is_true(transaction, "refused"))
			page_line(
				"%sThe policy would refuse request %s. To let it commit: etlantic schema approve %s",
				which, request, request);
		else if (is_true(transaction, "closes_gate"))
			page_line("%sThis cannot be refused, and would close a gate. To let it pass: etlantic "
					  "schema approve %s",
					  which, request);
		else if (request != NULL)
			page_line("%sRequest %s is approved.", which, request);
		strands |= is_true(transaction, "refused") && transaction != item_at(transactions, 0);
	}
	if (strands)
		page_line("A refusal would leave the migration half applied, so approve all of it first.");
	page_release(outcome);
	foreach_item(remark, member(outcome, "remarks"))
		page_line("%s", json_object_get_string(remark));
}

/*
 * Writes the outcome, and returns the exit status.  It is an error if a statement that was not
 * tried may hide a change.
 */
int
report_outcome(json_object *outcome)
{
	static const Column untried_columns[] = {
		{"line"}, {"statement", STYLE_NAME, "not tried"}, {"reason"}, {NULL}};
	json_object *findings = findings_of(outcome);
	int hiding = 0;

	foreach_item(untried, member(outcome, "untried"))
	{
		bool hides = is_true(untried, "may_hide_changes") && !options.allow_untried;
		json_object *problem;

		hiding += hides;
		if (options.format != FORMAT_SARIF)
			continue;
		problem = add_problem(findings, "statement_not_tried", NULL,
							  psprintf("%s was not tried: %s.", text_of(untried, "statement"),
									   text_of(untried, "reason")),
							  hides);
		put_text(problem, "file", text_of(untried, "file"));
		put(problem, "line", json_object_get(member(untried, "line")));
	}
	if (options.format == FORMAT_SARIF)
		add_hazard_findings(findings, outcome);
	if (page_begin("Migration check", outcome, findings))
	{
		page_changes(findings);
		page_hazards(outcome);
		page_table(member(outcome, "untried"), untried_columns);
		page_decisions(outcome);
		page_line(options.in_place ? "Nothing was committed." : "It ran in a scratch copy.");
		page_end();
	}
	if (hiding > 0)
	{
		complain("error", "statements that were not tried may change a schema: %d", hiding);
		complain("hint", "Review them, then pass --allow-untried; or check without --in-place.");
		return EXIT_ERROR;
	}
	return is_true(outcome, "refused") ? EXIT_DRIFT : status_of(findings);
}
