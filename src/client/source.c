/* What the kinds of source have in common. */
#include "postgres_fe.h"

#include "client/database.h"
#include "client/options.h"
#include "client/source.h"
#include "client/terminal.h"

#define CHANGES_OF_VERSIONS                                                                        \
	"SELECT c.subject, c.kind, c.path, c.before, c.after, c.impact, c.breaks_readers,"             \
	" c.breaks_writers, c.risks, c.confidence, c.note, c.remediation"                              \
	" FROM pg_catalog.json_to_recordset($1) v (subject text, version integer), LATERAL (SELECT *"  \
	"  FROM etlantic.changes WHERE subject = v.subject AND version = v.version OFFSET 0) c"

/* Returns what the source's subjects start with: --source-name, or else "usual". */
char *
source_prefix(const char *usual)
{
	const char *name = or_else(options.source_name, usual);

	if (strstr(name, "://") == NULL)
		fail("--source-name must be a URI, such as rds://billing");
	return psprintf("%s%s", name, name[strlen(name) - 1] == '/' ? "" : "/");
}

/*
 * Takes or releases the turn to observe a source.  Without it, a slow monitor could record what it
 * read before another's round, and so seem to undo a change.
 */
bool
try_source_lock(const char *prefix, bool takes)
{
	return try_query(
		NULL,
		takes ? "SELECT pg_catalog.pg_advisory_lock(pg_catalog.hashtextextended($1, 0))"
			  : "SELECT pg_catalog.pg_advisory_unlock(pg_catalog.hashtextextended($1, 0))",
		PARAMS(prefix));
}

/* Appends the changes of some versions, each of which has a "subject" and a "version". */
bool
append_changes(json_object *changes, json_object *versions)
{
	json_object *rows = NULL;
	bool ok = length_of(versions) == 0 ||
			  try_query(&rows, ROWS(CHANGES_OF_VERSIONS), PARAMS(json_text(versions)));

	foreach_item(row, rows)
		add_shared(changes, row);
	json_object_put(rows);
	return ok;
}

/* Says what was not looked at.  The round then does not say that there are no changes. */
void
warn_of_source(const char *format, ...)
{
	char text[MAXPGPATH * 2];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	complain("warning", "%s", text);
	incomplete_warnings++;
}
