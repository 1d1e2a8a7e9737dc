/* The second stage: renames, in an order in which each finds its new name free. */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "miscadmin.h"
#include "utils/builtins.h"

enum
{
	WAITING,
	BEING_RENAMED,
	RENAMED
};

typedef struct Renamer
{
	EtlPlanner *planner;
	EtlMap *holders; /* old items that are still there, by etl_item_key() */
} Renamer;

static void
set_holder(Renamer *renamer, EtlItem *old, EtlItem *holder)
{
	const char *key = etl_item_key(old);

	if (key != NULL && (holder != NULL || etl_map_get(renamer->holders, key) == old))
		*etl_map_slot(renamer->holders, key) = holder;
}

/* Returns whether an item takes a new name by itself, when its parent's column or check does. */
static bool
follows_rename(const EtlItem *old)
{
	if (etl_item_is(old, ETL_ITEM_COLUMN))
		return etl_column_follows(old);
	return old->item_class == &etl_trigger_copy_class ||
		   etl_item_value(old, &etl_constraint_property, "inherited") != NULL;
}

/* The steps of a subject are listed under the name that it is to have. */
static void
begin_rename(Renamer *renamer, const EtlItem *old)
{
	etl_begin_item(renamer->planner, old->other != NULL ? old->other : old);
}

static void
set_name(Renamer *renamer, EtlItem *old, const char *name)
{
	const char *sql_template = old->item_class->rename;

	if (strcmp(old->noun, "OPERATOR") == 0 || strcmp(old->noun, "CAST") == 0 ||
		strcmp(old->noun, "TRANSFORM") == 0 || strcmp(old->noun, "ACCESS METHOD") == 0 ||
		etl_item_is(old, ETL_ITEM_EXTENSION))
		etl_cannot_plan(old, "It cannot be renamed, nor dropped before its successor is made.");
	begin_rename(renamer, old);
	if (!follows_rename(old))
		etl_write(renamer->planner, old,
				  sql_template ? sql_template : "ALTER {@object} RENAME TO {@value}",
				  quote_identifier(name));
	set_holder(renamer, old, NULL);
	old->name = name;
	set_holder(renamer, old, old);
}

/* The server moves the sequences that a table's columns own along with it. */
static void
set_schema(Renamer *renamer, EtlItem *old, EtlItem *schema)
{
	ListCell *x;
	ListCell *y;

	set_holder(renamer, old, NULL);
	old->schema = schema;
	set_holder(renamer, old, old);
	foreach(x, old->parts)
	{
		foreach(y, ((EtlItem *) lfirst(x))->dependents)
		{
			const EtlItem *user = ((EtlNeed *) lfirst(y))->item;

			if (etl_item_is(user, ETL_ITEM_OWNERSHIP) && user->target != NULL)
				set_schema(renamer, user->parent, schema);
		}
	}
}

static void rename_item(Renamer *renamer, EtlItem *old);

static EtlItem *
holder_of(Renamer *renamer, const EtlItem *old, EtlItem *schema, const char *name)
{
	EtlItem there = *old;
	const char *key;

	there.schema = schema;
	there.name = name;
	return (key = etl_item_key(&there)) != NULL ? etl_map_get(renamer->holders, key) : NULL;
}

/* Gives an old item the schema and the name of its counterpart. */
static void
take_place(Renamer *renamer, EtlItem *old, const EtlItem *wanted)
{
	EtlItem *holder =
		holder_of(renamer, old, old->schema != NULL ? wanted->schema : NULL, wanted->name);

	if (holder != NULL && holder != old)
	{
		/* The renames form a circle, which a spare name opens. */
		if (holder->state == BEING_RENAMED)
			set_name(renamer, holder, etl_spare_name(renamer->planner, "renaming"));
		else
			rename_item(renamer, holder);
	}
	if (old->schema != NULL && wanted->schema != NULL &&
		strcmp(old->schema->name, wanted->schema->name) != 0)
	{
		if (holder_of(renamer, old, wanted->schema, old->name) != NULL &&
			!etl_same_text(old->name, wanted->name))
			set_name(renamer, old, etl_spare_name(renamer->planner, "renaming"));
		begin_rename(renamer, old);
		etl_write(renamer->planner, old, "ALTER {@object} SET SCHEMA {@value}",
				  quote_identifier(wanted->schema->name));
		set_schema(renamer, old, wanted->schema);
	}
	if (old->name != NULL && wanted->name != NULL && strcmp(old->name, wanted->name) != 0)
		set_name(renamer, old, wanted->name);
}

static void
rename_item(Renamer *renamer, EtlItem *old)
{
	const EtlItem *ownership = etl_item_part(old, ETL_ITEM_OWNERSHIP);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (old->state != WAITING)
		return;
	if (ownership != NULL && ownership->target != NULL)
		rename_item(renamer, ownership->target->parent);
	old->state = BEING_RENAMED;
	if (etl_survivor(old) != NULL && etl_item_is_renamed(old))
		take_place(renamer, old, old->other);
	else if (old->gives_up_name && old->drops_late)
		set_name(renamer, old, etl_spare_name(renamer->planner, "old"));
	old->state = RENAMED;
}

static bool
has_new_name(const EtlItem *old)
{
	return etl_survivor(old) != NULL ? etl_item_is_renamed(old)
									 : old->gives_up_name && old->drops_late;
}

/* Writes the renames of schemas, or else of all that is in them. */
void
etl_write_renames(EtlPlanner *planner, bool of_schemas)
{
	Renamer renamer = {planner, etl_map_create(8)};
	List *renamed = NIL;
	ListCell *cell;

	foreach(cell, planner->old.items)
	{
		EtlItem *old = lfirst(cell);

		old->state = WAITING;
		if (etl_item_is(old, ETL_ITEM_SCHEMA) == of_schemas && has_new_name(old))
			renamed = lappend(renamed, old);
	}

	/* Only what leaves its name can be in the way for good, but a move passes by any other. */
	foreach(cell, renamed != NIL ? planner->old.items : NIL)
	{
		EtlItem *old = lfirst(cell);

		if (has_new_name(old) || (old->parent == NULL && etl_survivor(old) != NULL))
			set_holder(&renamer, old, old);
	}
	foreach(cell, renamed)
		rename_item(&renamer, lfirst(cell));
}
