/*
 * Helpers for documents that describe several tables: choosing the tables that a reading asks
 * for, adding columns by name, and sorting by position.
 */
#include "postgres.h"

#include "formats/tables.h"
#include "parser/scansup.h"
#include "utils/builtins.h"

#define WAYS_TO_NAME 6

/* An item to sort by position.  "arrival" is its place in the list, which breaks ties. */
typedef struct Ranked
{
	uint32 position;
	int arrival;
	void *item;
} Ranked;

/* The cached result of resolving the text of a scalar type. */
typedef struct Resolved
{
	const char *text;
	EtlDialect dialect;
	EtlTypeReading reading;
	EtlType type;
} Resolved;

/*
 * Returns one of the WAYS_TO_NAME names of a table, where way 0 is the most exact, or NULL if
 * the table has no such name.
 */
static const char *
table_name_variant(const EtlTableNames *names, int way)
{
	bool is_placed = names->namespace != NULL && names->relation != NULL;

	Assert(way >= 0 && way < WAYS_TO_NAME);
	switch (way)
	{
		case 0:
			return names->id;
		case 1:
			return names->name;
		case 2:
			return names->versioned_name;
		case 3:
			return is_placed ? psprintf("%s.%s", names->namespace, names->relation) : NULL;
		case 4:
			return is_placed ? etl_subject_name(names->namespace, names->relation) : NULL;
		default:
			return names->relation;
	}
}

/*
 * Returns the tables that "object" names, in the most exact way in which it names any.  Letter
 * case is ignored only if no name matches exactly.
 */
static List *
matching_tables(const char *object, List *tables)
{
	List *matches = NIL;
	ListCell *cell;

	for (int round = 0; round < 2 * WAYS_TO_NAME && matches == NIL; round++)
	{
		foreach(cell, tables)
		{
			const char *name = table_name_variant(lfirst(cell), round % WAYS_TO_NAME);

			if (name != NULL &&
				(round < WAYS_TO_NAME ? strcmp(name, object) : pg_strcasecmp(name, object)) == 0)
				matches = lappend(matches, lfirst(cell));
		}
	}
	return matches;
}

/* Returns true if "object" names this table in any way, though it may name another more exactly. */
bool
etl_table_has_name(EtlTableNames *names, const char *object)
{
	return matching_tables(object, list_make1(names)) != NIL;
}

/*
 * Returns the tables that the reading asks for, from a list of structs that start with
 * EtlTableNames: the one that its object names or, without an object, the only one, or all if
 * "every_table" is set.  Otherwise raises an error that lists the choices.
 */
List *
etl_choose_tables(const EtlReading *reading, List *tables)
{
	List *chosen = reading->object != NULL ? matching_tables(reading->object, tables) : tables;
	EtlReading rejected = *reading;
	List *ids = NIL;
	ListCell *cell;

	if (list_length(chosen) == 1 ||
		(chosen != NIL && reading->every_table && reading->object == NULL))
		return chosen;

	/* If the object fits several tables, report those as if no object had been given. */
	if (chosen != NIL)
		rejected.object = NULL;
	foreach(cell, chosen != NIL ? chosen : tables)
	{
		const char *id = ((EtlTableNames *) lfirst(cell))->id;

		ids = etl_append_text(ids, id != NULL ? id : "");
	}
	etl_reading_reject_object(&rejected, ids);
}

/*
 * Appends an empty schema with a table's names to the reading, and returns it.  "unstated" has
 * the ETL_FACET() bits of what the source cannot state.
 */
EtlParsedSchema *
etl_reading_add_table(EtlReading *reading, const EtlTableNames *names, uint32 unstated)
{
	EtlParsedSchema *schema = etl_reading_add_schema(reading, names->id, unstated);

	schema->namespace = names->namespace;
	schema->relation = names->relation;
	return schema;
}

/* Returns an index by name over a shape's fields.  "expected" is a guess at their number. */
EtlMembers
etl_members_of(EtlShape *shape, int expected)
{
	return (EtlMembers){.shape = shape,
						.by_name = etl_map_create(Min(expected, ETL_MAX_FIELDS)),
						.types = etl_map_create(16)};
}

/* Returns a new string "index:name", the key of a parent's child in the index. */
static char *
member_key(const EtlField *parent, const char *name)
{
	size_t length = strlen(name);
	char number[MAXINT8LEN + 1];
	int digits = pg_ltoa(parent->index, number);
	char *key = palloc(digits + 1 + length + 1);

	memcpy(key, number, digits);
	key[digits] = ':';
	memcpy(key + digits + 1, name, length + 1);
	return key;
}

