/* Findings: what they mean for the exit status, and how people see them. */
#include "postgres_fe.h"

#include "client/database.h"
#include "client/findings.h"
#include "client/page.h"

static const char *const impacts[] = {"informational", "compatible", "conditionally_compatible",
									  "unknown", "breaking"};

int
impact_rank(const char *impact)
{
	for (size_t i = 0; impact != NULL && i < lengthof(impacts); i++)
	{
		if (pg_strcasecmp(impacts[i], impact) == 0)
			return (int) i + 1;
	}
	return 0;
}

bool
finding_fails(json_object *finding)
{
	if (member(finding, "fails") != NULL)
		return is_true(finding, "fails");
	return impact_rank(text_of(finding, "impact")) >= options.fail_on;
}

int
status_of(json_object *findings)
{
	foreach_item(finding, findings)
	{
		if (finding_fails(finding))
			return EXIT_DRIFT;
	}
	return EXIT_CLEAR;
}

json_object *
add_problem(json_object *findings, const char *kind, const char *subject, const char *message,
			bool fails)
{
	json_object *finding = add_object(findings);

	put_text(finding, "kind", kind);
	put_text(finding, "subject", subject);
	put_text(finding, "message", message);
	put(finding, "fails", json_object_new_boolean(fails));
	return finding;
}

void
put_consumers(json_object *changes, json_object *rows)
{
	foreach_item(row, rows)
	{
		json_object *change = item_at(changes, json_object_get_int(member(row, "item")));

		if (change != NULL)
			put(change, "consumers", json_object_get(member(row, "consumers")));
	}
	json_object_put(rows);
}

bool
add_consumers(json_object *changes)
{
	json_object *rows;

	if (length_of(changes) == 0)
		return true;
	if (!try_query(&rows, ROWS("SELECT * FROM etlantic.consumers_of($1)"),
				   PARAMS(json_text(changes))))
		return false;
	put_consumers(changes, rows);
	return true;
}

static void
page_advice(json_object *changes)
{
	json_object *said = json_object_new_object();

	foreach_item(change, changes)
	{
		const char *path = text_of(change, "path");
		const char *remediation = text_of(change, "remediation");

		if (text_of(change, "note") != NULL)
			page_line("Note%s%s: %s", path != NULL ? " on " : "", path != NULL ? path : "",
					  text_of(change, "note"));
		if (remediation != NULL && finding_fails(change) && member(said, remediation) == NULL)
		{
			page_line("Advice for %s: %s", text_of(change, "kind"), remediation);
			put_text(said, remediation, "");
		}
	}
	json_object_put(said);
}

void
page_changes(json_object *changes)
{
	static const Column columns[] = {{"line"},
									 {"impact", STYLE_WORD},
									 {"kind", STYLE_WORD, "change"},
									 {"path", STYLE_NAME, "field"},
									 {"before", STYLE_NAME},
									 {"after", STYLE_NAME},
									 {"basis"},
									 {"verdict", STYLE_WORD},
									 {"action", STYLE_WORD},
									 {"consumers", STYLE_NAME, "affects"},
									 {NULL}};
	size_t counts[lengthof(impacts) + 1] = {0};
	PQExpBufferData summary;

	page_tables_by_subject(changes, columns, page_advice);
	foreach_item(change, changes)
		counts[impact_rank(text_of(change, "impact"))]++;
	initPQExpBuffer(&summary);
	for (size_t rank = lengthof(impacts); rank > 0; rank--)
	{
		if (counts[rank] > 0)
			appendPQExpBuffer(&summary, "%s%zu %s", summary.len > 0 ? ", " : "", counts[rank],
							  impacts[rank - 1]);
	}
	if (summary.len > 0)
		page_line("Changes: %s.", summary.data);
	else
		page_line("No changes.");
	termPQExpBuffer(&summary);
}

int
report_changes(const char *title, json_object *result, json_object *changes)
{
	if (options.format != FORMAT_JSON && !add_consumers(changes))
		return EXIT_ERROR;
	if (page_begin(title, result, changes))
	{
		page_changes(changes);
		page_end();
	}
	return status_of(changes);
}
