/*
 * Parses Python's repr() of calls, strings and collections, by recursive descent.  Each parse
 * function moves the parser past what it has read, and raises an error if the text does not
 * fit.
 */
#include "postgres.h"

#include "formats/polars_repr.h"
#include "formats/schema_parts.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#define BLANKS " \t\r\n"
#define MAX_VALUES (10 * ETL_MAX_FIELDS)

typedef struct Parser
{
	const EtlReprSource *source;
	const char *at;
	int depth;
	size_t values;
} Parser;

static EtlRepr *parse_value(Parser *parser);
static void syntax_error(const Parser *parser, const char *cause) pg_attribute_noreturn();

/* Raises the error for an invalid document, naming the character at which the value starts. */
void
etl_repr_error(const EtlRepr *at, const char *cause)
{
	const EtlReprSource *source = at->source;
	int character = pg_mbstrlen_with_len(source->text, (int) (at->start - source->text)) + 1;

	if (source->place != NULL)
		etl_json_error(source->place, "%s at character %d", cause, character);
	ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
			errmsg("invalid polars document at character %d: %s", character, cause));
}

/* Raises the error for an invalid document at the parser's position. */
static void
syntax_error(const Parser *parser, const char *cause)
{
	EtlRepr here = {.source = parser->source, .start = parser->at};

	etl_repr_error(&here, cause);
}

/* Skips white space, and returns the next character without taking it. */
static char
peek(Parser *parser)
{
	parser->at += strspn(parser->at, BLANKS);
	return *parser->at;
}

/* If "wanted" is the next character after white space, moves past it and returns true. */
static bool
accept_char(Parser *parser, char wanted)
{
	bool found = peek(parser) == wanted;

	parser->at += found;
	return found;
}

/* Reads this many hexadecimal digits, and appends that character in the database's encoding. */
static void
append_code_point(Parser *parser, StringInfo out, int digits)
{
	unsigned char encoded[MAX_UNICODE_EQUIVALENT_STRING + 1];
	char hex[sizeof("0010FFFF")] = "";
	pg_wchar code;

	Assert(digits < (int) sizeof(hex));
	for (int i = 0; i < digits; i++)
	{
		if (!isxdigit((unsigned char) parser->at[i]))
			syntax_error(parser, "an escape needs more hexadecimal digits");
		hex[i] = parser->at[i];
	}
	code = (pg_wchar) strtoul(hex, NULL, 16);
	if (!is_valid_unicode_codepoint(code) || is_utf16_surrogate_first(code) ||
		is_utf16_surrogate_second(code))
		syntax_error(parser, "a string cannot hold this character");
	pg_unicode_to_server(code, encoded);
	appendStringInfoString(out, (const char *) encoded);
	parser->at += digits;
}

/* Reads the escape that follows a backslash, and appends the character that it stands for. */
static void
append_escape(Parser *parser, StringInfo out)
{
	static const char letters[] = "\\'\"nrt";
	static const char meanings[] = "\\'\"\n\r\t";
	char letter = *parser->at;
	const char *found = letter != '\0' ? strchr(letters, letter) : NULL;

	if (found == NULL && letter != 'x' && letter != 'u' && letter != 'U')
		syntax_error(parser, "unknown escape");
	parser->at++;
	if (found != NULL)
		appendStringInfoChar(out, meanings[found - letters]);
	else
		append_code_point(parser, out, letter == 'x' ? 2 : letter == 'u' ? 4 : 8);
}

/* Parses the string whose opening quote the parser is at, and returns its value. */
static const char *
parse_string(Parser *parser)
{
	char quote = *parser->at++;
	size_t plain = strcspn(parser->at, quote == '"' ? "\"\\" : "'\\");
	StringInfoData out;
	const char *value;

	Assert(quote == '\'' || quote == '"');
	if (parser->at[plain] == quote)
	{
		value = pnstrdup(parser->at, plain);
		parser->at += plain + 1;
		return value;
	}
	initStringInfo(&out);
	while (*parser->at != quote)
	{
		CHECK_FOR_INTERRUPTS();
		if (*parser->at == '\0')
			syntax_error(parser, "a string does not end");
		if (*parser->at++ == '\\')
			append_escape(parser, &out);
		else
			appendStringInfoChar(&out, parser->at[-1]);
	}
	parser->at++;
	value = pstrdup(out.data);
	pfree(out.data);
	return value;
}

/* Parses a dotted name or a number, and returns it without any prefix "pl.". */
static const char *
parse_word(Parser *parser)
{
	const char *start = parser->at;
	const char *name = etl_after_prefix(start, "pl.");

	while (isalnum((unsigned char) *parser->at) || *parser->at == '_' || *parser->at == '.')
		parser->at++;
	if (parser->at == start)
		syntax_error(parser, "expected a type or a value");
	start = name != NULL ? name : start;
	return pnstrdup(start, parser->at - start);
}

/* Parses "value", "keyword=value" or "'key': value", and returns the value with its key set. */
static EtlRepr *
parse_item(Parser *parser)
{
	EtlRepr *first = parse_value(parser);
	EtlRepr *value;

	if (first->kind == ETL_REPR_SEQUENCE ||
		!accept_char(parser, first->kind == ETL_REPR_STRING ? ':' : '='))
		return first;
	value = parse_value(parser);
	value->key = first->text;
	pfree(first);
	return value;
}

/* Parses the items from the opening bracket that the parser is at to its closing one. */
static List *
parse_items(Parser *parser)
{
	char open = *parser->at++;
	char close = open == '(' ? ')' : open == '[' ? ']' : '}';
	List *items = NIL;

	Assert(open == '(' || open == '[' || open == '{');
	if (++parser->depth > ETL_MAX_JSON_DEPTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("schema is nested more than %d levels deep", ETL_MAX_DEPTH),
				parser->source->place != NULL
					? errdetail("The limit is passed at %s.", etl_json_place(parser->source->place))
					: 0);
	while (!accept_char(parser, close))
	{
		items = lappend(items, parse_item(parser));
		if (!accept_char(parser, ',') && peek(parser) != close)
			syntax_error(parser, psprintf("expected \",\" or \"%c\"", close));
	}
	parser->depth--;
	return items;
}

/* Parses a string, a collection, or a word with any arguments, and returns it. */
static EtlRepr *
parse_value(Parser *parser)
{
	EtlRepr *value = palloc(sizeof(EtlRepr));
	char first = peek(parser);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (++parser->values > MAX_VALUES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("polars schema has more than %d types, names and arguments", MAX_VALUES));
	*value = (EtlRepr){.text = "", .source = parser->source, .start = parser->at};
	if (first == '\'' || first == '"')
	{
		value->kind = ETL_REPR_STRING;
		value->text = parse_string(parser);
	}
	else if (first == '(' || first == '[' || first == '{')
	{
		value->kind = ETL_REPR_SEQUENCE;
		value->items = parse_items(parser);
	}
	else
	{
		value->kind = ETL_REPR_WORD;
		value->text = parse_word(parser);
		if (*parser->at == '(')
			value->items = parse_items(parser);
	}
	value->end = parser->at;
	return value;
}

/* Parses the whole text of the source as one value, and returns its tree. */
EtlRepr *
etl_repr_parse(const EtlReprSource *source)
{
	Parser parser = {source, source->text};
	EtlRepr *value = parse_value(&parser);

	if (peek(&parser) != '\0')
		syntax_error(&parser, "unexpected text");
	return value;
}
