/* A file of SQL, cut into statements by psql's lexer. */
#include "postgres_fe.h"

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

/* Of the commands that stand inside a statement, those that start with "g" end it. */
static void
take_meta_command(Script *script, Statement *statement)
{
	const char *name = script->line + strspn(script->line, SPACES);

	if (*name != '\\')
		name = strrchr(name, '\\');
	*statement = (Statement){pg_strdup(""), script->line_number, true};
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
			const char *start = script->rest;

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
