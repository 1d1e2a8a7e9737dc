/* Strings, and lists of them. */
#ifndef ETL_TEXT_H
#define ETL_TEXT_H

#include "nodes/pg_list.h"

extern char *etl_join(const List *strings, const char *separator);

/* As psprintf(). */
extern char *etl_vformat(const char *format, va_list arguments) pg_attribute_printf(1, 0);

/* The first of each string, in order. */
extern List *etl_distinct(const List *strings);

/* Sorts a list of strings, and returns it without repeats. */
extern List *etl_sorted_set(List *strings);

/* Equality of strings that may be NULL. */
static inline bool
etl_same_text(const char *a, const char *b)
{
	return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

/* lappend(), for the constant strings that the model's lists hold. */
static inline List *
etl_append_text(List *list, const char *string)
{
	return lappend(list, unconstify(char *, string));
}

#endif
