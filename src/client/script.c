/* A file of SQL, cut into statements by psql's lexer. */
#include "postgres_fe.h"

#include "client/files.h"
#include "client/script.h"
#include "client/terminal.h"
#include "client/values.h"
#include "mb/pg_wchar.h"

#define MAX_WORDS 6
#define SPACES " \t\r\n\f\v"

/* Returns a script that stands at the start of the text. */
Script
script_open(const char *text)
{
	static const PsqlScanCallbacks no_variables = {NULL};

	return (Script){psql_scan_create(&no_variables), createPQExpBuffer(), text};
}

static const char *
skip_space_and_comments(const char *text)
{
	for (int depth = 0; *text != '\0';)
	{
		if (strncmp(text, "/*", 2) == 0 || (depth > 0 && strncmp(text, "*/", 2) == 0))
		{
			depth += *text == '/' ? 1 : -1;
			text += 2;
		}
		else if (depth == 0 && strncmp(text, "--", 2) == 0)
			text += strcspn(text, "\r\n");
		else if (depth > 0 || strchr(SPACES, *text) != NULL)
			text++;
		else
			break;
	}
	return text;
}

/*
 * Sets a statement's first words.  They end at the first token that is no word, so they
 * hold no literal.
 */
static void
read_words(Statement *statement, const char *text)
{
	char *out = statement->words;
	char *end = out + sizeof(statement->words) - 2;

	for (int count = 0; count < MAX_WORDS && isalpha((unsigned char) *text) && out < end; count++)
	{
		for (; (isalnum((unsigned char) *text) || *text == '_' || *text == '.') && out < end;
			 text++)
			*out++ = (char) pg_ascii_toupper(*text);
		*out++ = ' ';
		text = skip_space_and_comments(text);
	}
	*out = '\0';
}

/* Moves the buffer into "statement".  Returns false if it held only comments or a semicolon. */
static bool
take_statement(Script *script, Statement *statement)
{
	const char *start = skip_space_and_comments(script->buffer->data);
	bool is_unfinished = psql_scan_in_quote(script->lexer);
	bool is_empty = (*start == '\0' || strcmp(start, ";") == 0) && !is_unfinished;

	if (!is_empty)
	{
		*statement =
			(Statement){pg_strdup(*start ? start : script->buffer->data), script->line_number};
		for (const char *c = statement->text; *c != '\0'; c++)
			statement->line -= *c == '\n';
		read_words(statement, start);
	}
	resetPQExpBuffer(script->buffer);
	return !is_empty;
}

/*
 * Returns true if a command's arguments have a backslash outside quotes, where it ends them, or
 * a backquote, which starts a shell.
 */
static bool
has_more_than_arguments(const char *text)
{
	for (char quote = '\0'; *text != '\0'; text++)
	{
		if (quote == '\0' && (*text == '\\' || *text == '`'))
			return true;
		if (quote == '\0' && strchr("'\"", *text) != NULL)
			quote = *text;
		else if (*text == quote)
			quote = '\0';
		else if (quote == '\'' && *text == '\\' && text[1] != '\0')
			text++;
	}
	return false;
}

/*
 * Makes a statement of the current line's backslash command.  One that starts with "g"
 * also ends the SQL before it, which is dropped.
 */
static void
take_meta_command(Script *script, Statement *statement)
{
	const char *name = script->line + strspn(script->line, SPACES);

	Assert(strchr(name, '\\') != NULL);
	*statement = (Statement){pg_strdup(""), script->line_number, true};
	if (*name == '\\')
		statement->has_more = has_more_than_arguments(name + 1);
	else
	{
		name = strrchr(name, '\\');
		statement->has_more = name != strchr(script->line, '\\') || strchr(name, '`') != NULL;
	}
	snprintf(statement->words, sizeof(statement->words), "%.*s ", (int) strcspn(name, SPACES),
			 name);
	if (name[1] == 'g')
	{
		resetPQExpBuffer(script->buffer);
		psql_scan_reset(script->lexer);
	}
}

/* Moves past the next line, and returns its length without the newline. */
static size_t
take_line(Script *script)
{
	size_t length = strcspn(script->rest, "\n");

	script->rest += length + (script->rest[length] != '\0');
	script->line_number++;
	return length;
}

/*
 * Reads the next statement or backslash command, whose text the caller frees.  Returns
 * false at the end.  "standard_strings" is the server's standard_conforming_strings.
 */
