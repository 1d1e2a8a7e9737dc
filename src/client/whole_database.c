/*
 * Commands that compare or list a whole database.
 *
 * A folder of snapshot files that only patterns have filled has a file that lists them, one JSON
 * string on each line.  All else is unstated there, and so is no difference.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "client/call.h"
#include "client/database.h"
#include "client/files.h"
#include "client/options.h"
#include "client/terminal.h"
#include "client/whole_database.h"
#include "fe_utils/string_utils.h"

#define PATTERNS_FILE "PATTERNS"

/* Returns true if an argument has a star that is no part of a quoted name or an operator's. */
bool
is_pattern(const char *argument)
{
	bool in_quotes = false;

	if (strstr(argument, "operator:") != NULL)
		return false;
	for (const char *c = argument; *c != '\0'; c++)
	{
		if (*c == '*' && !in_quotes)
			return true;
		in_quotes ^= *c == '"';
	}
	return false;
}

/* Returns true for a subject such as "extension:hstore", which looks like a format and a path. */
bool
starts_with_kind_of_object(const char *argument)
{
	static const char *const words[] = {"access_method:",
										"cast:",
										"collation:",
										"conversion:",
										"default_privileges:",
										"event_trigger:",
										"extension:",
										"foreign_data_wrapper:",
										"language:",
										"operator:",
										"operator_class:",
										"operator_family:",
										"privileges:",
										"publication:",
										"schema:",
										"server:",
										"text_search_configuration:",
										"text_search_dictionary:",
										"text_search_parser:",
										"text_search_template:",
										"transform:",
										"type:"};

	for (size_t i = 0; i < lengthof(words); i++)
	{
		if (strncmp(argument, words[i], strlen(words[i])) == 0)
			return true;
	}
	return false;
}

/* Returns the rows of etl_database_diff().  It exits if the patterns match nothing. */
json_object *
compare_patterns(const char *baseline, const char *candidate)
{
	json_object *changes = CALL("database_diff", "baseline", baseline, "candidate", candidate,
								"no_owner", options.no_owner ? "true" : NULL, "no_privileges",
								options.no_privileges ? "true" : NULL);
	bool was_muted = notices_are_muted;

	notices_are_muted = true;
	if (length_of(changes) == 0 &&
		query("SELECT 1 FROM etlantic.present_schemas(etlantic.patterns(ARRAY[$1]))"
			  " WHERE etlantic.matches(subject, (SELECT etlantic.patterns(ARRAY[$2]))) LIMIT 1",
			  PARAMS(baseline, candidate)) == NULL)
		fail("no subject that you may read matches both \"%s\" and \"%s\"", baseline, candidate);
	notices_are_muted = was_muted;
	return changes;
}

/* Returns the patterns that a folder was written for, as an array for a query. */
const char *
patterns_of_folder(const char *folder)
{
	char *path = path_in(folder, PATTERNS_FILE);
	PQExpBuffer array;

	if (access(path, F_OK) != 0)
		return "{*}";
	array = createPQExpBuffer();
	appendPQExpBufferChar(array, '{');
	for (const char *rest = read_text_file(path); *(rest += strspn(rest, "\r\n")) != '\0';)
	{
		size_t length = strcspn(rest, "\r\n");
		json_object *pattern = parse_json(psprintf("[%.*s]", (int) length, rest), length + 2);

		if (!json_object_is_type(item_at(pattern, 0), json_type_string))
			fail("\"%s\" must have one pattern in double quotes on each line", path);
		appendPGArray(array, json_object_get_string(item_at(pattern, 0)));
		rest += length;
	}
	appendPQExpBufferChar(array, '}');
	return array->data;
}

/* Adds the operands to the patterns of a folder.  Call it before any snapshot file is written. */
void
note_patterns_of_folder(const char *folder)
{
	char *path = path_in(folder, PATTERNS_FILE);
	bool is_new = *json_files_in(folder) == NULL && access(path, F_OK) != 0;
	json_object *text =
		query("SELECT pg_catalog.to_json(pg_catalog.string_agg(pg_catalog.to_json(p) || E'\\n', ''"
			  " ORDER BY p COLLATE \"C\"))"
			  " FROM (SELECT DISTINCT pg_catalog.regexp_replace(u, '@[0-9]{4}-[^@]*$', '')"
			  "  FROM pg_catalog.unnest($1::text[] || etlantic.patterns($2)) u) s (p)"
			  " HAVING pg_catalog.bool_and(p <> '*')",
			  PARAMS(is_new ? "{}" : patterns_of_folder(folder), subjects_parameter()));

	if (text != NULL)
		replace_file(path, json_object_get_string(text));
	else if (unlink(path) != 0 && errno != ENOENT)
		fail("could not remove \"%s\": %m", path);
}
