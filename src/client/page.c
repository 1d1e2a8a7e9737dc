/* Output for people: the same calls write text, Markdown or HTML. */
#include "postgres_fe.h"

#include "client/escape.h"
#include "client/options.h"
#include "client/page.h"
#include "client/sarif.h"
#include "client/terminal.h"
#include "mb/pg_wchar.h"

#define MAX_COLUMNS 16
#define MAX_LINE_BYTES 8192
#define MAX_NAME_CHARACTERS 140
#define MAX_ALIGNED_WIDTH 48

#define BOLD "1"
#define FAINT "2"

static const char html_start[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"style-src 'unsafe-inline'\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n"
	":root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }\n"
	"body { max-width: 75rem; margin: 2rem auto; padding: 0 1rem }\n"
	"table { border-collapse: collapse; margin: 1em 0 } pre { overflow: auto }\n"
	"th, td { padding: .3em .8em; text-align: left; border-bottom: 1px solid #8884 }\n"
	".bad { color: #d33 } .doubtful { color: #b70 } .good { color: #294 }\n</style>\n";

/* The words that stand out, with their CSS class and terminal colour.  The first group is bad. */
static const struct
{
	const char *words;
	const char *name;
	const char *colour;
} tones[] = {
	{" breaking violated affected critical high require_approval block_step block_run quarantine "
	 "paused false ",
	 "bad", "31"},
	{" conditionally_compatible unknown unverifiable medium warn notify observed pending ",
	 "doubtful", "33"},
	{" compatible holds unaffected accepted resolved live true ", "good", "32"},
};

static PQExpBufferData out;

/* Text and Markdown set blocks apart with an empty line. */
static enum
{
	AFTER_NOTHING,
	AFTER_HEADING,
	AFTER_LINE,
	AFTER_BLOCK
} position;

/* Flushes standard output, and exits if it could not be written. */
void
flush_output(void)
{
	progress_clear();
	if (fflush(stdout) != 0 || ferror(stdout))
		fail("could not write the output: %m");
}

/* Writes the page to standard output, and frees it. */
void
page_end(void)
{
	if (options.format == FORMAT_HTML)
		appendPQExpBufferStr(&out, "</html>\n");
	if (PQExpBufferDataBroken(out))
		fail("out of memory");
	progress_clear();
	fputs(out.data, stdout);
	termPQExpBuffer(&out);
	flush_output();
}

/* Writes a value as the whole output: indented, or on one line under --every. */
static void
write_json(json_object *value)
{
	int layout = options.every != NULL ? 0 : JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;

	append_json(&out,
				json_object_to_json_string_ext(value, layout | JSON_C_TO_STRING_NOSLASHESCAPE));
	appendPQExpBufferChar(&out, '\n');
	page_end();
}

/*
 * Starts the output of a command.  As JSON it writes "result", as SARIF "findings", and
 * then returns false.  Otherwise it returns true, and the caller fills the page and ends
 * it.
 */
bool
page_begin(const char *title, json_object *result, json_object *findings)
{
	initPQExpBuffer(&out);
	position = AFTER_NOTHING;
	if (options.format == FORMAT_JSON)
		write_json(result);
	else if (options.format == FORMAT_SARIF)
	{
		json_object *log = sarif_log(findings);

		write_json(log);
		json_object_put(log);
	}
	else if (options.format == FORMAT_HTML)
		appendPQExpBuffer(&out, "%s<title>%s</title>\n<h1>%s</h1>\n", html_start, title, title);
	else if (options.format == FORMAT_MARKDOWN)
		appendPQExpBuffer(&out, "## %s\n\n", title);
	return options.format != FORMAT_JSON && options.format != FORMAT_SARIF;
}

/* Adds an empty line before the next block, where the format needs one. */
static void
start_block(int next)
{
	bool joins = options.format == FORMAT_TEXT &&
				 (position == AFTER_HEADING || (position == AFTER_LINE && next == AFTER_LINE));

	Assert(options.format != FORMAT_JSON && options.format != FORMAT_SARIF);
	if (position != AFTER_NOTHING && options.format != FORMAT_HTML && !joins)
		appendPQExpBufferChar(&out, '\n');
	position = next;
}

static void
append_coloured(const char *text, const char *colour)
{
	if (colour != NULL && wants_colour(stdout))
		appendPQExpBuffer(&out, "\033[%sm%s\033[0m", colour, text);
	else
		appendPQExpBufferStr(&out, text);
}

/* Returns the index in "tones" of the group that has the word, or -1. */
static int
tone_of(const char *word)
{
	char spaced[NAMEDATALEN];

	snprintf(spaced, sizeof(spaced), " %s ", word);
	for (size_t i = 0; i < lengthof(tones); i++)
	{
		if (strstr(tones[i].words, spaced) != NULL)
			return (int) i;
	}
	return -1;
}

/* Appends text, escaped for the output's format and marked up for its style. */
static void
append_styled(PQExpBuffer to, const char *text, Style style)
{
	int tone = style == STYLE_WORD ? tone_of(text) : -1;

	if (options.format == FORMAT_TEXT)
		append_visible(to, text);
	else if (options.format == FORMAT_MARKDOWN && style == STYLE_NAME)
		append_markdown_code(to, text);
	else if (options.format == FORMAT_MARKDOWN && tone == 0)
		appendPQExpBuffer(to, "**%s**", text);
	else if (options.format == FORMAT_MARKDOWN)
		append_markdown(to, text);
	else if (tone >= 0)
		appendPQExpBuffer(to, "<b class=\"%s\">%s</b>", tones[tone].name, text);
	else
	{
		appendPQExpBufferStr(to, style == STYLE_NAME ? "<code>" : "");
		append_html(to, text);
		appendPQExpBufferStr(to, style == STYLE_NAME ? "</code>" : "");
	}
}

/* Adds a heading that is a user's name for something, such as a subject. */
void
page_heading(const char *name)
{
	PQExpBufferData text;

	start_block(AFTER_HEADING);
	initPQExpBuffer(&text);
	append_styled(&text, name, STYLE_NAME);
	if (options.format == FORMAT_TEXT)
		append_coloured(text.data, BOLD);
	else
		appendPQExpBuffer(&out, options.format == FORMAT_HTML ? "<h2>%s</h2>" : "### %s",
						  text.data);
	appendPQExpBufferChar(&out, '\n');
	termPQExpBuffer(&text);
}

/* Adds a line of prose, formatted as by printf(). */
void
page_line(const char *format, ...)
{
	char text[MAX_LINE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	start_block(AFTER_LINE);
	appendPQExpBufferStr(&out, options.format == FORMAT_HTML ? "<p>" : "");
	append_styled(&out, text, STYLE_PROSE);
	appendPQExpBufferStr(&out, options.format == FORMAT_HTML ? "</p>\n" : "\n");
}

/* Appends a Markdown fence that is longer than any run of backticks in the text. */
static void
append_fence(const char *text)
{
	size_t longest = 2;

	while (*(text += strcspn(text, "`")) != '\0')
	{
		longest = Max(longest, strspn(text, "`"));
		text += strspn(text, "`");
	}
	for (size_t i = 0; i <= longest; i++)
		appendPQExpBufferChar(&out, '`');
}

/* Adds a block of code.  Only Markdown shows the language. */
void
page_code(const char *language, const char *text)
{
	start_block(AFTER_BLOCK);
	if (options.format == FORMAT_MARKDOWN)
	{
		append_fence(text);
		appendPQExpBuffer(&out, "%s\n", language);
	}
	appendPQExpBufferStr(&out, options.format == FORMAT_HTML ? "<pre>" : "");
	for (const char *rest = text; *rest != '\0';)
	{
		char *line = pnstrdup(rest, strcspn(rest, "\n"));

		(options.format == FORMAT_HTML ? append_html : append_visible)(&out, line);
		appendPQExpBufferChar(&out, '\n');
		rest += strlen(line);
		rest += *rest != '\0';
		free(line);
	}
	appendPQExpBufferStr(&out, options.format == FORMAT_HTML ? "</pre>\n" : "");
	if (options.format == FORMAT_MARKDOWN)
	{
		append_fence(text);
		appendPQExpBufferChar(&out, '\n');
	}
}

/* Appends a cell's value.  A long name is cut short, since a view's query would swamp its table. */
static void
append_value(PQExpBuffer to, const char *text, Style style)
{
	const char *end = text;
	char *clipped;

	for (int count = 0; *end != '\0' && count < MAX_NAME_CHARACTERS; count++)
		end += strnlen(end, pg_utf_mblen((const unsigned char *) end));
	if (*end == '\0' || style != STYLE_NAME)
	{
		append_styled(to, text, style);
		return;
	}
	clipped = psprintf("%.*s...", (int) (end - text), text);
	append_styled(to, clipped, style);
	free(clipped);
}

/*
 * Returns the escaped text of a cell, with an array's items joined by commas.  The caller
 * frees it.
 */
static char *
cell_text(json_object *row, const Column *column)
{
	json_object *value = member(row, column->key);
	PQExpBufferData cell;

	initPQExpBuffer(&cell);
	if (value != NULL && !json_object_is_type(value, json_type_array))
		append_value(&cell, json_object_get_string(value), column->style);
	foreach_item(item, value)
	{
		appendPQExpBufferStr(&cell, cell.len > 0 ? ", " : "");
		append_value(&cell, json_object_get_string(item), column->style);
	}
	if (PQExpBufferDataBroken(cell))
		fail("out of memory");
	return cell.data;
}

typedef struct Table
{
	const Column *columns[MAX_COLUMNS];
	int widths[MAX_COLUMNS];
	int count;
} Table;

static const char *
title_of(const Column *column)
{
	return column->title != NULL ? column->title : column->key;
}

/* Returns the columns that have a value in some row, with their widths. */
static Table
measure_table(json_object *rows, const Column *columns)
{
	Table table = {0};

	for (; columns->key != NULL; columns++)
	{
		int width = 0;

		foreach_item(row, rows)
		{
			char *cell = cell_text(row, columns);

			width = Max(width, Min(display_width(cell), MAX_ALIGNED_WIDTH));
			free(cell);
		}
		if (width == 0)
			continue;
		Assert(table.count < MAX_COLUMNS);
		table.widths[table.count] = Max(width, (int) strlen(title_of(columns)));
		table.columns[table.count++] = columns;
	}
	return table;
}

/* Adds one row of a table, or the titles if "row" is NULL. */
static void
write_row(const Table *table, json_object *row)
{
	const char *tag = row != NULL ? "td" : "th";

	appendPQExpBufferStr(&out, options.format == FORMAT_HTML ? "<tr>" : "");
	for (int i = 0; i < table->count; i++)
	{
		const Column *column = table->columns[i];
		char *cell = row != NULL ? cell_text(row, column) : pg_strdup(title_of(column));
		int tone = column->style == STYLE_WORD ? tone_of(cell) : -1;

		if (options.format == FORMAT_HTML)
			appendPQExpBuffer(&out, "<%s>%s</%s>", tag, cell, tag);
		else if (options.format == FORMAT_MARKDOWN)
			appendPQExpBuffer(&out, "| %s ", cell);
		else
		{
			appendPQExpBufferStr(&out, "  ");
			append_coloured(cell, row == NULL ? FAINT : tone >= 0 ? tones[tone].colour : NULL);
			appendPQExpBuffer(&out, "%*s", Max(table->widths[i] - display_width(cell), 0), "");
		}
		free(cell);
	}
	while (options.format == FORMAT_TEXT && out.len > 0 && out.data[out.len - 1] == ' ')
		out.len--;
	appendPQExpBufferStr(&out, options.format == FORMAT_HTML	   ? "</tr>\n"
							   : options.format == FORMAT_MARKDOWN ? "|\n"
																   : "\n");
}

/* Adds a table with a row for each object of the array, or nothing if all cells are empty. */
void
page_table(json_object *rows, const Column *columns)
{
	Table table = measure_table(rows, columns);

	if (table.count == 0)
		return;
	start_block(AFTER_BLOCK);
	appendPQExpBufferStr(&out, options.format == FORMAT_HTML ? "<table>\n" : "");
	write_row(&table, NULL);
	for (int i = 1; options.format == FORMAT_MARKDOWN && i <= table.count; i++)
		appendPQExpBufferStr(&out, i < table.count ? "| --- " : "| --- |\n");
	foreach_item(row, rows)
		write_row(&table, row);
	appendPQExpBufferStr(&out, options.format == FORMAT_HTML ? "</table>\n" : "");
}

/*
 * Adds a heading and a table for each run of rows with one subject.  "after", unless it is
 * NULL, is called with each run.
 */
void
page_tables_by_subject(json_object *rows, const Column *columns, void (*after)(json_object *rows))
{
	for (size_t next = 0; next < length_of(rows);)
	{
		const char *subject = text_of(item_at(rows, next), "subject");
		json_object *run = json_object_new_array();

		while (next < length_of(rows) && has_text(item_at(rows, next), "subject", subject))
			add_shared(run, item_at(rows, next++));
		if (subject != NULL)
			page_heading(subject);
		page_table(run, columns);
		if (after != NULL)
			after(run);
		json_object_put(run);
	}
}
