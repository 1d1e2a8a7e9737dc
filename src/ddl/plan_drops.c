/* The first and the last stage: dropping things, each after all that depends on it. */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "miscadmin.h"

enum
{
	WAITING,
	BEING_ORDERED,
	ORDERED
};

typedef struct Stage
{
	bool is_late;
	bool may_cascade;
	List *order;
} Stage;

static bool
is_in(const Stage *stage, const EtlItem *old)
{
	return old != NULL && etl_survivor(old) == NULL && old->drops_late == stage->is_late;
}

/* Returns the outermost item that takes this one with it in the same stage. */
static EtlItem *
whole_of(const Stage *stage, EtlItem *old)
{
	while (is_in(stage, old->parent))
		old = old->parent;
	return old;
}

static bool add_drop(Stage *stage, EtlItem *old);

/* Returns whether a dependency may be ignored in a circle.  A column must follow its parent's. */
static bool
gives_way(const EtlNeed *dependent)
{
	return (dependent->flags & (ETL_NEED_IS_GUESS | ETL_NEED_OF_ORDER)) != 0 &&
		   !etl_item_is(dependent->item, ETL_ITEM_COLUMN);
}

/* Orders what depends on an item or on its parts, from outside it or from within. */
static bool
add_dependents(Stage *stage, EtlItem *old, EtlItem *whole)
{
	ListCell *cell;

	foreach(cell, old->dependents)
	{
		const EtlNeed *need = lfirst(cell);

		if (!is_in(stage, need->item) || etl_item_is_within(need->item, whole) ||
			add_drop(stage, whole_of(stage, need->item)) || add_drop(stage, need->item) ||
			gives_way(need))
			continue;
		if (!stage->may_cascade)
			return false;
		whole->cascades = true;
	}
	foreach(cell, old->parts)
	{
		if (is_in(stage, lfirst(cell)) && !add_dependents(stage, lfirst(cell), whole))
			return false;
	}
	return true;
}

/* Marks the parts that go with an item, which loses what they do. */
static void
take_parts(const Stage *stage, EtlItem *old)
{
	ListCell *cell;

	old->state = ORDERED;
	foreach(cell, old->parts)
	{
		if (is_in(stage, lfirst(cell)))
			take_parts(stage, lfirst(cell));
	}
}

/*
 * Orders an item after its dependents, and returns false if one of them is waiting for it.  A
 * dependent goes with its whole if that can, and else by itself, as a foreign key in a circle does.
 */
static bool
add_drop(Stage *stage, EtlItem *old)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (old->state != WAITING)
		return old->state == ORDERED;
	old->state = BEING_ORDERED;
	if (!add_dependents(stage, old, old))
	{
		old->state = WAITING;
		return false;
	}
	take_parts(stage, old);
	stage->order = lappend(stage->order, old);
	return true;
}

/* Returns whether an item cannot be dropped, or must not be, unless data is destroyed first. */
static bool
follows_loss(const Stage *stage, const EtlItem *old)
{
	ListCell *cell;

	foreach(cell, old->dependents)
	{
		const EtlNeed *need = lfirst(cell);

		if ((need->flags & ETL_NEED_OF_ORDER) == 0 &&
			(need->item->loses_data || whole_of(stage, need->item)->loses_data))
			return true;
	}
	foreach(cell, old->parts)
	{
		if (is_in(stage, lfirst(cell)) && follows_loss(stage, lfirst(cell)))
			return true;
	}
	return false;
}

/* Writes DROP and an item's identity. */
void
etl_write_usual_drop(EtlPlanner *planner, const EtlItem *old)
{
	if (old->cascades)
		etl_ddl_note(&planner->writer, "It is in a circle with others that are dropped too.");
	etl_write(planner, old, "DROP {@noun} {@if_exists}{@identity}{@value}",
			  old->cascades ? " CASCADE" : "");
	planner->has_cascaded |= old->cascades;
}

static void
write_drop(EtlPlanner *planner, EtlItem *old)
{
	const EtlItemClass *item_class = old->item_class;

	if (item_class->write_drop != NULL)
		item_class->write_drop(planner, old);
	else if (item_class->drop == NULL)
		etl_write_usual_drop(planner, old);
	else if (*item_class->drop != '\0')
		etl_write(planner, old, item_class->drop, NULL);
}

/* Writes the drops of the first stage, or with "late" those of the last. */
void
etl_write_drops(EtlPlanner *planner, bool late)
{
	List *by_kind[ETL_ITEM_KINDS] = {0};
	Stage stage = {late};
	ListCell *cell;

	foreach(cell, planner->old.items)
	{
		EtlItem *old = lfirst(cell);

		old->state = WAITING;
		if (is_in(&stage, old) && !is_in(&stage, old->parent))
			by_kind[old->item_class->kind] = lappend(by_kind[old->item_class->kind], old);
	}
	for (int kind = ETL_ITEM_KINDS - 1; kind >= 0; kind--)
	{
		foreach(cell, by_kind[kind])
		{
			stage.may_cascade = false;
			if (add_drop(&stage, lfirst(cell)))
				continue;
			stage.may_cascade = true;
			add_drop(&stage, lfirst(cell));
		}
	}
	planner->has_cascaded = false;
	foreach(cell, stage.order)
	{
		EtlItem *old = lfirst(cell);

		old->loses_data |= late && (whole_of(&stage, old)->loses_data || follows_loss(&stage, old));
		etl_begin_item(planner, old);
		planner->operation.destroys_data = old->loses_data;
		write_drop(planner, old);

		/* A sequence moves with its table only while it is owned. */
		if (etl_item_is(old, ETL_ITEM_OWNERSHIP))
			old->target = NULL;
	}
}
