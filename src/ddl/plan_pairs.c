/* Which item of the old side is which of the new, and what the new ones leave unstated. */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "ddl/postgresql.h"
#include "diff/properties.h"
#include "miscadmin.h"

typedef enum Round
{
	BY_ID,
	BY_NAME_AND_TEXT,
	BY_TEXT,
	BY_NAME
} Round;

/* Returns a key for one round of pairing, or NULL if the item has none. */
typedef const char *(*KeyOf)(const EtlItem *item, Round round);

static void
pair(EtlItem *old, EtlItem *wanted)
{
	old->other = wanted;
	wanted->other = old;
}

static List *
unpaired(const List *items)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, items)
	{
		if (((EtlItem *) lfirst(cell))->other == NULL)
			result = lappend(result, lfirst(cell));
	}
	return result;
}

static void
pair_by_keys(List *before, List *after, KeyOf key_of)
{
	for (int round = BY_ID; round <= BY_NAME; round++)
	{
		EtlMap *waiting;
		ListCell *cell;

		if ((before = unpaired(before)) == NIL || (after = unpaired(after)) == NIL)
			return;
		waiting = etl_map_create(list_length(before));
		foreach(cell, before)
		{
			const char *key = key_of(lfirst(cell), (Round) round);

			if (key != NULL)
				*etl_map_slot(waiting, key) = lfirst(cell);
		}
		foreach(cell, after)
		{
			const char *key = key_of(lfirst(cell), (Round) round);
			EtlItem *old = key != NULL ? etl_map_get(waiting, key) : NULL;

			if (old != NULL && old->other == NULL)
				pair(old, lfirst(cell));
		}
	}
}

/* Returns the item of the new side that stands for one of either side, or that one itself. */
static const EtlItem *
on_new_side(const EtlItem *item)
{
	return item != NULL && !item->side->is_new && item->other != NULL ? item->other : item;
}

/* Returns a constraint's text with the columns that it has on the new side. */
static const char *
constraint_text(const EtlItem *item)
{
	const char *text = item->constraint->body.printed;
	ListCell *cell;

	foreach(cell, item->constraint->body.fields)
		text =
			psprintf("%s %p", text,
					 on_new_side(etl_item_column(item->parent, ((EtlField *) lfirst(cell))->name)));
	return text;
}

/* Returns what defines a trigger, rule or policy, so that one under another name is known. */
static const char *
property_text(const EtlProperty *property)
{
	List *values = NIL;

	for (int i = 0; i < etl_attribute_count(property->kind); i++)
		values = etl_append_text(values, property->values[i] != NULL ? property->values[i] : "");
	return etl_join(values, "\n");
}

/* The id of a constraint has its flags in the lowest bits, and that of an index has none. */
static const char *
id_key(const EtlItem *item)
{
	const EtlMatch *match = item->source->change->match;
	uint64 id = item->property != NULL ? item->property->id : 0;

	if (item->constraint != NULL)
		id = item->constraint->body.definition_id;
	if (id == 0 || match->before->source_scope == 0 ||
		match->before->source_scope != match->after->source_scope ||
		!etl_property_ids_comparable(match))
		return NULL;
	return psprintf("%p " UINT64_FORMAT, item->item_class, id);
}

static const char *
part_key(const EtlItem *item, Round round)
{
	const void *sort = etl_item_is(item, ETL_ITEM_INDEX) ? &etl_index_class : item->item_class;
	const char *name = item->name != NULL ? item->name : "";

	if (etl_item_is(item, ETL_ITEM_COLUMN))
		return NULL;
	if (etl_item_is(item, ETL_ITEM_PARENT) || etl_item_is(item, ETL_ITEM_PUBLISHED))
	{
		if (round == BY_ID && item->target != NULL)
			return psprintf("%p %p", sort, on_new_side(item->target));
		return round == BY_NAME && item->target_sql != NULL &&
					   (item->target == NULL || item->target->other == NULL)
				   ? psprintf("%p %s", sort, item->target_sql)
				   : NULL;
	}
	if (item->name == NULL || etl_item_is(item, ETL_ITEM_IDENTITY))
		return round == BY_ID ? psprintf("%p", sort) : NULL;
	if (round == BY_ID)
		return id_key(item);
	if (round == BY_NAME)
		return psprintf("%p %s", sort, name);
	if (item->item_class == &etl_trigger_copy_class)
		return NULL;
	return psprintf("%p %s %s", sort, round == BY_TEXT ? "" : etl_path_of_name(name),
					item->constraint != NULL ? constraint_text(item)
											 : property_text(item->property));
}

