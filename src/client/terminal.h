/*
 * Text that is safe to show on a terminal, and the messages on standard error.
 *
 * Names come from other people's schemas, so a control character in one is never written
 * as it is.
 */
#ifndef ETL_CLIENT_TERMINAL_H
#define ETL_CLIENT_TERMINAL_H

#include "client/client.h"

extern void append_visible(PQExpBuffer out, const char *text);
extern void append_json(PQExpBuffer out, const char *json);
extern int display_width(const char *text);
extern bool wants_colour(FILE *stream);

extern void progress(const char *format, ...) pg_attribute_printf(1, 2);
extern void progress_clear(void);
extern void complain(const char *level, const char *format, ...) pg_attribute_printf(2, 3);

/* Reports an error, and exits. */
#define fail(...) (complain("error", __VA_ARGS__), exit(EXIT_ERROR))

#endif
