/* Text that stays text.  Each of these also makes control characters visible. */
#ifndef ETL_CLIENT_ESCAPE_H
#define ETL_CLIENT_ESCAPE_H

#include "client/client.h"

extern void append_visible(PQExpBuffer out, const char *text);
extern void append_html(PQExpBuffer out, const char *text);
extern void append_markdown(PQExpBuffer out, const char *text);
extern void append_markdown_code(PQExpBuffer out, const char *text);

/* JSON text, with the same value, that a terminal can show. */
extern void append_json(PQExpBuffer out, const char *json);

/* A file's path as a URI reference. */
extern void append_uri(PQExpBuffer out, const char *path);

/* In a terminal's columns; the text has no control characters. */
extern int display_width(const char *text);

#endif