/* Returns whether two columns that have one name, but are known not to be one, stay apart. */
static bool
are_strangers(const EtlMatch *match, const EtlItem *old, const EtlItem *wanted)
{
	const EtlField *a = old->field;
	const EtlField *b = wanted->field;

	return etl_item_is_table(old->parent) && etl_ids_comparable(match, a, b) &&
		   (match->basis == ETL_BY_HISTORY_ID ? a->history_id != b->history_id
											  : a->source_id != b->source_id) &&
		   etl_column_type_differs(old, wanted) && !etl_type_keeps_values(a, b) &&
		   !etl_types_are_akin(&a->type, &b->type);
}

static void
pair_columns(EtlItem *old, EtlItem *wanted)
{
	const EtlMatch *match = wanted->source->change->match;
	ListCell *cell;

	foreach(cell, old->parts)
	{
		EtlItem *column = lfirst(cell);
		const EtlField *field =
			etl_item_is(column, ETL_ITEM_COLUMN) ? etl_successor(match, column->field) : NULL;

		if (field != NULL && !are_strangers(match, column, etl_item_column(wanted, field->name)))
			pair(column, etl_item_column(wanted, field->name));
	}
}

/* Returns a partition's column for one of its ancestor's, and adds a blank one if it has none. */
static EtlItem *
column_from(EtlItem *partition, EtlItem *origin)
{
	EtlItem *column = etl_item_column(partition, origin->field->name);
	EtlField *field;

	if (column != NULL)
		return column;
	field = palloc0(sizeof(EtlField));
	field->name = origin->field->name;
	field->depth = 1;
	column = etl_add_column_item(partition, field);
	column->origin = origin;
	column->link = etl_item_part(partition, ETL_ITEM_PARENT);
	return column;
}

/* A partition lists only the columns that it says something about, so the others are added. */
static void
pair_partition_columns(EtlItem *old, EtlItem *wanted)
{
	ListCell *cell;

	foreach(cell, list_concat_copy(old->parts, wanted->parts))
	{
		EtlItem *column = lfirst(cell);
		EtlItem *origin = etl_item_is(column, ETL_ITEM_COLUMN) ? column->origin : NULL;
		const EtlItem *inherited;

		if (origin == NULL || origin->other == NULL || column->other != NULL)
			continue;
		if (column->parent == wanted)
		{
			pair(column_from(old, origin->other), column);
			continue;
		}
		pair(column, column_from(wanted, origin->other));
		inherited = etl_item_part(origin->other, ETL_ITEM_DEFAULT);
		if (inherited != NULL && etl_item_part(column, ETL_ITEM_DEFAULT) != NULL &&
			etl_item_part(column->other, ETL_ITEM_DEFAULT) == NULL)
			etl_add_default_item(column->other, inherited->field);
	}
}

static void
pair_parts(EtlItem *old, EtlItem *wanted)
{
	ListCell *cell;

	if (old->parts == NIL || wanted->parts == NIL)
		return;
	pair_by_keys(old->parts, wanted->parts, part_key);
	foreach(cell, wanted->parts)
	{
		EtlItem *part = lfirst(cell);

		if (part->other == NULL)
			continue;
		pair_parts(part->other, part);

		/* The copy of a parent's index keeps whatever name it has. */
		if (part->is_copy)
		{
			part->name = part->other->name;
			part->properties = part->other->properties;
		}
	}
}

