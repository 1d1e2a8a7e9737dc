/*
 * Escapes text for HTML, Markdown and URIs, so that it stays text.  None of these passes
 * on a control character.
 */
#ifndef ETL_CLIENT_ESCAPE_H
#define ETL_CLIENT_ESCAPE_H

#include "client/client.h"

extern void append_html(PQExpBuffer out, const char *text);
extern void append_markdown(PQExpBuffer out, const char *text);
extern void append_markdown_code(PQExpBuffer out, const char *text);
extern void append_uri(PQExpBuffer out, const char *path);

#endif
