/* Reading SQL as tokens, and making sure that a text is one statement for psql and the server. */
#include "postgres.h"

#include "ddl/sql_text.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "model/text.h"
#include "parser/scansup.h"
#include "utils/builtins.h"

#define OPERATOR_CHARACTERS "+-*/<>=~!@#%^&|`?"

static bool
is_word_character(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
		   IS_HIGHBIT_SET(c);
}

/* Returns the end of what starts with a quote, or NULL if that is not closed. */
static const char *
skip_quotes(const char *text, bool has_escapes)
{
	for (const char *c = text + 1; *c != '\0'; c++)
	{
		if (has_escapes && *c == '\\' && c[1] != '\0')
			c++;
		else if (*c == *text && *++c != *text)
			return c;
	}
	return NULL;
}

/* Returns the end of a string in dollar quotes, of a lone dollar sign, or NULL if it has none. */
static const char *
skip_dollar_quotes(const char *text)
{
	const char *end = text + 1;
	const char *tag;

	while (is_word_character(*end) && !isdigit((unsigned char) text[1]))
		end++;
	if (*end != '$')
		return text + 1;
	tag = pnstrdup(text, ++end - text);
	end = strstr(end, tag);
	return end != NULL ? end + strlen(tag) : NULL;
}

static bool
starts_comment(const char *text)
{
	return (text[0] == '-' && text[1] == '-') || (text[0] == '/' && text[1] == '*');
}

/* Sets the kind of the token that starts here, and returns its end; NULL if that is missing. */
static const char *
read_token(const char *text, EtlSqlTokenKind *kind)
{
	const char *end = text + 1;

	*kind = ETL_SQL_OTHER_CONSTANT;
	if (*text == '\'' || *text == '"')
	{
		*kind = *text == '"' ? ETL_SQL_QUOTED_NAME : ETL_SQL_STRING;
		return skip_quotes(text, false);
	}
	if ((*text == 'E' || *text == 'e') && *end == '\'')
		return skip_quotes(end, true);
	if (*text == '$')
		return skip_dollar_quotes(text);
	if (is_word_character(*text))
	{
		while (is_word_character(*end) || *end == '$')
			end++;

		/* Versions disagree on where a number ends that runs into a dollar sign. */
		if (!isdigit((unsigned char) *text))
			*kind = ETL_SQL_WORD;
		else if (memchr(text, '$', end - text) != NULL)
			*kind = ETL_SQL_UNSAFE;
		return end;
	}
	*kind = starts_comment(text) || *text == '\\' ? ETL_SQL_UNSAFE : ETL_SQL_SYMBOL;
	if (starts_comment(text) && *text == '-')
		return text + strcspn(text, "\r\n");
	if (starts_comment(text))
		return (end = strstr(text + 2, "*/")) != NULL ? end + 2 : NULL;
	if (*text == ':')
		return end + (*end == ':');
	while (strchr(OPERATOR_CHARACTERS, *text) != NULL && *end != '\0' &&
		   strchr(OPERATOR_CHARACTERS, *end) != NULL && !starts_comment(end))
		end++;
	return end;
}

static const char *
text_of(const EtlSqlToken *token)
{
	char *text = pnstrdup(token->start, token->end - token->start);
	char *out = text;

	if (token->kind != ETL_SQL_STRING && token->kind != ETL_SQL_QUOTED_NAME)
		return text;
	for (const char *c = token->start + 1; c < token->end - 1; c += 1 + (*c == *token->start))
		*out++ = *c;
	*out = '\0';
	return text;
}

/*
 * Returns the tokens of a text.  An ETL_SQL_END stands before the first and twice after the last,
 * so that a token's neighbours can always be looked at.
 */
EtlSqlToken *
etl_sql_tokens(const char *text)
{
	int room = 16;
	EtlSqlToken *tokens = palloc(room * sizeof(EtlSqlToken));
	int depth = 0;

	tokens[0] = (EtlSqlToken){ETL_SQL_END, "", text, text};
	for (int count = 1;; count++)
	{
		EtlSqlToken *token;

		CHECK_FOR_INTERRUPTS();
		if (count + 2 > room)
			tokens = repalloc_huge(tokens, (room *= 2) * sizeof(EtlSqlToken));
		while (scanner_isspace(*text))
			text++;
		token = &tokens[count];
		token[0] = token[1] = (EtlSqlToken){ETL_SQL_END, "", text, text, depth};
		if (*text == '\0')
			return tokens + 1;
		if ((token->end = read_token(text, &token->kind)) == NULL)
		{
			token->kind = ETL_SQL_UNSAFE;
			token->end = text + strlen(text);
		}
		token->text = text_of(token);
		token->depth = depth -= *text == ')' || *text == ']';
		depth += *text == '(' || *text == '[';
		text = token->end;
	}
}

