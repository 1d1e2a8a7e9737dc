/* Uses, and the paths of the fields that they read. */
#include "postgres.h"

#include "lineage/graph.h"

/* Appends a flow to a use.  The strings are not copied. */
void
etl_use_add_flow(EtlUse *use, const char *field, const char *output)
{
	EtlFlow *flow = palloc(sizeof(EtlFlow));

	*flow = (EtlFlow){field, output};
	use->flows = lappend(use->flows, flow);
}

/* Says that the consumer reads these paths and no others, and that each goes into every output. */
void
etl_use_set_fields(EtlUse *use, const List *paths)
{
	ListCell *cell;

	use->basis = ETL_BY_COLUMN;
	foreach(cell, paths)
		etl_use_add_flow(use, lfirst(cell), ETL_EVERY);
}

/* Compares like strcmp(), with NULL as the empty string. */
static int
compare_optional(const char *a, const char *b)
{
	return strcmp(a != NULL ? a : "", b != NULL ? b : "");
}

static int
compare_uses(const ListCell *first, const ListCell *second)
{
	const EtlUse *a = lfirst(first);
	const EtlUse *b = lfirst(second);
	int order = strcmp(a->consumer, b->consumer);

	order = order != 0 ? order : compare_optional(a->source, b->source);
	order = order != 0 ? order : strcmp(a->kind, b->kind);
	order = order != 0 ? order : (int) a->basis - (int) b->basis;
	return order != 0 ? order : compare_optional(a->note, b->note);
}

/* Sorts a list of uses in place, by consumer first, in the same way on every server. */
void
etl_uses_sort(List *uses)
{
	list_sort(uses, compare_uses);
}

/* Skips any quotes, "[]" and "{}" at the start of the rest of a path. */
static const char *
skip_decoration(const char *path)
{
	for (;;)
	{
		if (*path == '"' || *path == '`')
			path++;
		else if (strncmp(path, "[]", 2) == 0 || strncmp(path, "{}", 2) == 0)
			path += 2;
		else
			return path;
	}
}

/* Returns true for a character that ends a name within a path. */
static bool
ends_part(char c)
{
	return c == '\0' || c == '.' || c == '[' || c == '{';
}

/*
 * Returns true if two paths are the same, or one lies inside the other.  Other tools spell
 * names freely, so "loosely" ignores case, quotes and brackets.
 */
bool
etl_paths_overlap(const char *a, const char *b, bool loosely)
{
	for (;; a++, b++)
	{
		if (loosely)
		{
			a = skip_decoration(a);
			b = skip_decoration(b);
		}
		if (*a == '\0' || *b == '\0')
			return ends_part(*a) && ends_part(*b);
		if (loosely ? pg_ascii_tolower(*a) != pg_ascii_tolower(*b) : *a != *b)
			return false;
	}
}