bool
script_next(Script *script, bool standard_strings, Statement *statement)
{
	while (script->line != NULL || *script->rest != '\0')
	{
		promptStatus_t prompt;
		PsqlScanResult result;

		if (script->line == NULL)
		{
			const char *start;

			/* Files that were joined have a mark each. */
			if (!psql_scan_in_quote(script->lexer) &&
				strncmp(script->rest, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
				script->rest += strlen(BYTE_ORDER_MARK);
			start = script->rest;
			script->line = pnstrdup(start, take_line(script));
			if (script->buffer->len > 0)
				appendPQExpBufferChar(script->buffer, '\n');
			psql_scan_setup(script->lexer, script->line, (int) strlen(script->line), PG_UTF8,
							standard_strings);
		}
		result = psql_scan(script->lexer, script->buffer, &prompt);
		if (PQExpBufferBroken(script->buffer))
			fail("out of memory");
		if (result == PSCAN_SEMICOLON)
		{
			if (take_statement(script, statement))
				return true;
			continue;
		}
		if (result == PSCAN_BACKSLASH)
			take_meta_command(script, statement);
		psql_scan_finish(script->lexer);
		free(script->line);
		script->line = NULL;
		if (result == PSCAN_BACKSLASH)
			return true;
	}
	return script->buffer->len > 0 && take_statement(script, statement);
}

/* Returns the text past a word, a quoted name or one other character, and the space after it. */
const char *
skip_token(const char *text)
{
	const char *end = text;

	if (*text == '"' && strchr(text + 1, '"') != NULL)
		end = strchr(text + 1, '"') + 1;
	else
	{
		while (is_word_character(*end) || *end == '.' || *end == '$')
			end++;
	}
	return skip_space_and_comments(end + (end == text && *text != '\0'));
}

/* Returns true if the text starts with the keyword as a whole word, in any case. */
static bool
is_keyword(const char *text, const char *keyword)
{
	return pg_strncasecmp(text, keyword, strlen(keyword)) == 0 &&
		   !is_word_character(text[strlen(keyword)]) && text[strlen(keyword)] != '$';
}

/* Returns true if a COPY statement is COPY ... FROM STDIN. */
bool
copies_standard_input(const Statement *statement)
{
	const char *text = skip_token(statement->text);

	if (*text == '(')
		return false;
	while (*text != '\0' && !is_keyword(text, "from") && !is_keyword(text, "to"))
		text = skip_token(text);
	return is_keyword(text, "from") && is_keyword(skip_token(text), "stdin");
}

/* Returns the data after COPY FROM STDIN, sets its length, and moves past it and its end marker. */
const char *
script_copy_data(Script *script, size_t *length)
{
	const char *data = script->rest;

	for (*length = 0; *script->rest != '\0'; *length = script->rest - data)
	{
		const char *line = script->rest;
		size_t size = take_line(script);

		if (strncmp(line, "\\.", 2) == 0 && (size == 2 || (size == 3 && line[2] == '\r')))
			break;
	}
	return data;
}

/* Returns true if a statement's words start with one of the texts, which end with NULL. */
bool
starts_with_any(const Statement *statement, const char *const *beginnings)
{
	for (; *beginnings != NULL; beginnings++)
	{
		if (strncmp(statement->words, *beginnings, strlen(*beginnings)) == 0)
			return true;
	}
	return false;
}

/* If the text starts with the keyword, moves past it and returns true. */
bool
take_keyword(const char **text, const char *keyword)
{
	if (!is_keyword(*text, keyword))
		return false;
	*text = skip_token(*text);
	return true;
}

/* If the text starts with a name, moves past it and returns it as the server reads it; else NULL.
 */
char *
take_name(const char **text)
{
	PQExpBuffer name = createPQExpBuffer();
	const char *at = *text;

	if (*at == '"')
	{
		for (at++; *at != '\0' && (*at != '"' || *++at == '"'); at++)
			appendPQExpBufferChar(name, *at);
	}
	else
	{
		for (; is_word_character(*at) || (*at == '$' && name->len > 0); at++)
			appendPQExpBufferChar(name, (char) pg_ascii_tolower(*at));
	}
	*text = skip_space_and_comments(at);
	return name->len > 0 ? name->data : NULL;
}

/* Returns true for a backslash command that can be left out, as it changes nothing that runs. */
bool
is_harmless_meta_command(const Statement *statement)
{
	return !statement->has_more &&
		   STARTS(statement, "\\echo ", "\\qecho ", "\\warn ", "\\timing ", "\\pset ", "\\x ",
				  "\\set ", "\\unset ", "\\restrict ", "\\unrestrict ");
}

/* Returns true for a dump's statement that makes or alters an event trigger of etl_watch(). */
bool
is_about_our_triggers(const Statement *statement)
{
	return STARTS(statement, "CREATE EVENT TRIGGER ETLANTIC_", "ALTER EVENT TRIGGER ETLANTIC_",
				  "COMMENT ON EVENT TRIGGER ETLANTIC_");
}

/* Returns the role that a statement creates, or NULL. */
char *
created_role(const Statement *statement)
{
	const char *name = skip_token(skip_token(statement->text));

	if (!STARTS(statement, "CREATE ROLE ", "CREATE USER ", "CREATE GROUP ") ||
		STARTS(statement, "CREATE USER MAPPING "))
		return NULL;
	return take_name(&name);
}

/*
 * Returns the role that a statement ending in OWNER TO or AUTHORIZATION names, or NULL.  "place"
 * gets where that name starts, unless it is NULL.
 */
char *
new_owner(const Statement *statement, const char **place)
{
	bool is_schema = STARTS(statement, "CREATE SCHEMA ");
	const char *text = is_schema || STARTS(statement, "ALTER ") ? statement->text : "";

	while (*text != '\0')
	{
		char *owner;

		if (!take_keyword(&text, is_schema ? "authorization" : "owner"))
			text = skip_token(text);
		else if (is_schema || take_keyword(&text, "to"))
		{
			if (place != NULL)
				*place = text;
			if (is_keyword(text, "current_user") || is_keyword(text, "session_user") ||
				is_keyword(text, "current_role"))
				return NULL;
			if ((owner = take_name(&text)) != NULL && (*text == ';' || *text == '\0'))
				return owner;
		}
	}
	return NULL;
}
