/*
 * Output for people: the same calls write text, Markdown or HTML.
 *
 * One page is open at a time, from page_begin() to page_end(), which writes it.  The calls
 * between them escape what they are given.
 */
#ifndef ETL_CLIENT_PAGE_H
#define ETL_CLIENT_PAGE_H

#include "client/values.h"

typedef enum Style
{
	STYLE_PROSE,
	STYLE_NAME, /* a user's name or expression */
	STYLE_WORD	/* one of ours, which may have a colour */
} Style;

/* A list of columns ends with a NULL key.  A column with no value in any row is left out. */
typedef struct Column
{
	const char *key;
	Style style;
	const char *title; /* by default the key */
} Column;

extern bool page_begin(const char *title, json_object *result, json_object *findings);
extern void page_end(void);
extern void page_heading(const char *name);
extern void page_line(const char *format, ...) pg_attribute_printf(1, 2);
extern void page_code(const char *language, const char *text);
extern void page_table(json_object *rows, const Column *columns);
extern void page_tables_by_subject(json_object *rows, const Column *columns,
								   void (*after)(json_object *rows));
extern void flush_output(void);

#endif