/* Adds to the index the fields that the shape has gained other than through etl_members_add(). */
static void
index_members(EtlMembers *members)
{
	Assert(members->indexed <= list_length(members->shape->fields));
	while (members->indexed < list_length(members->shape->fields))
	{
		EtlField *field = list_nth(members->shape->fields, members->indexed++);

		if (field->name != NULL)
			*etl_map_slot(members->by_name, member_key(field->parent, field->name)) = field;
	}
}

/* Returns the child of "parent" that has this name, or NULL. */
EtlField *
etl_members_find(EtlMembers *members, const EtlField *parent, const char *name)
{
	char *key = member_key(parent, name);
	EtlField *field;

	index_members(members);
	field = etl_map_get(members->by_name, key);
	pfree(key);
	return field;
}

/*
 * Adds and returns a field whose nullability is unstated.  The name is copied, and may be NULL.
 * A name that a sibling has is an error at "place".
 */
EtlField *
etl_members_add(EtlMembers *members, EtlField *parent, const char *name, const EtlJson *place)
{
	EtlField *field;

	index_members(members);
	field = etl_shape_add_field(members->shape, parent, NULL);
	field->nullability = ETL_NULLABILITY_UNSTATED;
	members->indexed++;
	if (name != NULL)
	{
		char *key = member_key(parent, name);
		void **slot = etl_map_slot(members->by_name, key);

		if (*slot != NULL)
			etl_json_error(place, "column \"%s\" stands twice", name);
		*slot = field;
		field->name = strchr(key, ':') + 1;
	}
	return field;
}

/*
 * Does what etl_sql_type_resolve() does, and returns the same, but parses a scalar type that
 * many columns share only once.  The text must outlive the shape.
 */
bool
etl_members_resolve_type(EtlMembers *members, EtlField *field, const char *text, EtlDialect dialect,
						 EtlTypeReading reading)
{
	const Resolved *earlier = etl_map_get(members->types, text);
	EtlNullability nullability = field->nullability;
	bool known;

	if (earlier != NULL && earlier->dialect == dialect && earlier->reading == reading)
	{
		field->type = earlier->type;
		field->physical_type = earlier->text;
		return true;
	}
	known = etl_sql_type_resolve(members->shape, field, text, dialect, reading);

	/* Only a type that changed nothing else about the field can be copied. */
	if (known && field->children == NIL && nullability != ETL_NOT_NULL &&
		field->nullability == nullability)
	{
		Resolved *resolved = palloc(sizeof(Resolved));

		*resolved = (Resolved){text, dialect, reading, field->type};
		*etl_map_slot(members->types, text) = resolved;
	}
	return known;
}

/*
 * Appends an item and its position to a list for etl_in_rank_order(), and returns the list.  A
 * negative position means that it has none.
 */
List *
etl_append_ranked(List *ranked, int32 position, void *item)
{
	Ranked *entry = palloc(sizeof(Ranked));

	*entry = (Ranked){position < 0 ? PG_UINT32_MAX : position, list_length(ranked), item};
	return lappend(ranked, entry);
}

/* Orders list cells that hold a Ranked by position, and then by order of arrival. */
static int
compare_ranks(const ListCell *left, const ListCell *right)
{
	const Ranked *a = lfirst(left);
	const Ranked *b = lfirst(right);

	if (a->position != b->position)
		return a->position < b->position ? -1 : 1;
	return a->arrival - b->arrival;
}

/*
 * Returns a new list of the items that etl_append_ranked() was given: by position, then those
 * without one, with ties in the order of appending.  It sorts "ranked" in place.
 */
List *
etl_in_rank_order(List *ranked)
{
	List *items = NIL;
	ListCell *cell;

	list_sort(ranked, compare_ranks);
	foreach(cell, ranked)
		items = lappend(items, ((Ranked *) lfirst(cell))->item);
	return items;
}

/*
 * Adds a primary key over the fields, makes them not null, and marks the key facet as stated.
 * Does nothing if there are no fields.  The name may be NULL.
 */
void
etl_state_primary_key(EtlShape *shape, const char *name, List *fields)
{
	ListCell *cell;

	if (fields == NIL)
		return;
	foreach(cell, fields)
		((EtlField *) lfirst(cell))->nullability = ETL_NOT_NULL;
	etl_shape_add_key(shape, ETL_PRIMARY_KEY, name, fields);
	shape->unstated &= ~ETL_FACET(ETL_FACET_KEY);
}

/* Returns a copy of the text without the white space around it, or NULL if it is NULL or blank. */
const char *
etl_comment_of(const char *description)
{
	size_t length;

	if (description == NULL)
		return NULL;
	while (scanner_isspace(*description))
		description++;
	length = strlen(description);
	while (length > 0 && scanner_isspace(description[length - 1]))
		length--;
	return length > 0 ? pnstrdup(description, length) : NULL;
}
