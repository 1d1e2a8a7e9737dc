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

/* Returns each word and double-quoted name in some code, sorted and without repeats. */
List *
etl_names_in_code(const char *sql)
{
	List *names = NIL;
	const char *rest = sql;
	const char *close;

	for (EtlBytes word = etl_next_word(&rest); word.length > 0; word = etl_next_word(&rest))
	{
		CHECK_FOR_INTERRUPTS();
		if (!isdigit((unsigned char) word.data[0]))
			names = lappend(names, pnstrdup(word.data, word.length));
	}
	for (const char *open = strchr(sql, '"');
		 open != NULL && (close = strchr(open + 1, '"')) != NULL; open = strchr(close + 1, '"'))
	{
		if (close > open + 1)
			names = lappend(names, pnstrdup(open + 1, close - open - 1));
	}
	return etl_sorted_set(names);
}

/* Like etl_names_in_code(), but returns each as the path of a field. */
List *
etl_words_as_paths(const char *sql)
{
	List *paths = etl_names_in_code(sql);
	ListCell *cell;

	foreach(cell, paths)
		lfirst(cell) = etl_path_of_name(lfirst(cell));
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

/* Returns whether a word, in any case, starts at "at" and is one of those in a list. */
static bool
is_one_of(const char *at, const char *const *words)
{
	for (; *words != NULL; words++)
	{
		if (pg_strncasecmp(at, *words, strlen(*words)) == 0 && !is_word_byte(at[strlen(*words)]))
			return true;
	}
	return false;
}

/* Returns the start of the word or sign before "at", or the start of the text if there is none. */
static const char *
token_before(const char *text, const char *at)
{
	while (at > text && isspace((unsigned char) at[-1]))
		at--;
	if (at > text && !is_word_byte(at[-1]))
		return at - 1;
	while (at > text && is_word_byte(at[-1]))
		at--;
	return at;
}

/*
 * Returns whether the word at "at" stands where a relation or its row type can.  "next" is the sign
 * that follows it, and "in_list" tells that its statement has begun a list of relations.
 */
static bool
may_name_relation(const char *text, const char *at, char next, bool in_list)
{
	static const char *const leads[] = {
		"analyze",	"cluster", "copy",	"exists", "from",		"into",		"join",	 "like",
		"lock",		"of",	   "on",	"only",	  "references", "sequence", "setof", "table",
		"truncate", "update",  "using", "vacuum", "view",		NULL};
	const char *before = token_before(text, at);
	const char *earlier = token_before(text, before);

	if (next == '%' || next == '.' || *before == ':' || is_one_of(before, leads))
		return true;
	if (strchr(",({", *before) != NULL)
		return in_list;
	if (is_one_of(before, (const char *const[]){"as", NULL}))
		return next == ')' || next == '[';

	/* It may be the type of a variable. */
	return is_word_byte(*before) && earlier < before &&
		   (*earlier == ';' ||
			is_one_of(earlier, (const char *const[]){"declare", "constant", NULL})) &&
		   !is_one_of(before,
					  (const char *const[]){"begin", "if", "perform", "return", "select", NULL});
}

/* Returns false if the word from "at" to "end" surely is no name of that use. */
static bool
fits_use(const char *text, const char *at, const char *end, EtlNameUse use, bool in_list)
{
	const char *before = token_before(text, at);
	char next = end[strspn(end, " \t\r\n\f")];

	/* A string or a quoted name may be anything, and so may what follows a schema or an escape. */
	if (use == ETL_NAME_OF_ANYTHING || before == at || strchr("'\".", *before) != NULL ||
		(before > text && before[-1] == '\\') || isspace((unsigned char) *before))
		return true;
	return use == ETL_NAME_OF_FUNCTION ? next == '(' || next == '\\'
									   : may_name_relation(text, at, next, in_list);
}

/*
 * Returns whether the text has the name as a word, in any case, that no other schema qualifies, and
 * in a place that fits its use.
 */
bool
etl_mentions(const char *text, const char *schema, const char *name, EtlNameUse use)
{
	static const char *const lists[] = {"analyze",	"from",	 "lock", "table",
										"truncate", "using", NULL};

	/* A quote is doubled once for each level of quoting, so compare only what comes before it. */
	size_t length = strcspn(name, "'\"");
	bool in_list = false;

	for (const char *c = text; *c != '\0'; c++)
	{
		if (*c == ';' || *c == '{')
			in_list = *c == '{';
		if (!starts_word(text, c))
			continue;
		if (pg_strncasecmp(c, name, length) == 0 && !is_word_byte(c[length]) &&
			!has_other_schema(text, c, schema) && fits_use(text, c, c + length, use, in_list))
			return true;
		in_list = in_list || (use == ETL_NAME_OF_RELATION && is_one_of(c, lists));
	}
	return false;
}
