/* Shows a list of changes, with the consumers that they affect. */
#include "postgres_fe.h"

#include "client/changes.h"
#include "client/database.h"
#include "client/definitions.h"
#include "client/findings.h"
#include "client/options.h"
#include "client/page.h"

/*
 * Gives changes their "consumers" from rows that also have "item", a change's index.  It
 * frees the rows.
 */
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

/* Asks the server which consumers each change affects.  Returns false after reporting an error. */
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

/* Writes the changes' diffs and notes, and each distinct remediation of those that fail. */
static void
page_advice(json_object *changes)
{
	json_object *said = json_object_new_object();

	page_line_diffs(changes);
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

/* Writes a table of changes for each subject, with advice, and a line that counts them. */
void
page_changes(json_object *changes)
{
	static const Column columns[] = {{"in_file", STYLE_NAME, "file"},
									 {"line"},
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
	size_t counts[lengthof(impact_words) + 1] = {0};
	PQExpBufferData summary;

	add_line_diffs(changes);
	page_tables_by_subject(changes, columns, page_advice);
	foreach_item(change, changes)
		counts[impact_rank(text_of(change, "impact"))]++;
	initPQExpBuffer(&summary);
	for (size_t rank = lengthof(impact_words); rank > 0; rank--)
	{
		if (counts[rank] > 0)
			appendPQExpBuffer(&summary, "%s%zu %s", summary.len > 0 ? ", " : "", counts[rank],
							  impact_words[rank - 1]);
	}
	if (summary.len > 0)
		page_line("Changes: %s.", summary.data);
	else
		page_line("No changes.");
	termPQExpBuffer(&summary);
}

/*
 * Writes the whole output of a command that gives changes, and returns its exit status.
 * "result" is what --format json shows.
 */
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
