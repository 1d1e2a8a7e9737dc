/* The names that a piece of code mentions.  In doubt, a name counts as mentioned. */
#include "postgres.h"

#include "miscadmin.h"
#include "model/names.h"
#include "model/text.h"
#include "model/words.h"

static bool
is_word_byte(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
		   IS_HIGHBIT_SET(c);
}

/*
 * Returns the next run of identifier characters, and moves *text past it.  Its length is 0 at the
 * end of the text.
 */
EtlBytes
etl_next_word(const char **text)
{
	const char *start = *text;
	const char *end;

	while (*start != '\0' && !is_word_byte(*start))
		start++;
	for (end = start; is_word_byte(*end);)
		end++;
	*text = end;
	return (EtlBytes){start, end - start};
}

/*
 * Returns each word and double-quoted name in some code as the path of a field, sorted and without
 * repeats.
 */
List *
etl_words_as_paths(const char *sql)
{
	List *paths = NIL;
	const char *rest = sql;
	const char *close;

	for (EtlBytes word = etl_next_word(&rest); word.length > 0; word = etl_next_word(&rest))
	{
		CHECK_FOR_INTERRUPTS();
		if (!isdigit((unsigned char) word.data[0]))
			paths = lappend(paths, etl_path_of_name(pnstrdup(word.data, word.length)));
	}
	for (const char *open = strchr(sql, '"');
		 open != NULL && (close = strchr(open + 1, '"')) != NULL; open = strchr(close + 1, '"'))
	{
		if (close > open + 1)
			paths = lappend(paths, etl_path_of_name(pnstrdup(open + 1, close - open - 1)));
	}
	return etl_sorted_set(paths);
}

static char *
skip_quotes(char *open, bool has_escapes)
{
	char *c = open + 1;

	while (*c != '\0' && (*c != *open || c[1] == *open))
		c += (*c == *open || (has_escapes && *c == '\\')) && c[1] != '\0' ? 2 : 1;
	return *c != '\0' ? c + 1 : c;
}

/* It blanks the tags, which name nothing. */
static char *
skip_dollar_quotes(char *open)
{
	char *end = open + 1;
	char *close;
	size_t length;

	while (is_word_byte(*end))
		end++;
	if (*end != '$' || isdigit((unsigned char) open[1]))
		return end;
	length = end + 1 - open;
	if ((close = strstr(end + 1, pnstrdup(open, length))) == NULL)
		return end + strlen(end);
	memset(open, ' ', length);
	memset(close, ' ', length);
	return close + length;
}

static char *
skip_block_comment(char *c)
{
	int depth = 0;

	do
	{
		int step = strncmp(c, "/*", 2) == 0 ? 1 : strncmp(c, "*/", 2) == 0 ? -1 : 0;

		depth += step;
		c += step != 0 ? 2 : 1;
	} while (depth > 0 && *c != '\0');
	return c;
}

/*
 * Returns a copy of some SQL in which the comments are blank.  Strings stay, as they may be
 * executed.
 */
char *
etl_without_comments(const char *sql)
{
	char *copy = pstrdup(sql);

	for (char *c = copy; *c != '\0';)
	{
		char *start = c;

		if (*c == '\'' || *c == '"')
			c = skip_quotes(c, *c == '\'' && c > copy && pg_ascii_tolower(c[-1]) == 'e');
		else if (*c == '$' && (c == copy || !is_word_byte(c[-1])))
			c = skip_dollar_quotes(c);
		else if (strncmp(c, "--", 2) == 0 || strncmp(c, "/*", 2) == 0)
		{
			c = *c == '-' ? c + strcspn(c, "\r\n") : skip_block_comment(c);
			memset(start, ' ', c - start);
		}
		else
			c++;
	}
	return copy;
}

/* "%I.orders" and "'.orders'" name no schema that we can see, so they may name ours. */
static bool
has_other_schema(const char *text, const char *name, const char *schema)
{
	const char *end = name > text && name[-1] == '"' ? name - 1 : name;
	const char *start;
	size_t length = strlen(schema);

	if (end == text || end[-1] != '.')
		return false;
	end--;
	if (end > text && end[-1] == '"')
		end--;
	for (start = end; start > text && is_word_byte(start[-1]);)
		start--;
	if (start == end || (start > text && strchr("%$", start[-1]) != NULL))
		return false;
	return (size_t) (end - start) > length || (size_t) (end - text) < length ||
		   pg_strncasecmp(end - length, schema, length) != 0;
}

/* In E'FROM\norders' a letter stands before the name. */
static bool
starts_word(const char *text, const char *at)
{
	return at == text || !is_word_byte(at[-1]) || (at > text + 1 && at[-2] == '\\');
}

/* Returns whether the text has the name as a word, in any case, that no other schema qualifies. */
bool
etl_mentions(const char *text, const char *schema, const char *name)
{
	/* A quote is doubled once for each level of quoting, so compare only what comes before it. */
	size_t length = strcspn(name, "'\"");

	for (const char *c = text; *c != '\0'; c++)
	{
		if (starts_word(text, c) && pg_strncasecmp(c, name, length) == 0 &&
			!is_word_byte(c[length]) && !has_other_schema(text, c, schema))
			return true;
	}
	return false;
}
