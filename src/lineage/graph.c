/* Uses, and the paths of the fields that they read. */
#include "postgres.h"

#include "lineage/graph.h"
#include "nodes/bitmapset.h"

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

/* Returns the first name of a path without case and quotes.  Paths that overlap agree in it. */
static const char *
column_key(const char *path)
{
	char *key = palloc(strlen(path) + 1);
	char *end = key;

	for (path = skip_decoration(path); !ends_part(*path); path++)
	{
		if (*path != '"' && *path != '`')
			*end++ = (char) pg_ascii_tolower(*path);
	}
	*end = '\0';
	return key;
}

/* Returns an index of a use's flows, which must not change afterwards. */
EtlFlowIndex *
etl_flow_index_create(const EtlUse *use)
{
	EtlFlowIndex *index = palloc(sizeof(EtlFlowIndex));
	ListCell *cell;

	*index = (EtlFlowIndex){use->flows, etl_map_create(64)};
	foreach(cell, use->flows)
	{
		EtlFlow *flow = lfirst(cell);
		void **slot = etl_map_slot(index->positions, column_key(flow->field));

		*slot = lappend_int(*slot, foreach_current_index(cell));
		if (index->into_every == NULL && strcmp(flow->output, ETL_EVERY) == 0)
			index->into_every = flow;
	}
	return index;
}

/* Returns, in their order, the flows that read the same column as one of the paths. */
List *
etl_flows_near(const EtlFlowIndex *index, const List *paths)
{
	Bitmapset *found = NULL;
	List *flows = NIL;
	ListCell *path;
	ListCell *cell;

	foreach(path, paths)
	{
		const List *positions = etl_map_get(index->positions, column_key(lfirst(path)));

		foreach(cell, positions)
			found = bms_add_member(found, lfirst_int(cell));
	}
	for (int i = bms_next_member(found, -1); i >= 0; i = bms_next_member(found, i))
		flows = lappend(flows, list_nth(index->flows, i));
	return flows;
}