/* A sequence is known by its OID, whether or not a column owns it, or else by its column. */
static const char *
sequence_key(const EtlItem *item, Round round)
{
	const EtlItem *ownership = etl_item_part(item, ETL_ITEM_OWNERSHIP);
	const EtlShape *shape = item->source->table.shape;
	const EtlProperty *owner = etl_shape_property(shape, &etl_owner_property);
	uint32 oid = ownership != NULL ? item->property->id : (uint32) shape->source_scope;

	if (round == BY_ID)
		return oid != 0 && owner != NULL && owner->id != 0 ? psprintf("%u %u", owner->id, oid)
														   : NULL;
	if (round == BY_NAME_AND_TEXT)
		return etl_item_qualified(item);
	return round == BY_NAME && ownership != NULL ? psprintf("%p", on_new_side(ownership->target))
												 : NULL;
}

static const char *
schema_key(const EtlItem *item, Round round)
{
	return round == BY_NAME ? item->name : NULL;
}

static List *
items_of_kind(const EtlSide *side, EtlItemKind kind)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, side->items)
	{
		if (etl_item_is(lfirst(cell), kind))
			items = lappend(items, lfirst(cell));
	}
	return items;
}

static void
pair_sequences(EtlPlanner *planner)
{
	List *before = items_of_kind(&planner->old, ETL_ITEM_SEQUENCE);
	ListCell *cell;

	pair_by_keys(before, items_of_kind(&planner->wanted, ETL_ITEM_SEQUENCE), sequence_key);
	foreach(cell, before)
	{
		EtlItem *old = lfirst(cell);
		EtlItem *a = etl_item_part(old, ETL_ITEM_OWNERSHIP);
		EtlItem *b = etl_item_part(old->other, ETL_ITEM_OWNERSHIP);

		if (a != NULL && b != NULL)
			pair(a, b);
		else if (a != NULL && old->other == NULL)
		{
			old->parent = a->target;
			old->parent->parts = lappend(old->parent->parts, old);
		}
	}
}

/* A schema that the new side knows only by its name stays as it is. */
static void
keep_schema(EtlItem *old, EtlItem *wanted)
{
	EtlItem *defaults = etl_item_part(old, ETL_ITEM_DEFAULT_PRIVILEGES);

	wanted->comment = old->comment;
	wanted->properties = old->properties;
	if (defaults != NULL)
		defaults->states_grants = false;
}

/* Pairs the items of the two sides.  Their needs must be known. */
void
etl_pair_items(EtlPlanner *planner)
{
	ListCell *cell;

	foreach(cell, planner->wanted.sources)
	{
		const EtlSource *source = lfirst(cell);

		if (source->other != NULL)
			pair(source->other->item, source->item);
	}
	pair_by_keys(items_of_kind(&planner->old, ETL_ITEM_SCHEMA),
				 items_of_kind(&planner->wanted, ETL_ITEM_SCHEMA), schema_key);
	foreach(cell, planner->wanted.sources)
	{
		EtlItem *wanted = ((EtlSource *) lfirst(cell))->item;

		CHECK_FOR_INTERRUPTS();
		if (wanted->other == NULL || wanted->source->other == NULL)
			continue;
		if (etl_source_is_partial(wanted->source))
			pair_partition_columns(wanted->other, wanted);
		else
			pair_columns(wanted->other, wanted);
		pair_parts(wanted->other, wanted);
	}
	pair_sequences(planner);
	etl_find_role_names(planner);
	foreach(cell, planner->wanted.items)
	{
		EtlItem *wanted = lfirst(cell);

		if (wanted->source == NULL && wanted->other != NULL)
			keep_schema(wanted->other, wanted);
		etl_settle_roles(planner, wanted);
	}
	foreach(cell, items_of_kind(&planner->old, ETL_ITEM_DEFAULT_PRIVILEGES))
	{
		EtlItem *old = lfirst(cell);

		if (old->parent == NULL)
			planner->role_defaults = list_concat(planner->role_defaults, old->grants);
		old->states_grants &= !planner->request->without_privileges || old->other != NULL;
	}
}
