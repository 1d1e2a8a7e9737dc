/* What the server demands before tables are attached, detached or made to inherit. */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "miscadmin.h"

/* Returns whether the plan attaches a table that exists, or gives it a parent or a type. */
static bool
is_added_later(const EtlItem *link)
{
	return etl_item_is(link, ETL_ITEM_PARENT) && etl_survivor(link) == NULL &&
		   etl_survivor(link->parent) != NULL;
}

/* Returns whether a table's columns have to match those of another table or type in the plan. */
static bool
must_match_columns(const EtlItem *wanted)
{
	ListCell *cell;

	foreach(cell, wanted->parts)
	{
		const EtlItem *link = lfirst(cell);

		if (link->item_class != &etl_parent_class && is_added_later(link))
			return true;
	}
	foreach(cell, wanted->dependents)
	{
		if (is_added_later(((EtlNeed *) lfirst(cell))->item))
			return true;
	}
	return false;
}

/* Returns whether the plan creates a table that would inherit all of this one's columns. */
static bool
gains_heir(const EtlItem *wanted)
{
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	foreach(cell, wanted->dependents)
	{
		const EtlItem *link = ((EtlNeed *) lfirst(cell))->item;

		if (link->item_class == &etl_parent_class && link->target == wanted &&
			(etl_survivor(link->parent) == NULL || gains_heir(link->parent)))
			return true;
	}
	return false;
}

/*
 * Returns whether a table's partitions have to be detached before they are dropped: another may
 * take their bounds, or a foreign key refers to them.
 */
static bool
must_detach_partitions(const EtlItem *wanted)
{
	ListCell *cell;

	foreach(cell, wanted->source->partitions)
	{
		if (etl_survivor(etl_item_part(((EtlSource *) lfirst(cell))->item, ETL_ITEM_PARENT)) ==
			NULL)
			return true;
	}
	for (const EtlSource *level = wanted->source; level != NULL; level = level->partitioned)
	{
		foreach(cell, level->item->dependents)
		{
			if (etl_item_is(((EtlNeed *) lfirst(cell))->item, ETL_ITEM_FOREIGN_KEY))
				return true;
		}
	}
	return false;
}

/* Returns the columns and links around an old table that have to go in the first stage. */
List *
etl_in_way_of_links(const EtlItem *old)
{
	const EtlItem *wanted = etl_survivor(old);
	bool is_partial = etl_source_is_partial(old->source);
	bool drops_columns = wanted != NULL && !is_partial && must_match_columns(wanted);
	bool passes_columns_on = wanted != NULL && gains_heir(wanted);
	bool is_made_again = old->fate == ETL_MADE_AGAIN && !is_partial;
	List *items = NIL;
	ListCell *cell;

	foreach(cell, old->parts)
	{
		EtlItem *part = lfirst(cell);
		bool is_lost_column = etl_item_is(part, ETL_ITEM_COLUMN) && part->other == NULL;

		if ((is_made_again && etl_item_is(part, ETL_ITEM_PARENT)) ||
			(is_lost_column && passes_columns_on) ||
			(is_lost_column && drops_columns &&
			 (part->origin == NULL || old->source->partitioned != NULL)))
			items = lappend(items, part);
	}
	if (wanted == NULL || old->source->partitions == NIL || !must_detach_partitions(wanted))
		return items;
	foreach(cell, old->source->partitions)
	{
		const EtlItem *partition = ((EtlSource *) lfirst(cell))->item;

		if (partition->other == NULL)
			items = lappend(items, etl_item_part(partition, ETL_ITEM_PARENT));
	}
	return items;
}

/* Returns whether a column or a check is defined by its table's parents alone. */
static bool
is_only_inherited(const EtlItem *part)
{
	return etl_item_value(part, &etl_column_property, "inherited") != NULL ||
		   etl_item_value(part, &etl_constraint_property, "inherited") != NULL;
}

/* Returns a table's column or check that has the name of another table's, or NULL. */
static const EtlItem *
namesake_in(EtlItem *table, const EtlItem *part)
{
	ListCell *cell;

	if (etl_item_is(part, ETL_ITEM_COLUMN))
		return etl_item_column(table, part->field->name);
	foreach(cell, table->parts)
	{
		const EtlItem *other = lfirst(cell);

		if (other->item_class == part->item_class && strcmp(other->name, part->name) == 0)
			return other;
	}
	return NULL;
}

/* Returns whether a new column or check is only inherited if its table is altered in place. */
static bool
ends_up_inherited(const EtlItem *part)
{
	const EtlItem *old = etl_survivor(part);
	ListCell *cell;

	if (old != NULL && !is_only_inherited(old))
		return false;
	foreach(cell, part->parent->parts)
	{
		const EtlItem *link = lfirst(cell);
		const EtlItem *origin;

		if (link->item_class != &etl_parent_class || etl_survivor(link) == NULL)
			continue;
		if (link->target == NULL)
			return is_only_inherited(part);
		origin = namesake_in(link->target, part);
		if (origin != NULL && (etl_survivor(origin) != NULL) == (old != NULL))
			return true;
	}
	return false;
}

/* Returns whether a new column changes its type while two parents have it, which none can do. */
static bool
is_retyped_in_two_parents(const EtlItem *column)
{
	int parents = 0;
	ListCell *cell;

	if (column->other == NULL || !column->other->is_retyped)
		return false;
	foreach(cell, column->other->parent->parts)
	{
		const EtlItem *link = lfirst(cell);

		parents += link->item_class == &etl_parent_class && link->target != NULL &&
				   etl_survivor(link) != NULL && namesake_in(link->target, column->other) != NULL;
	}
	return parents > 1;
}

/*
 * Returns whether ALTER TABLE can make a table define by itself just the columns and checks that it
 * should.  NO INHERIT and INHERIT make them all its own, and no statement undoes that.
 */
bool
etl_inheritance_is_reachable(const EtlItem *wanted)
{
	ListCell *cell;

	if (wanted->source->is_context || wanted->source->table.shape->revision == 0 ||
		wanted->source->lacks_properties ||
		etl_shape_property(wanted->source->table.shape, &etl_parents_property) == NULL)
		return true;
	foreach(cell, wanted->parts)
	{
		const EtlItem *part = lfirst(cell);

		if (!etl_item_is(part, ETL_ITEM_COLUMN) && !etl_item_is(part, ETL_ITEM_CHECK))
			continue;
		if (is_retyped_in_two_parents(part))
			return false;
		if (is_only_inherited(part) ? !ends_up_inherited(part)
									: etl_survivor(part) != NULL && ends_up_inherited(part))
			return false;
	}
	return true;
}