/* Returns the parts of a text between the separators that are outside brackets; NIL for NULL. */
List *
etl_sql_split(const char *text, const char *separator)
{
	List *parts = NIL;
	const EtlSqlToken *first;

	if (text == NULL)
		return NIL;
	first = etl_sql_tokens(text);
	for (const EtlSqlToken *token = first; first->kind != ETL_SQL_END; token++)
	{
		if (token->kind != ETL_SQL_END && (token->depth != 0 || !etl_sql_is(token, separator)))
			continue;
		if (token > first)
			parts = lappend(parts, pnstrdup(first->start, token[-1].end - first->start));
		first = token + 1;
	}
	return parts;
}

/* Returns where a word or symbol first stands outside brackets and quotes, or the text's end. */
const char *
etl_sql_find(const char *text, const char *word)
{
	const EtlSqlToken *token = etl_sql_tokens(text);

	while (token->kind != ETL_SQL_END && (token->depth != 0 || !etl_sql_is(token, word)))
		token++;
	return token->start;
}

/* Returns the name that a text starts with, without its quotes; NULL for NULL. */
const char *
etl_sql_unquote(const char *text)
{
	return text != NULL ? etl_sql_tokens(text)->text : NULL;
}

/* Returns a text in dollar quotes whose tag it does not contain. */
const char *
etl_dollar_quote(const char *text)
{
	const char *closed = psprintf("%s$", text);
	const char *tag = "$$";

	for (int attempt = 1; strstr(closed, tag) != NULL; attempt++)
		tag = psprintf("$t%d$", attempt);
	return psprintf("%s%s%s", tag, text, tag);
}

/* Returns whether the tokens start with ('...'::character varying)::text. */
static bool
is_cast_element(const EtlSqlToken *token)
{
	return etl_sql_is(token, "(") && token[1].kind == ETL_SQL_STRING &&
		   etl_sql_is(token + 2, "::") && etl_sql_is(token + 3, "character") &&
		   etl_sql_is(token + 4, "varying") && etl_sql_is(token + 5, ")") &&
		   etl_sql_is(token + 6, "::") && etl_sql_is(token + 7, "text");
}

/*
 * Returns a statement whose lists of varchar constants after ANY and ALL parse as those after IN
 * do.  A shape has them as a restore leaves them, but nearly all were written with IN.
 */
const char *
etl_with_lists_as_written(const char *text)
{
	const char *copied = text;
	StringInfoData out;

	if (strstr(text, "::character varying)::text") == NULL)
		return text;
	initStringInfo(&out);
	for (const EtlSqlToken *token = etl_sql_tokens(text); token->kind != ETL_SQL_END; token++)
	{
		const EtlSqlToken *element = token + 4;
		const EtlSqlToken *last = element;

		if ((!etl_sql_is(token, "ANY") && !etl_sql_is(token, "ALL")) ||
			!etl_sql_is(token + 1, "(") || !etl_sql_is(token + 2, "ARRAY") ||
			!etl_sql_is(token + 3, "["))
			continue;
		while (is_cast_element(last) && etl_sql_is(last + 8, ","))
			last += 9;
		if (!is_cast_element(last) || !etl_sql_is(last + 8, "]") || !etl_sql_is(last + 9, ")"))
			continue;
		for (; element <= last; element += 9)
		{
			appendStringInfo(&out, "%.*s%.*s", (int) (element->start - copied), copied,
							 (int) (element[4].end - element[1].start), element[1].start);
			copied = element[7].end;
		}
	}
	appendStringInfoString(&out, copied);
	return out.data;
}

static bool
is_keyword(const EtlSqlToken *token, const char *word)
{
	return token->kind == ETL_SQL_WORD && token->depth == 0 &&
		   pg_strcasecmp(token->text, word) == 0;
}

/*
 * Returns a statement in a form that means the same in psql, and whatever
 * standard_conforming_strings is.  Returns NULL if the text is more or less than one statement.
 */
const char *
etl_safe_statement(const char *text)
{
	const EtlSqlToken *token = etl_sql_tokens(text);
	int blocks = 0; /* BEGIN ATOMIC, and CASE inside that */
	StringInfoData out;

	initStringInfo(&out);
	for (; token->kind != ETL_SQL_END; token++)
	{
		if (token->kind == ETL_SQL_UNSAFE || token->depth < 0 ||
			(etl_sql_is(token, ";") && token->depth == 0 && blocks == 0))
			return NULL;
		if (blocks == 0)
			blocks = is_keyword(token, "BEGIN") && is_keyword(token + 1, "ATOMIC");
		else
			blocks += is_keyword(token, "CASE") - is_keyword(token, "END");
		appendBinaryStringInfo(&out, token[-1].end, (int) (token->start - token[-1].end));
		if (token->kind == ETL_SQL_STRING && strchr(token->text, '\\') != NULL)
			appendStringInfo(&out, "%s%s", token[-1].end == token->start ? " " : "",
							 quote_literal_cstr(token->text));
		else
			appendBinaryStringInfo(&out, token->start, (int) (token->end - token->start));

		/* psql would take what follows for a variable. */
		if (etl_sql_is(token, ":") && token[1].start == token->end && !etl_sql_is(token + 1, "]"))
			appendStringInfoChar(&out, ' ');
	}
	return token->depth == 0 && blocks == 0 ? out.data : NULL;
}
