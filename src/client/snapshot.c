/* Git as a history provider: inspect --all --out DIR, and check --against DIR. */
#include "postgres_fe.h"

#include <sys/stat.h>
#include <unistd.h>

#include "client/actions.h"
#include "client/changes.h"
#include "client/database.h"
#include "client/files.h"
#include "client/findings.h"
#include "client/options.h"
#include "client/page.h"
#include "client/terminal.h"
#include "client/whole_database.h"
#include "fe_utils/string_utils.h"

/* Returns true if the file has the name that we give its subject, and the patterns cover that. */
static bool
is_snapshot_file(const char *path)
{
	PQExpBuffer text = read_file(path);
	size_t mark = strspn(text->data, "\xef\xbb\xbf");
	json_object *document = parse_json(text->data + mark, text->len - mark);
	bool ours =
		text_of(document, "subject") != NULL && member(document, "fields") != NULL &&
		json_object_get_boolean(query(
			"SELECT pg_catalog.to_json(etlantic.snapshot_file($1) = $2"
			" AND etlantic.matches($1, etlantic.patterns($3)))",
			PARAMS(text_of(document, "subject"), strrchr(path, '/') + 1, subjects_parameter())));

	json_object_put(document);
	destroyPQExpBuffer(text);
	return ours;
}

/*
 * Writes a file unless it has that text.  Returns "added", "changed", or NULL if it is
 * unchanged.
 */
static const char *
write_document(const char *path, const char *document)
{
	PQExpBuffer old = access(path, F_OK) == 0 ? read_file(path) : NULL;
	const char *outcome = old == NULL ? "added" : strcmp(old->data, document) ? "changed" : NULL;

	if (outcome != NULL)
		replace_file(path, document);
	destroyPQExpBuffer(old);
	return outcome;
}

static void
add_outcome(json_object *outcomes, const char *path, const char *outcome)
{
	if (outcome != NULL)
	{
		json_object *row = add_object(outcomes);

		put_text(row, "file", path);
		put_text(row, "outcome", outcome);
	}
}

/*
 * Runs "inspect --all --out": writes a file for each subject, and removes those of
 * subjects that are gone.
 */
int
write_snapshot(void)
{
	static const Column columns[] = {{"outcome"}, {"file", STYLE_NAME}, {NULL}};
	json_object *rows =
		query(ROWS("SELECT * FROM @ext@.etl_schema_snapshot($1)"), PARAMS(subjects_parameter()));
	json_object *outcomes = json_object_new_array();
	json_object *current = json_object_new_object();
	size_t done = 0;

	if (*options.out == '\0' || pg_mkdir_p(pg_strdup(options.out), 0777) != 0)
		fail("could not create the folder \"%s\": %m", options.out);
	note_patterns_of_folder(options.out);
	foreach_item(row, rows)
	{
		char *path = path_in(options.out, text_of(row, "file"));

		if (strchr(text_of(row, "file"), '/') != NULL)
			fail("the server gave an unsafe file name");
		if (++done % 100 == 0)
			progress("writing file %zu of %zu", done, length_of(rows));
		add_outcome(outcomes, path, write_document(path, text_of(row, "document")));
		put_text(current, path, "");
		free(path);
	}
	for (char **path = json_files_in(options.out); *path != NULL; path++)
	{
		if (member(current, *path) != NULL || !is_snapshot_file(*path))
			continue;
		if (unlink(*path) != 0)
			fail("could not remove \"%s\": %m", *path);
		add_outcome(outcomes, *path, "removed");
	}
	if (page_begin("Snapshot", rows, NULL))
	{
		page_table(outcomes, columns);
		page_line("Subjects in %s: %zu.", options.out, length_of(rows));
		page_end();
	}
	return EXIT_CLEAR;
}

/*
 * Exits if a pattern matches no subject in the database or the changes, since checking
 * nothing must not pass.
 */
static void
require_matches(json_object *changes)
{
	for (int i = 0; i < options.noperands; i++)
	{
		if (!json_object_get_boolean(query(
				"SELECT pg_catalog.to_json(EXISTS (SELECT FROM pg_catalog.json_array_elements($2) c"
				" WHERE etlantic.matches(c ->> 'subject', (SELECT etlantic.patterns($1))))"
				" OR EXISTS (SELECT FROM etlantic.present_schemas(etlantic.patterns($1))))",
				PARAMS(array_of(options.operands[i]), json_text(changes)))))
			fail("no subject in the database or in \"%s\" matches \"%s\"", options.against,
				 options.operands[i]);
	}
}

/* Gives the names and contents of a folder's snapshot files, as two arrays for a query. */
void
read_snapshot_folder(const char *folder, const char **names, const char **contents)
{
	char **paths = json_files_in(folder);
	PQExpBuffer files = createPQExpBuffer();
	PQExpBuffer documents = createPQExpBuffer();

	if (*paths == NULL)
		fail("\"%s\" holds no .json file; write them with inspect --all --out", folder);
	appendPQExpBufferChar(files, '{');
	for (char **path = paths; *path != NULL; path++)
	{
		PQExpBuffer text = read_file(*path);

		appendPGArray(files, *path);
		appendPQExpBufferStr(documents, path == paths ? "{\\\\x" : ",\\\\x");
		append_hex(documents, text->data, text->len);
		destroyPQExpBuffer(text);
	}
	appendPQExpBufferChar(files, '}');
	appendPQExpBufferChar(documents, '}');
	*names = files->data;
	*contents = documents->data;
}

/* Runs "check --against": reports how the database differs from a folder's snapshot files. */
int
check_snapshot(void)
{
	const char *files;
	const char *documents;
	json_object *changes;

	read_snapshot_folder(options.against, &files, &documents);
	changes = query(ROWS("SELECT * FROM @ext@.etl_schema_compare($1, $2, $3, $4, $5, $6)"),
					PARAMS(files, documents, subjects_parameter(), STRIPPING,
						   patterns_of_folder(options.against)));
	require_matches(changes);
	foreach_item(change, options.format == FORMAT_SARIF ? changes : NULL)
	{
		const char *path = text_of(change, "file");
		char *text = path != NULL ? read_text_file(path) : NULL;

		locate_change(change, or_else(path, options.against), or_else(text, ""));
		free(text);
	}
	return report_changes("Changes since the snapshot", changes, changes);
}
