/* Escapes text for HTML, Markdown and URIs. */
#include "postgres_fe.h"

#include "client/escape.h"
#include "client/terminal.h"

/* Returns a copy of the text as append_visible() gives it.  The caller frees it. */
static char *
visible_copy(const char *text)
{
	PQExpBufferData out;

	initPQExpBuffer(&out);
	append_visible(&out, text);
	if (PQExpBufferDataBroken(out))
		fail("out of memory");
	return out.data;
}

/* Appends text with each of the "special" characters as a numeric entity. */
static void
append_with_entities(PQExpBuffer out, const char *text, const char *special)
{
	char *shown = visible_copy(text);

	for (const char *c = shown; *c != '\0'; c++)
	{
		if (strchr(special, *c) != NULL)
			appendPQExpBuffer(out, "&#%d;", *c);
		else
			appendPQExpBufferChar(out, *c);
	}
	free(shown);
}

/* Appends text for an HTML element or a quoted attribute. */
void
append_html(PQExpBuffer out, const char *text)
{
	append_with_entities(out, text, "<>&\"'");
}

static bool
is_alphanumeric(char c)
{
	return isalnum((unsigned char) c) != 0;
}

/* Appends text as Markdown prose that makes no markup, link or mention. */
void
append_markdown(PQExpBuffer out, const char *text)
{
	char *shown = visible_copy(text);

	for (const char *c = shown; *c != '\0'; c++)
	{
		bool within_word = c > shown && is_alphanumeric(c[-1]) && is_alphanumeric(c[1]);
		bool starts_link = (*c == ':' && c[1] != ' ' && !isdigit((unsigned char) c[1])) ||
						   (*c == '.' && c - shown >= 3 && pg_strncasecmp(c - 3, "www", 3) == 0);

		/* Forges make mentions and references of these even behind a backslash. */
		if (*c == '@' || *c == '#')
			appendPQExpBuffer(out, "<code>%c</code>", *c);
		else if (strchr("\\`*[]<>&|~$", *c) != NULL || (*c == '_' && !within_word) || starts_link)
			appendPQExpBuffer(out, "&#%d;", *c);
		else
			appendPQExpBufferChar(out, *c);
	}
	free(shown);
}

/*
 * Appends text as inline code.  It uses HTML if the text has a character that parsers
 * treat differently in a code span within a table.
 */
void
append_markdown_code(PQExpBuffer out, const char *text)
{
	char *shown = visible_copy(text);

	if (*shown != '\0' && strpbrk(shown, "`|\\<") == NULL)
		appendPQExpBuffer(out, "`%s`", shown);
	else if (*shown != '\0')
	{
		appendPQExpBufferStr(out, "<code>");
		append_with_entities(out, shown, "\\`*_[]<>&|~$:.");
		appendPQExpBufferStr(out, "</code>");
	}
	free(shown);
}

/* Appends a file's path as a URI reference. */
void
append_uri(PQExpBuffer out, const char *path)
{
	if (*path == '/')
		appendPQExpBufferStr(out, "file://");
	while (strncmp(path, "./", 2) == 0)
		path += 1 + strspn(path + 1, "/");
	for (; *path != '\0'; path++)
	{
		if (is_alphanumeric(*path) || strchr("/-._~", *path) != NULL)
			appendPQExpBufferChar(out, *path);
		else
			appendPQExpBuffer(out, "%%%02X", (unsigned char) *path);
	}
}
