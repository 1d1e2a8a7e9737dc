/*
 * Patterns of subjects.
 *
 * A pattern, and the form of a subject that it is matched against, keep quotes only around a
 * name that could otherwise be misread.  A dot outside quotes and parentheses is a separator: it
 * may end the schema's name.  A subject has at most one.  A pattern that has several, as those
 * that release 0.1.0 stored without any quotes do, matches if it does with any one of them.
 */
#include "postgres.h"

#include "common/string.h"
#include "model/names.h"

/* A name with one of these keeps its quotes. */
#define NEEDS_QUOTES ".:(\""

/* A pattern or a subject, read. */
typedef struct Pattern
{
	char *text; /* without any quotes */
	int length;
	List *separators; /* their offsets in the text */
} Pattern;

/*
 * Reads the quoted name at the start of "text" into "name", and returns what follows it.  Returns
 * NULL if the quote is not closed.
 */
static const char *
read_quoted(const char *text, StringInfo name)
{
	Assert(*text == '"');
	initStringInfo(name);
	for (text++; *text != '\0'; text++)
	{
		if (*text == '"' && *++text != '"')
			return text;
		appendStringInfoChar(name, *text);
	}
	return NULL;
}

/* Returns whether a name has a word or arguments.  It is read as SQL, so it needs all its quotes.
 */
static bool
keeps_all_quotes(const char *text)
{
	EtlName name;

	return etl_object_name_parse(text, NULL, &name);
}

/*
 * Returns the form of a subject that patterns are matched against: without quotes, but for those
 * around a name that has a dot, a colon, a parenthesis or a quote.  A subject with a word or
 * arguments is left as it is.
 */
const char *
etl_subject_unquoted(const char *subject)
{
	StringInfoData out;

	if (strchr(subject, '"') == NULL || etl_subject_is_uri(subject) || keeps_all_quotes(subject))
		return subject;
	initStringInfo(&out);
	while (*subject != '\0')
	{
		StringInfoData name;
		const char *next = *subject == '"' ? read_quoted(subject, &name) : NULL;

		if (next != NULL && strpbrk(name.data, NEEDS_QUOTES) != NULL)
			appendBinaryStringInfo(&out, subject, (int) (next - subject));
		else if (next != NULL)
			appendStringInfoString(&out, name.data);
		else if (*subject != '"')
			appendStringInfoChar(&out, *subject);
		if (*subject == '"')
			pfree(name.data);
		subject = next != NULL ? next : subject + 1;
	}
	return out.data;
}

/*
 * Returns false for a pattern that has no star, schema, scheme or word.  Such a lone name is far
 * more often a table without its schema than a schema, which is written "schema:sales" here.
 */
bool
etl_pattern_can_match(const char *pattern)
{
	EtlName name;

	if (strchr(pattern, '*') != NULL || etl_subject_is_uri(pattern))
		return true;
	if (etl_object_name_parse(pattern, NULL, &name))
		return name.schema != NULL || !etl_name_needs_schema(&name);
	return strchr(pattern, '.') != NULL;
}

/*
 * Returns a pattern as it is stored, or raises an error if it cannot match.  A subject can serve
 * as its own pattern.
 */
const char *
etl_pattern_canonical(const char *pattern)
{
	EtlName name;

	if (!etl_pattern_can_match(pattern))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("pattern \"%s\" cannot match any subject", pattern),
				errhint("Subjects have a schema: write sales.* or *.orders."));

	if (strchr(pattern, '*') == NULL && !etl_subject_is_uri(pattern) &&
		etl_object_name_parse(pattern, NULL, &name))
		pattern = etl_name_text(&name);

	/* "sales.**" means "sales.*", and must be seen to cover the schema. */
	if (pg_str_endswith(pattern, "**") && !etl_subject_is_uri(pattern))
	{
		size_t length = strlen(pattern);

		while (length > 1 && pattern[length - 2] == '*')
			length--;
		pattern = pnstrdup(pattern, length);
	}
	return etl_subject_unquoted(pattern);
}

/*
 * Returns whether a pattern, in which a star stands for any text, matches the whole of a text.
 * Only the latest star ever needs another try, so no pattern takes exponential time.
 */
static bool
glob_matches(const char *pattern, size_t pattern_length, const char *text, size_t text_length)
{
	const char *pattern_end = pattern + pattern_length;
	const char *text_end = text + text_length;
	const char *after_star = NULL;
	const char *retry_from = NULL;

	while (text < text_end)
	{
		if (pattern < pattern_end && *pattern == '*')
		{
			after_star = ++pattern;
			retry_from = text;
		}
		else if (pattern < pattern_end && *pattern == *text)
		{
			pattern++;
			text++;
		}
		else if (after_star != NULL)
		{
			pattern = after_star;
			text = ++retry_from;
		}
		else
			return false;
	}
	while (pattern < pattern_end && *pattern == '*')
		pattern++;
	return pattern == pattern_end;
}

