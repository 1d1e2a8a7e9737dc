/* Subject names and paths. */
#include "postgres.h"

#include "model/names.h"

static inline bool
is_lower_case(char c)
{
	return c >= 'a' && c <= 'z';
}

static inline bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/*
 * Appends one part of a subject or a path, in double quotes unless it is a plain lower-case name.
 * Unlike quote_identifier(), this knows no keywords and no settings: a subject must be spelled the
 * same on every server version and in every session.
 */
void
etl_append_name_part(StringInfo out, const char *part)
{
	const char *end = part;

	while (is_lower_case(*end) || *end == '_' || (is_digit(*end) && end > part))
		end++;
	if (*end == '\0' && end > part)
	{
		appendBinaryStringInfo(out, part, (int) (end - part));
		return;
	}
	appendStringInfoChar(out, '"');
	for (const char *c = part; *c != '\0'; c++)
	{
		if (*c == '"')
			appendStringInfoChar(out, '"');
		appendStringInfoChar(out, *c);
	}
	appendStringInfoChar(out, '"');
}

/* Returns the subject of a relation, given the unquoted names of it and its schema. */
char *
etl_subject_name(const char *schema, const char *relation)
{
	StringInfoData out;
	char *name;

	initStringInfo(&out);
	etl_append_name_part(&out, schema);
	appendStringInfoChar(&out, '.');
	etl_append_name_part(&out, relation);
	name = pstrdup(out.data);
	pfree(out.data);
	return name;
}

/* Returns whether a subject starts with a scheme and "://", and so is outside this database. */
bool
etl_subject_is_uri(const char *subject)
{
	const char *end = subject;

	while (is_lower_case(*end) || (*end >= 'A' && *end <= 'Z') || is_digit(*end) || *end == '+' ||
		   *end == '.' || *end == '-')
		end++;
	return end > subject && end[0] == ':' && end[1] == '/' && end[2] == '/';
}

/* Returns the path of the top-level field that has this name. */
char *
etl_path_of_name(const char *name)
{
	StringInfoData out;
	char *path;

	initStringInfo(&out);
	etl_append_name_part(&out, name);
	path = pstrdup(out.data);
	pfree(out.data);
	return path;
}
