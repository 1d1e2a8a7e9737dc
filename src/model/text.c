/* Strings, and lists of them. */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "model/map.h"
#include "model/text.h"

/* Returns the strings of a list with a separator between them. */
char *
etl_join(const List *strings, const char *separator)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	foreach(cell, strings)
	{
		if (foreach_current_index(cell) > 0)
			appendStringInfoString(&out, separator);
		appendStringInfoString(&out, lfirst(cell));
	}
	return out.data;
}

/* Returns a new list with the first of each string, in the same order. */
List *
etl_distinct(const List *strings)
{
	EtlMap *seen = etl_map_create(list_length(strings));
	List *firsts = NIL;
	ListCell *cell;

	foreach(cell, strings)
	{
		if (etl_map_add(seen, lfirst(cell)))
			firsts = lappend(firsts, lfirst(cell));
	}
	return firsts;
}

static int
compare_strings(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/* Sorts a list of strings in place by their bytes, and returns a new list without the repeats. */
List *
etl_sorted_set(List *strings)
{
	List *set = NIL;
	ListCell *cell;

	list_sort(strings, compare_strings);
	foreach(cell, strings)
	{
		if (set == NIL || strcmp(llast(set), lfirst(cell)) != 0)
			set = lappend(set, lfirst(cell));
	}
	return set;
}

/* Returns a formatted string as psprintf() does, from a va_list. */
char *
etl_vformat(const char *format, va_list arguments)
{
	StringInfoData out;
	int needed = 0;

	initStringInfo(&out);
	do
	{
		va_list copy;

		enlargeStringInfo(&out, needed);
		va_copy(copy, arguments);
		needed = appendStringInfoVA(&out, format, copy);
		va_end(copy);
	} while (needed != 0);
	return out.data;
}
