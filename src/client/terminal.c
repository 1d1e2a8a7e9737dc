/* Text that is safe to show on a terminal, and the messages on standard error. */
#include "postgres_fe.h"

#include <unistd.h>

#include "client/terminal.h"
#include "client/values.h"
#include "mb/pg_wchar.h"

#define MAX_MESSAGE_BYTES 8192

static bool shows_progress;

/* Sets "code" to the first character and returns its length, or returns 0 if it is not UTF-8. */
static int
decode_utf8(const char *text, pg_wchar *code)
{
	const unsigned char *bytes = (const unsigned char *) text;
	int length = pg_utf_mblen(bytes);

	if (strnlen(text, length) < (size_t) length || !pg_utf8_islegal(bytes, length))
		return 0;
	*code = utf8_to_unicode(bytes);
	return length;
}

/* Returns true for controls, line separators, and the marks that reorder what follows them. */
static bool
is_control(pg_wchar code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
		   (code >= 0x2066 && code <= 0x2069);
}

/*
 * Appends text with its control characters and invalid bytes as backslash escapes.  With
 * "is_json" those are JSON's, and newlines stay.
 */
static void
append_escaped(PQExpBuffer out, const char *text, bool is_json)
{
	while (*text != '\0')
	{
		pg_wchar code = 0xfffd;
		int length = decode_utf8(text, &code);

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

/* Appends text as one line, with its control characters and invalid bytes as escapes. */
void
append_visible(PQExpBuffer out, const char *text)
{
	append_escaped(out, text, false);
}

/* Appends JSON text, with the same value but no control character other than newlines. */
void
append_json(PQExpBuffer out, const char *json)
{
	append_escaped(out, json, true);
}

/* Returns the columns that text without control characters takes on a terminal. */
int
display_width(const char *text)
{
	int width = 0;

	for (; *text != '\0'; text += pg_encoding_mblen(PG_UTF8, text))
		width += Max(pg_encoding_dsplen(PG_UTF8, text), 0);
	return width;
}

static bool
is_terminal(FILE *stream)
{
	return isatty(fileno(stream)) && !same_text(getenv("TERM"), "dumb");
}

/* Returns true if the stream is a terminal and NO_COLOR is unset or empty. */
bool
wants_colour(FILE *stream)
{
	const char *no_color = getenv("NO_COLOR");

	return is_terminal(stream) && (no_color == NULL || *no_color == '\0');
}

/* Erases the line that progress() wrote, if it still shows. */
void
progress_clear(void)
{
	if (shows_progress)
		fputs("\r\033[K", stderr);
	shows_progress = false;
}

/* Replaces the progress line on standard error, if that is a terminal. */
void
progress(const char *format, ...)
{
	char message[MAX_MESSAGE_BYTES];
	PQExpBufferData line;
	va_list arguments;

	if (!is_terminal(stderr))
		return;
	progress_clear();
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	initPQExpBuffer(&line);
	append_visible(&line, message);
	fputs(line.data, stderr);
	termPQExpBuffer(&line);
	shows_progress = true;
}

/* Writes "etlantic: LEVEL: message" to standard error, with control characters escaped. */
void
complain(const char *level, const char *format, ...)
{
	char message[MAX_MESSAGE_BYTES];
	PQExpBufferData line;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	initPQExpBuffer(&line);
	append_visible(&line, message);
	progress_clear();
	fflush(stdout);
	fprintf(stderr,
			wants_colour(stderr) ? "etlantic: \033[1m%s:\033[0m %s\n" : "etlantic: %s: %s\n", level,
			line.data);
	termPQExpBuffer(&line);
}
