/* Pairing the fields of two shapes, in time linear in their number. */
#include "postgres.h"

#include "diff/lattice.h"
#include "diff/match.h"
#include "miscadmin.h"
#include "model/map.h"

/* A field's key for one round of pairing; NULL leaves the field out. */
typedef const char *(*KeyOf)(const EtlMatch *match, const EtlField *field);

static const char *
name_key(const EtlMatch *match, const EtlField *field)
{
	return field->name;
}

static const char *
id_key(const EtlMatch *match, const EtlField *field)
{
	if (match->basis == ETL_BY_HISTORY_ID && field->history_id != 0)
		return psprintf("%u", field->history_id);
	if (match->basis == ETL_BY_SOURCE_ID && field->source_id != 0)
		return psprintf("%u.%u", field->source_container, field->source_id);
	return NULL;
}

/* Only an id that is unique in the whole shape can follow a field to another parent. */
static const char *
global_id_key(const EtlMatch *match, const EtlField *field)
{
	return field->source_container == 0 && field->name != NULL ? id_key(match, field) : NULL;
}

static EtlMatch *
create_match(const EtlShape *before, const EtlShape *after, EtlIdentityBasis basis)
{
	EtlMatch *match = palloc(sizeof(EtlMatch));

	*match = (EtlMatch){.before = before,
						.after = after,
						.basis = basis,
						.successors = palloc0(sizeof(EtlField *) * list_length(before->fields)),
						.predecessors = palloc0(sizeof(EtlField *) * list_length(after->fields))};
	return match;
}

static void
pair(EtlMatch *match, const EtlField *a, const EtlField *b)
{
	match->successors[a->index] = b;
	match->predecessors[b->index] = a;
}

/* Maps each key to the unpaired old fields that have it, the first of them last. */
static EtlMap *
index_unpaired(const EtlMatch *match, const List *fields, KeyOf key_of)
{
	EtlMap *map = NULL;

	for (int i = list_length(fields) - 1; i >= 0; i--)
	{
		EtlField *field = list_nth(fields, i);
		const char *key = etl_successor(match, field) == NULL ? key_of(match, field) : NULL;
		void **slot;

		if (key == NULL)
			continue;
		if (map == NULL)
			map = etl_map_create(8);
		slot = etl_map_slot(map, key);
		*slot = lappend(*slot, field);
	}
	return map;
}

static const EtlField *
take(const EtlMatch *match, EtlMap *map, const char *key)
{
	void **slot;

	if (map == NULL || key == NULL || etl_map_get(map, key) == NULL)
		return NULL;
	slot = etl_map_slot(map, key);
	while (*slot != NIL)
	{
		const EtlField *field = llast(*slot);

		*slot = list_delete_last(*slot);
		if (etl_successor(match, field) == NULL)
			return field;
	}
	return NULL;
}

static void
pair_by_key(EtlMatch *match, const EtlField *a, const EtlField *b, KeyOf key_of)
{
	EtlMap *map = index_unpaired(match, a->children, key_of);
	ListCell *cell;

	if (map == NULL)
		return;
	foreach(cell, b->children)
	{
		const EtlField *field = lfirst(cell);
		const EtlField *old;

		if (etl_predecessor(match, field) == NULL &&
			(old = take(match, map, key_of(match, field))) != NULL)
			pair(match, old, field);
	}
}

static void
pair_by_alias(EtlMatch *match, const EtlField *a, const EtlField *b)
{
	EtlMap *map = index_unpaired(match, a->children, name_key);
	ListCell *cell;
	ListCell *alias;

	if (map == NULL)
		return;
	foreach(cell, b->children)
	{
		const EtlField *field = lfirst(cell);

		foreach(alias, field->aliases)
		{
			const EtlField *old;

			if (etl_predecessor(match, field) == NULL &&
				(old = take(match, map, lfirst(alias))) != NULL)
				pair(match, old, field);
		}
	}
}

static bool
same_child(const EtlField *a, int i, const EtlField *b, int j, bool by_id)
{
	const EtlField *old;
	const EtlField *field;

	if (i >= list_length(a->children) || j >= list_length(b->children))
		return false;
	old = list_nth(a->children, i);
	field = list_nth(b->children, j);
	return by_id && old->name != NULL ? old->source_id == field->source_id
									  : etl_same_text(old->name, field->name);
}

/*
 * Most children keep their order around one that came, went or was renamed, and
 * need no hash table.  Elements, keys and values have nothing but their place.
 */
static void
pair_in_step(EtlMatch *match, const EtlField *a, const EtlField *b, bool by_id)
{
	for (int i = 0, j = 0;; i++, j++)
	{
		if (!same_child(a, i, b, j, by_id))
		{
			if (same_child(a, i + 1, b, j, by_id))
				i++;
			else if (same_child(a, i, b, j + 1, by_id))
				j++;
			else if (!same_child(a, ++i, b, ++j, by_id))
				return;
		}
		if (etl_successor(match, list_nth(a->children, i)) != NULL ||
			etl_predecessor(match, list_nth(b->children, j)) != NULL)
			return;
		pair(match, list_nth(a->children, i), list_nth(b->children, j));
	}
}

