/* The up and down markers of migration tools.  Like those tools, this goes by whole lines. */
#include "postgres_fe.h"

#include "client/files.h"
#include "client/migration_file.h"
#include "client/values.h"

/* Each marker is the start of a comment, in the form that marker_of() gives. */
typedef struct Tool
{
	const char *name;
	const char *up;
	const char *down;
	const char *no_transaction; /* NULL if it always runs a file in one */
	const char *statement_end;	/* NULL if only a semicolon ends a statement */
} Tool;

static const Tool tools[] = {
	{"dbmate", "migrate:up ", "migrate:down ", "migrate:up transaction:false ", NULL},
	{"goose", "+goose up ", "+goose down ", "+goose no transaction ", "+goose statementend "},
	{"sql-migrate", "+migrate up ", "+migrate down ", "+migrate up notransaction ",
	 "+migrate statementend "},
	{"node-pg-migrate", "up migration", "down migration", NULL, NULL},
};

/*
 * Returns the words of a line that is a comment, in lower case and each followed by one space.
 * For any other line it returns the empty string.  The result lasts until the next call.
 */
static const char *
marker_of(const char *line)
{
	static char words[64];
	size_t length = 0;

	line += strspn(line, " \t");
	if (strncmp(line, "--", 2) != 0)
		return "";
	for (line += strspn(line, "- \t"); strchr("\r\n", *line) == NULL && length < sizeof(words) - 2;
		 line++)
	{
		if (*line != ' ' && *line != '\t')
			words[length++] = (char) pg_ascii_tolower(*line);
		else if (words[length - 1] != ' ')
			words[length++] = ' ';
	}
	words[length++] = ' ';
	words[length] = '\0';
	return words;
}

static bool
is_marker(const char *line, const char *marker)
{
	return marker != NULL && strncmp(marker_of(line), marker, strlen(marker)) == 0;
}

static char *
next_line(char *line)
{
	line += strcspn(line, "\r\n");
	return line + (*line != '\0');
}

/* Returns the tool of the first up marker, or NULL.  Without one, a down marker is only a comment.
 */
static const Tool *
find_tool(char *text)
{
	for (char *line = text; *line != '\0'; line = next_line(line))
	{
		for (size_t i = 0; i < lengthof(tools); i++)
		{
			if (is_marker(line, tools[i].up))
				return &tools[i];
		}
	}
	return NULL;
}

/* Reads a migration, or standard input for the path "-".  It exits after an error. */
MigrationFile
read_migration_file(const char *path)
{
	char *text = read_text_file(path);
	const Tool *tool = find_tool(text);
	MigrationFile file = {path, text};
	bool is_down = false;

	if (tool == NULL)
		return file;
	file.tool = tool->name;
	file.is_one_transaction = true;
	for (char *line = text; *line != '\0'; line = next_line(line))
	{
		bool starts_down = is_marker(line, tool->down);
		bool ends_statement = starts_down || is_marker(line, tool->statement_end);

		is_down = starts_down || (is_down && !is_marker(line, tool->up));
		file.has_down_part |= is_down;
		file.is_one_transaction &= !is_marker(line, tool->no_transaction);
		if (is_down || ends_statement)
			memset(line, ' ', strcspn(line, "\r\n"));
		if (ends_statement)
			*line = ';';
	}
	return file;
}