/* Returns whether a pattern is between two stars, and so finds its text wherever the dots are. */
static bool
searches_anywhere(const char *pattern)
{
	return *pattern == '*' && pg_str_endswith(pattern, "*") && !pg_str_endswith(pattern, ".*");
}

/*
 * Takes the quotes off a pattern or a subject, and finds its separators.  A quote that
 * etl_subject_unquoted() would not have left is part of a name, as release 0.1.0 stored it.
 */
static Pattern
read_pattern(const char *text)
{
	Pattern pattern = {.text = palloc(strlen(text) + 1)};
	bool is_uri = etl_subject_is_uri(text);
	bool has_parts = !is_uri && !searches_anywhere(text);
	bool has_all_quotes = strchr(text, '"') != NULL && keeps_all_quotes(text);
	int depth = 0;

	while (*text != '\0')
	{
		StringInfoData name = {0};
		const char *next = *text == '"' && !is_uri ? read_quoted(text, &name) : NULL;

		if (next != NULL && (has_all_quotes || strpbrk(name.data, NEEDS_QUOTES) != NULL))
		{
			memcpy(pattern.text + pattern.length, name.data, name.len);
			pattern.length += name.len;
			text = next;
		}
		else
		{
			depth += (*text == '(') - (*text == ')' && depth > 0);
			if (*text == '.' && depth == 0 && has_parts)
				pattern.separators = lappend_int(pattern.separators, pattern.length);
			pattern.text[pattern.length++] = *text++;
		}
		if (name.data != NULL)
			pfree(name.data);
	}
	pattern.text[pattern.length] = '\0';
	return pattern;
}

/* Returns the length of "sales" in a pattern such as "sales.*", and -1 for any other. */
static int
whole_schema_length(const Pattern *pattern)
{
	int last = pattern->separators != NIL ? llast_int(pattern->separators) : -1;

	return last >= 0 && strcmp(pattern->text + last, ".*") == 0 ? last : -1;
}

/* Returns whether a pattern matches the schema itself that has this name. */
static bool
matches_schema(const Pattern *pattern, const char *name, int length)
{
	int end = pattern->separators == NIL ? pattern->length : whole_schema_length(pattern);

	return end >= 0 && glob_matches(pattern->text, end, name, length);
}

/* Returns whether a pattern matches a name whose schema ends at the offset "dot". */
static bool
matches_parts(const Pattern *pattern, const Pattern *name, int dot)
{
	ListCell *cell;

	foreach(cell, pattern->separators)
	{
		int end = lfirst_int(cell);

		if (glob_matches(pattern->text, end, name->text, dot) &&
			glob_matches(pattern->text + end, pattern->length - end, name->text + dot,
						 name->length - dot))
			return true;
	}
	return false;
}

/* Returns whether a pattern matches a local name in each of the ways in which that can be read. */
static bool
matches_local(const Pattern *pattern, const Pattern *name, const char *unquoted)
{
	ListCell *cell;

	/* Only a schema has neither a separator nor, outside quotes, a colon. */
	if (name->separators == NIL)
		return strchr(name->text, '*') == NULL &&
			   (*unquoted == '"' || strchr(unquoted, ':') == NULL) &&
			   matches_schema(pattern, name->text, name->length);
	foreach(cell, name->separators)
	{
		if (!matches_parts(pattern, name, lfirst_int(cell)))
			return false;
	}
	return true;
}

/*
 * Returns whether a pattern matches a subject, in the form that etl_subject_unquoted() gives.
 * Given another pattern in place of the subject, it returns true only if the first matches every
 * subject that the second does: only a star matches a star.
 */
bool
etl_pattern_matches(const char *pattern, const char *unquoted)
{
	Pattern wanted;
	Pattern name;
	bool matches;

	if (strpbrk(pattern, ".\"") == NULL && strchr(unquoted, '"') == NULL)
		return glob_matches(pattern, strlen(pattern), unquoted, strlen(unquoted));
	wanted = read_pattern(pattern);
	name = read_pattern(unquoted);
	if (wanted.separators == NIL || etl_subject_is_uri(unquoted))
		matches = glob_matches(wanted.text, wanted.length, name.text, name.length);
	else
		matches = matches_local(&wanted, &name, unquoted);
	if (matches && whole_schema_length(&name) >= 0 && !searches_anywhere(pattern))
		matches = matches_schema(&wanted, name.text, whole_schema_length(&name));

	pfree(wanted.text);
	pfree(name.text);
	list_free(wanted.separators);
	list_free(name.separators);
	return matches;
}

/* Returns whether some pattern of the list matches the name. */
bool
etl_any_pattern_matches(const List *patterns, const char *unquoted)
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		if (etl_pattern_matches(lfirst(cell), unquoted))
			return true;
	}
	return false;
}
