/* Reading the text of expressions and constraints: tokens, constants and lists of key columns. */
#include "postgres.h"

#include "ddl/expression.h"
#include "miscadmin.h"
#include "parser/scansup.h"

#define DIGITS "0123456789"
#define OPERATOR_CHARACTERS "+-*/<>=~!@#%^&|`?"

static bool
starts_word(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || IS_HIGHBIT_SET(c);
}

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* Returns the end of the unsigned number that starts here, or the same place if none does. */
static const char *
skip_number(const char *text)
{
	const char *end = text + strspn(text, DIGITS);

	if (end == text)
		return text;
	if (end[0] == '.' && is_digit(end[1]))
		end += 1 + strspn(end + 1, DIGITS);
	if (*end == 'e' || *end == 'E')
	{
		const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');

		if (is_digit(*exponent))
			end = exponent + strspn(exponent, DIGITS);
	}
	return end;
}

/* Returns whether the text is a number that every dialect reads, such as -1.5e+30. */
bool
etl_is_number(const char *text)
{
	text += *text == '-';
	return *text != '\0' && *skip_number(text) == '\0';
}

/* Reads a quoted string or name into *value, and returns its end, or NULL if it has none. */
static const char *
read_quoted(const char *text, const char **value)
{
	const char *end = text;
	char *out;

	while (*end == *text)
	{
		if ((end = strchr(end + 1, *text)) == NULL)
			return NULL;
		end++;
	}
	*value = out = palloc(end - text);
	for (const char *c = text + 1; c < end - 1; c += 1 + (*c == *text))
		*out++ = *c;
	*out = '\0';
	return end;
}

/* Reads a placeholder, which must stand for a whole column.  Returns its end, or NULL. */
static const char *
read_column(const char *text, const List *fields, EtlToken *token)
{
	char *end;
	long number = is_digit(text[1]) ? strtol(text + 1, &end, 10) : 0;

	if (number < 1 || number > list_length(fields))
		return NULL;
	token->kind = ETL_TOKEN_COLUMN;
	token->column = list_nth(fields, (int) number - 1);
	token->text = token->column->name;
	return token->column->depth == 1 ? end : NULL;
}

/* Reads one token, and returns its end.  Returns NULL for what has no place in an expression. */
static const char *
read_token(const char *text, const List *fields, EtlToken *token)
{
	const char *end = text;

	if (*text == '\'' || *text == '"')
	{
		token->kind = *text == '"' ? ETL_TOKEN_QUOTED_NAME : ETL_TOKEN_STRING;
		return read_quoted(text, &token->text);
	}
	if (*text == '$')
		return read_column(text, fields, token);
	token->kind = starts_word(*text) ? ETL_TOKEN_WORD
				  : is_digit(*text)	 ? ETL_TOKEN_NUMBER
									 : ETL_TOKEN_SYMBOL;
	if (token->kind == ETL_TOKEN_WORD)
	{
		while (starts_word(*end) || is_digit(*end))
			end++;
	}
	else if (token->kind == ETL_TOKEN_NUMBER)
		end = skip_number(text);
	else if (strchr("()[],.:", *text) != NULL)
		end += text[0] == ':' && text[1] == ':' ? 2 : 1;
	else
		end += strspn(text, OPERATOR_CHARACTERS);
	token->text = pnstrdup(text, end - text);
	if (end == text || strstr(token->text, "--") != NULL || strstr(token->text, "/*") != NULL ||
		(token->kind != ETL_TOKEN_SYMBOL && *end == '\''))
		return NULL;
	return end;
}

/*
 * Returns the tokens of a text, in which $1, $2, ... stand for "fields".  The last is
 * ETL_TOKEN_END.  Returns NULL if the text is empty or breaks a rule of expression.h.
 */
