/* Text that stays text. */
#include "postgres_fe.h"

#include "client/escape.h"
#include "mb/pg_wchar.h"

/* The length of the character here, or 0 if the bytes are no UTF-8. */
static int
decode(const char *text, pg_wchar *code)
{
	const unsigned char *bytes = (const unsigned char *) text;
	int length = pg_utf_mblen(bytes);

	if (strnlen(text, length) < (size_t) length || !pg_utf8_islegal(bytes, length))
		return 0;
	*code = utf8_to_unicode(bytes);
	return length;
}

/* Controls, line separators, and the marks that reorder what follows them. */
static bool
is_control(pg_wchar code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
		   (code >= 0x2066 && code <= 0x2069);
}

static void
append_escaped(PQExpBuffer out, const char *text, bool is_json)
{
	while (*text != '\0')
	{
		pg_wchar code = 0xfffd;
		int length = decode(text, &code);

		if (length > 0 && (!is_control(code) || (is_json && code == '\n')))
			appendBinaryPQExpBuffer(out, text, length);
		else if (is_json || (length > 0 && code > 0xff))
			appendPQExpBuffer(out, "\\u%04x", code);
		else if (code == '\n')
			appendPQExpBufferStr(out, "\\n");
		else
			appendPQExpBuffer(out, "\\x%02x", length > 0 ? code : (unsigned char) *text);
		text += Max(length, 1);
	}
}

void
append_visible(PQExpBuffer out, const char *text)
{
	append_escaped(out, text, false);
}

void
append_json(PQExpBuffer out, const char *json)
{
	append_escaped(out, json, true);
}

static char *
visible(const char *text)
{
	PQExpBufferData out;

	initPQExpBuffer(&out);
	append_visible(&out, text);
	if (PQExpBufferDataBroken(out))
		fail("out of memory");
	return out.data;
}

static void
append_with_entities(PQExpBuffer out, const char *text, const char *special)
{
	char *shown = visible(text);

	for (const char *c = shown; *c != '\0'; c++)
	{
		if (strchr(special, *c) != NULL)
			appendPQExpBuffer(out, "&#%d;", *c);
		else
			appendPQExpBufferChar(out, *c);
	}
	free(shown);
}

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

void
append_markdown(PQExpBuffer out, const char *text)
{
	char *shown = visible(text);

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

/* Parsers disagree on how a code span in a table escapes the first three of these. */
void
append_markdown_code(PQExpBuffer out, const char *text)
{
	char *shown = visible(text);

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

int
display_width(const char *text)
{
	int width = 0;

	for (; *text != '\0'; text += pg_encoding_mblen(PG_UTF8, text))
		width += Max(pg_encoding_dsplen(PG_UTF8, text), 0);
	return width;
}
