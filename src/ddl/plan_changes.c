/* The third stage: creating and altering things, each after all that it needs. */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "miscadmin.h"

enum
{
	WAITING,
	BEING_ORDERED,
	STUBBED,
	ORDERED
};

typedef struct Order
{
	List *items; /* one that has a stub is there twice */
	List *stubbed;
	const EtlItem *circle; /* where the last circle closed */
} Order;

static bool add_item(Order *order, EtlItem *wanted);

static void
append(Order *order, EtlItem *wanted, int state)
{
	if (wanted->state != STUBBED)
		wanted->position = list_length(order->items);
	wanted->state = state;
	order->items = lappend(order->items, wanted);
}

/*
 * Orders what an item needs for its body, or else for the rest, but for what is within "whole".
 * Returns false if that cannot be, because of a circle.  What exists already never holds it up.
 */
static bool
add_needs(Order *order, const EtlItem *wanted, const EtlItem *whole, bool of_body)
{
	ListCell *cell;

	foreach(cell, wanted->needs)
	{
		const EtlNeed *need = lfirst(cell);

		if (((need->flags & ETL_NEED_OF_BODY) != 0) == of_body &&
			!etl_item_is_within(need->item, whole) && !add_item(order, need->item) &&
			(need->flags & ETL_NEED_IS_GUESS) == 0 && etl_survivor(need->item) == NULL)
			return false;
	}
	return true;
}

/* Orders what the parts need that come with a new table or column.  A default can come later. */
static bool
add_needs_of_parts(Order *order, const EtlItem *wanted, const EtlItem *whole)
{
	ListCell *cell;

	foreach(cell, wanted->parts)
	{
		const EtlItem *part = lfirst(cell);

		if (etl_item_is(part, ETL_ITEM_DEFAULT))
			add_needs(order, part, whole, false);
		else if ((etl_item_is(part, ETL_ITEM_COLUMN) || etl_item_is(part, ETL_ITEM_GENERATION) ||
				  etl_item_is(part, ETL_ITEM_PARENT)) &&
				 (!add_needs(order, part, whole, false) || !add_needs_of_parts(order, part, whole)))
			return false;
	}
	return true;
}

static void
append_with_columns(Order *order, EtlItem *wanted)
{
	ListCell *cell;

	append(order, wanted, ORDERED);
	foreach(cell, etl_survivor(wanted) == NULL ? wanted->parts : NIL)
	{
		EtlItem *part = lfirst(cell);

		if (etl_item_is(part, ETL_ITEM_COLUMN) && part->state != ORDERED)
			append(order, part, ORDERED);
	}
}

/* A materialized view is filled after those that it reads, also through plain views. */
static void
add_refreshes_below(Order *order, EtlItem *view)
{
	ListCell *cell;

	check_stack_depth();
	if (view->is_searched)
		return;
	view->is_searched = true;
	foreach(cell, view->needs)
	{
		EtlItem *used = ((EtlNeed *) lfirst(cell))->item;
		EtlItem *refresh = etl_item_part(used, ETL_ITEM_REFRESH);

		if (refresh != NULL)
			add_item(order, refresh);
		else if (etl_item_is(used, ETL_ITEM_VIEW) || etl_item_is(used, ETL_ITEM_FUNCTION))
			add_refreshes_below(order, used);
	}
}

/* Orders an item after what it needs, and returns false if one of those is waiting for it. */
static bool
add_item(Order *order, EtlItem *wanted)
{
	bool is_created = etl_survivor(wanted) == NULL;
	bool is_ready;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (wanted->state == WAITING && wanted->parent != NULL && !add_item(order, wanted->parent) &&
		etl_survivor(wanted->parent) == NULL)
		return false;
	if (wanted->state == BEING_ORDERED)
		order->circle = wanted;
	if (wanted->state != WAITING)
		return wanted->state != BEING_ORDERED;
	wanted->state = BEING_ORDERED;
	if (etl_item_is(wanted, ETL_ITEM_REFRESH) && wanted->parent != NULL)
		add_refreshes_below(order, wanted->parent);
	is_ready = add_needs(order, wanted, wanted, false) &&
			   (!is_created || add_needs_of_parts(order, wanted, wanted));
	if (is_ready && add_needs(order, wanted, wanted, true))
		append_with_columns(order, wanted);
	else if (is_ready && is_created && wanted->item_class->write_stub != NULL)
	{
		wanted->has_stub = true;
		append(order, wanted, STUBBED);
		order->stubbed = lappend(order->stubbed, wanted);
	}
	else
		wanted->state = WAITING;
	return wanted->state != WAITING;
}

/* Orders an item while nothing else is being ordered, and completes the stubs that this made. */
static void
add_root(Order *order, EtlItem *wanted)
{
	if (!add_item(order, wanted))
		etl_cannot_plan(wanted, "It needs the %s, which needs itself.",
						etl_item_label(order->circle));
	while (order->stubbed != NIL)
	{
		EtlItem *stubbed = llast(order->stubbed);

		order->stubbed = list_delete_last(order->stubbed);
		if (!add_needs(order, stubbed, stubbed, true))
			etl_cannot_plan(stubbed, "It needs the %s, which needs itself.",
							etl_item_label(order->circle));
		append_with_columns(order, stubbed);
	}
}

static void
write_item(EtlPlanner *planner, EtlItem *wanted)
{
	EtlItem *old = etl_survivor(wanted);
	const EtlItemClass *item_class = wanted->item_class;

	etl_begin_item(planner, wanted);
	if (wanted->has_stub && wanted->state == ORDERED)
	{
		item_class->write_stub(planner, wanted);
		wanted->state = STUBBED;
		return;
	}
	(item_class->write != NULL ? item_class->write : etl_write_definition)(planner, old, wanted);
	etl_write_settings(planner, old, wanted, item_class->settings);
	etl_write_descriptions(planner, old, wanted);
	etl_write_access(planner, old, wanted);
}

/* Writes what had to wait until all policies and row security are in place. */
static void
open_access(EtlPlanner *planner)
{
	etl_drop_policy_guards(planner);
	etl_write_late_grants(planner);
}

/* Creates and alters the schemas, or else all other items. */
void
etl_write_changes(EtlPlanner *planner, bool of_schemas)
{
	List *by_kind[ETL_ITEM_KINDS] = {0};
	Order order = {0};
	ListCell *cell;

	foreach(cell, planner->wanted.items)
	{
		EtlItem *wanted = lfirst(cell);

		if (etl_item_is(wanted, ETL_ITEM_SCHEMA) == of_schemas)
			by_kind[wanted->item_class->kind] = lappend(by_kind[wanted->item_class->kind], wanted);
	}
	for (int kind = 0; kind < ETL_ITEM_KINDS; kind++)
	{
		foreach(cell, by_kind[kind])
			add_root(&order, lfirst(cell));
	}
	foreach(cell, order.items)
	{
		EtlItem *wanted = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (wanted->item_class->kind > ETL_ITEM_ROW_SECURITY)
			open_access(planner);
		write_item(planner, wanted);
		if (of_schemas)
			wanted->position = -1;
	}
	if (!of_schemas)
		open_access(planner);
}