const EtlToken *
etl_tokens(const char *text, const List *fields)
{
	int room = 16;
	EtlToken *tokens = palloc(room * sizeof(EtlToken));
	int count = 0;
	int depth = 0;

	for (;; count++)
	{
		EtlToken *token;

		CHECK_FOR_INTERRUPTS();
		if (count == room)
			tokens = repalloc(tokens, (room *= 2) * sizeof(EtlToken));
		token = &tokens[count];
		*token = (EtlToken){.text = "", .follows_blank = scanner_isspace(*text)};
		while (scanner_isspace(*text))
			text++;
		if (*text == '\0')
			return count > 0 && depth == 0 ? tokens : NULL;
		if ((text = read_token(text, fields, token)) == NULL)
			return NULL;
		depth -= etl_token_is(token, ")") || etl_token_is(token, "]");
		if (depth < 0 || (depth == 0 && etl_token_is(token, ",")))
			return NULL;
		token->depth = depth;
		depth += etl_token_is(token, "(") || etl_token_is(token, "[");
	}
}

/*
 * Moves past the given words or symbols, which have blanks between them, and returns true.  If the
 * tokens do not start with them all, it returns false and moves nothing.
 */
bool
etl_skip_words(const EtlToken **token, const char *words)
{
	const EtlToken *next = *token;

	for (; *words != '\0'; next++)
	{
		size_t length = strcspn(words, " ");

		if (!etl_token_is(next, next->text) || strlen(next->text) != length ||
			strncmp(next->text, words, length) != 0)
			return false;
		words += length + (words[length] == ' ');
	}
	*token = next;
	return true;
}

/* Returns the token that closes an opening bracket. */
const EtlToken *
etl_closing_bracket(const EtlToken *opening)
{
	const EtlToken *token = opening + 1;

	Assert(etl_token_is(opening, "(") || etl_token_is(opening, "["));
	while (token->depth > opening->depth)
		token++;
	return token;
}

/* The logical text drops casts, so ('now'::text)::date and 'abc'::char(1) go by the printed one. */
static bool
is_cast_to_other_value(const char *printed)
{
	const char *cast = printed;

	while (*cast == '\'')
		cast = etl_skip_quoted(cast);
	return strchr(cast, '(') != NULL && strncmp(cast, "::interval", strlen("::interval")) != 0;
}

/*
 * Returns the unquoted value of an expression that is a plain constant.  Returns NULL for any
 * other expression, and for NULL.
 */
const char *
etl_constant_value(const EtlExpression *expression)
{
	const char *value;
	const char *end;

	if (expression == NULL || expression->logical[0] != '\'' ||
		is_cast_to_other_value(expression->printed))
		return NULL;
	end = read_quoted(expression->logical, &value);
	return end != NULL && *end == '\0' ? value : NULL;
}

/* Returns whether PostgreSQL would read this value of a date or time as the moment of the DDL. */
bool
etl_is_relative_time(const char *value)
{
	static const char *const words[] = {"now", "today", "tomorrow", "yesterday"};

	for (size_t i = 0; i < lengthof(words); i++)
	{
		if (pg_strncasecmp(value, words[i], strlen(words[i])) == 0)
			return true;
	}
	return false;
}

/*
 * Returns the columns in a constraint's first parentheses, or NIL if anything else stands there.
 * Then *rest is set to the token after those parentheses.
 */
List *
etl_key_columns(const EtlConstraint *constraint, const EtlToken **rest)
{
	const EtlToken *token = etl_tokens(constraint->body.printed, constraint->body.fields);
	List *columns = NIL;

	if (token == NULL)
		return NIL;
	while (token->kind == ETL_TOKEN_WORD)
		token++;
	while (etl_skip_words(&token, columns == NIL ? "(" : ","))
	{
		if (token->kind != ETL_TOKEN_COLUMN)
			return NIL;
		columns = lappend(columns, unconstify(EtlField *, (token++)->column));
	}
	if (!etl_skip_words(&token, ")"))
		return NIL;
	*rest = token;
	return columns;
}

/*
 * Returns whether only CREATE INDEX can make this: an index, or a unique key that has an
 * expression, a sort order or a condition.  A shape does not tell whether any other unique key is a
 * constraint or an index.
 */
bool
etl_is_plain_index(const EtlConstraint *constraint)
{
	const EtlToken *rest;

	if (constraint->kind != ETL_UNIQUE)
		return constraint->kind == ETL_INDEX;
	if (etl_key_columns(constraint, &rest) == NIL)
		return true;
	while (rest->kind != ETL_TOKEN_END && !etl_token_is(rest, "WHERE"))
		rest++;
	return rest->kind != ETL_TOKEN_END;
}