typedef void (*PairChildren)(EtlMatch *match, const EtlField *a, const EtlField *b);

static void
pair_subtrees(EtlMatch *match, const EtlField *a, const EtlField *b, PairChildren pair_children)
{
	ListCell *cell;

	if (a->children == NIL || !etl_types_nest_alike(&a->type, &b->type))
		return;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	pair_children(match, a, b);
	foreach(cell, a->children)
	{
		const EtlField *successor = etl_successor(match, lfirst(cell));

		if (successor != NULL && successor->parent == b)
			pair_subtrees(match, lfirst(cell), successor, pair_children);
	}
}

static void
pair_as_consumers_see(EtlMatch *match, const EtlField *a, const EtlField *b)
{
	pair_in_step(match, a, b, false);
	pair_by_key(match, a, b, name_key);
	pair_by_key(match, a, b, id_key);
	pair_by_alias(match, a, b);
}

static void
pair_moved_fields(EtlMatch *match)
{
	EtlMap *map = index_unpaired(match, match->before->fields, global_id_key);
	ListCell *cell;

	if (map == NULL)
		return;
	foreach(cell, match->after->fields)
	{
		const EtlField *field = lfirst(cell);
		const EtlField *old;

		if (etl_predecessor(match, field) == NULL &&
			(old = take(match, map, global_id_key(match, field))) != NULL)
		{
			pair(match, old, field);
			pair_subtrees(match, old, field, pair_as_consumers_see);
		}
	}
}

/*
 * Pairs the fields of two shapes: by name first, then by id or alias among siblings, then by id
 * anywhere.
 */
EtlMatch *
etl_match_shapes(const EtlShape *before, const EtlShape *after)
{
	EtlIdentityBasis basis = ETL_BY_NAME_ONLY;
	EtlMatch *match;

	if (before->history_scope != 0 && before->history_scope == after->history_scope)
		basis = ETL_BY_HISTORY_ID;
	else if (before->source_scope != 0 && before->source_scope == after->source_scope)
		basis = ETL_BY_SOURCE_ID;
	match = create_match(before, after, basis);
	pair_subtrees(match, &before->root, &after->root, pair_as_consumers_see);
	if (basis != ETL_BY_NAME_ONLY)
		pair_moved_fields(match);
	return match;
}

/* Returns whether the ids of an old and a new field can tell if they are the same field. */
bool
etl_ids_comparable(const EtlMatch *match, const EtlField *a, const EtlField *b)
{
	if (match->basis == ETL_BY_HISTORY_ID)
		return a->history_id != 0 && b->history_id != 0;
	return match->basis == ETL_BY_SOURCE_ID && a->source_id != 0 && b->source_id != 0 &&
		   a->source_container == b->source_container;
}

/* Returns whether a matched field is known to hold other values than it did. */
bool
etl_field_replaced(const EtlMatch *match, const EtlField *a, const EtlField *b)
{
	if (a->name == NULL || !etl_ids_comparable(match, a, b))
		return false;
	if (match->basis == ETL_BY_HISTORY_ID)
		return a->history_id != b->history_id || a->rewrites != b->rewrites;
	return a->source_id != b->source_id;
}

static uint32
container_of_members(const EtlField *parent)
{
	ListCell *cell;

	foreach(cell, parent->children)
	{
		if (((EtlField *) lfirst(cell))->source_container != 0)
			return ((EtlField *) lfirst(cell))->source_container;
	}
	return 0;
}

/* Where a field changed to another composite type, its members have only their names. */
static void
pair_as_source_knows(EtlMatch *match, const EtlField *a, const EtlField *b)
{
	bool by_id = container_of_members(a) == container_of_members(b);

	pair_in_step(match, a, b, by_id);
	pair_by_key(match, a, b, by_id ? id_key : name_key);
}

/*
 * Gives a freshly inspected shape its history ids.  If it has the source scope of "previous", which
 * may be NULL, it continues that one's history, and true is returned.
 */
bool
etl_continue_history(const EtlShape *previous, EtlShape *shape)
{
	EtlMatch *match = NULL;
	ListCell *cell;

	shape->history_scope = shape->source_scope;
	if (previous != NULL && previous->history_scope != 0 &&
		previous->source_scope == shape->source_scope)
	{
		shape->history_scope = previous->history_scope;
		shape->last_history_id = previous->last_history_id;
		match = create_match(previous, shape, ETL_BY_SOURCE_ID);
		pair_subtrees(match, &previous->root, &shape->root, pair_as_source_knows);
	}
	foreach(cell, shape->fields)
	{
		EtlField *field = lfirst(cell);
		const EtlField *old = match != NULL ? etl_predecessor(match, field) : NULL;

		field->history_id = old != NULL ? old->history_id : ++shape->last_history_id;
		field->rewrites += old != NULL ? old->rewrites : 0;
	}
	return match != NULL;
}
