/* Strings, and lists of them.  The lists share their strings, and comparisons are by bytes. */
#ifndef ETL_TEXT_H
#define ETL_TEXT_H

#include "nodes/pg_list.h"

extern char *etl_join(const List *strings, const char *separator);
extern char *etl_vformat(const char *format, va_list arguments) pg_attribute_printf(1, 0);
extern List *etl_distinct(const List *strings);
extern List *etl_sorted_set(List *strings);

/* Returns whether two strings are equal.  Either may be NULL, which equals only NULL. */
static inline bool
etl_same_text(const char *a, const char *b)
{
	return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

/* Appends a constant string to a list as lappend() does, and returns the list. */
static inline List *
etl_append_text(List *list, const char *string)
{
	return lappend(list, unconstify(char *, string));
}

#endif
