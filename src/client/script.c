/* A file of SQL, cut into statements by psql's lexer. */
#include "postgres_fe.h"

#include "client/files.h"
#include "client/script.h"
#include "mb/pg_wchar.h"

#define MAX_WORDS 6
#define SPACES " \t\r\n\f\v"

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

/* They end at the first literal, so they hold no value. */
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

/* False if there is nothing in the buffer but comments. */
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

/* Only a backslash outside quotes ends a command's arguments. */
static bool
has_unquoted_backslash(const char *text)
{
	for (char quote = '\0'; *text != '\0'; text++)
	{
		if (quote == '\0' && *text == '\\')
			return true;
		if (quote == '\0' && strchr("'\"`", *text) != NULL)
			quote = *text;
		else if (*text == quote)
			quote = '\0';
		else if (quote == '\'' && *text == '\\' && text[1] != '\0')
			text++;
	}
	return false;
}

/* Of the commands that stand inside a statement, those that start with "g" end it. */
static void
take_meta_command(Script *script, Statement *statement)
{
	const char *name = script->line + strspn(script->line, SPACES);

	*statement = (Statement){pg_strdup(""), script->line_number, true};
	if (*name == '\\')
		statement->has_more = has_unquoted_backslash(name + 1);
	else
	{
		name = strrchr(name, '\\');
		statement->has_more = name != strchr(script->line, '\\');
	}
	snprintf(statement->words, sizeof(statement->words), "%.*s ", (int) strcspn(name, SPACES),
			 name);
	if (name[1] == 'g')
	{
		resetPQExpBuffer(script->buffer);
		psql_scan_reset(script->lexer);
	}
}

static size_t
take_line(Script *script)
{
	size_t length = strcspn(script->rest, "\n");

	script->rest += length + (script->rest[length] != '\0');
	script->line_number++;
	return length;
}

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

/* Past a word, a quoted name or one other character, and the space after it. */
static const char *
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

static bool
is_keyword(const char *text, const char *keyword)
{
	return pg_strncasecmp(text, keyword, strlen(keyword)) == 0 &&
		   !is_word_character(text[strlen(keyword)]) && text[strlen(keyword)] != '$';
}

/* COPY (query) only writes.  After a table's name and columns comes FROM or TO. */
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
