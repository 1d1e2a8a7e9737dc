/* What is altered, what is made again, and which of what goes can wait for the last stage. */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "miscadmin.h"

enum
{
	UNSEEN,
	BEING_SEEN,
	SEEN
};

static void displace(EtlItem *old, bool blocks);

static bool
is_going(const EtlItem *old)
{
	return etl_survivor(old) == NULL;
}

/* Returns whether an old item is, or is part of, something that goes and holds data. */
static bool
goes_with_data(const EtlItem *old)
{
	for (; old != NULL && is_going(old); old = old->parent)
	{
		if (etl_item_holds_data(old))
			return true;
	}
	return false;
}

static bool
is_in_partition_key(const EtlItem *column, const EtlSource *table)
{
	const EtlConstraint *key = etl_shape_constraint(table->table.shape, ETL_PARTITION_KEY);
	ListCell *cell;

	foreach(cell, key != NULL ? key->body.fields : NIL)
	{
		if (strcmp(((EtlField *) lfirst(cell))->name, column->field->name) == 0)
			return true;
	}
	foreach(cell, table->partitions)
	{
		if (is_in_partition_key(column, lfirst(cell)))
			return true;
	}
	return false;
}

/* Takes out of the way what keeps the server from changing a column or a composite type. */
static void
make_way_for_retyping(EtlItem *old)
{
	bool is_column = etl_item_is(old, ETL_ITEM_COLUMN);
	bool is_simple = is_column && old->other != NULL && old->source->other->translation == NULL &&
					 etl_column_converts_simply(old);
	EtlItem *value = etl_item_part(old, ETL_ITEM_DEFAULT);
	ListCell *cell;

	if (is_column && is_in_partition_key(old, old->source))
		displace(old->parent, false);
	if (value != NULL && !is_simple && old->source->other->translation == NULL)
		displace(value, true);
	foreach(cell, old->dependents)
	{
		const EtlNeed *need = lfirst(cell);
		EtlItem *user = need->item;

		if ((need->flags & ETL_NEED_OF_ORDER) != 0 || etl_item_is(user, ETL_ITEM_OWNERSHIP) ||
			(etl_item_is(user, ETL_ITEM_FUNCTION) && (need->flags & ETL_NEED_OF_BODY) == 0))
			continue;
		if (user->item_class->blocks_retyping ||
			(is_column &&
			 (is_going(user) || (etl_item_is(user, ETL_ITEM_FOREIGN_KEY) && !is_simple))))
			displace(user, true);
	}
}

/* Converts a column whose type or collation is made again, or gives way to another. */
static void
convert(EtlItem *column, const EtlItem *cause)
{
	if (is_going(column) || column->is_converted)
		return;
	column->is_converted = cause == column->target;
	column->is_retyped = true;
	make_way_for_retyping(column);
}

static void
displace_dependent(EtlItem *user, const EtlItem *cause)
{
	if (etl_item_is(user, ETL_ITEM_COLUMN))
		convert(user, cause);
	else if (!etl_item_holds_data(user))
		displace(user, true);
	else if (user->other != NULL)
		displace(user, false);
}

/* Marks an old item as one that has to go, or to give up its name, before the new ones come. */
static void
displace(EtlItem *old, bool blocks)
{
	bool keeps_parts = etl_item_holds_data(old) || etl_item_is(old, ETL_ITEM_SCHEMA);
	ListCell *cell;

	check_stack_depth();
	old->blocks |= blocks;
	if (old->is_displaced)
		return;
	old->is_displaced = true;
	if (old->other != NULL)
		old->fate = old->other->fate = ETL_MADE_AGAIN;
	if (etl_item_is(old, ETL_ITEM_SCHEMA))
		return;

	/* A generation expression can be dropped, but it comes only with its column. */
	if (etl_item_is(old, ETL_ITEM_GENERATION) && (old->other != NULL || is_going(old->parent)))
		displace(old->parent, true);

	/* The partitions of a table that is made again get its rows through it, unless they leave. */
	foreach(cell, old->source->item == old && old->other != NULL ? old->source->partitions : NIL)
	{
		if (etl_source_is_partial(lfirst(cell)))
			displace(((EtlSource *) lfirst(cell))->item, false);
	}
	foreach(cell, old->parts)
	{
		if (!keeps_parts || ((EtlItem *) lfirst(cell))->other != NULL)
			displace(lfirst(cell), !keeps_parts);
	}
	foreach(cell, old->dependents)
	{
		const EtlNeed *need = lfirst(cell);

		if ((need->flags & ETL_NEED_OF_ORDER) != 0 ||
			(keeps_parts && need->item->other == NULL && goes_with_data(need->item)) ||
			(need->item->item_class == &etl_attachment_class && is_going(need->item->parent)))
			continue;
		displace_dependent(need->item, old);
	}
}

/* Has an item dropped in the first stage, with its parts. */
static void
hurry(EtlItem *old)
{
	ListCell *cell;

	check_stack_depth();
	displace(old, true);
	old->cannot_wait = true;
	foreach(cell, old->parts)
		hurry(lfirst(cell));
}

/* Returns whether a part that goes while its parent stays is dropped in the first stage. */
static bool
drops_first(const EtlItem *old)
{
	if (old->parent == NULL)
		return etl_item_is(old, ETL_ITEM_EVENT_TRIGGER);
	if (is_going(old->parent) || etl_item_is(old, ETL_ITEM_SEQUENCE))
		return false;
	if (etl_item_is(old, ETL_ITEM_COLUMN))
		return etl_is_computed(old->field) && !etl_item_is(old->parent, ETL_ITEM_VIEW) &&
			   old->link == NULL;
	return !etl_item_is(old, ETL_ITEM_INDEX) || old->constraint->kind != ETL_INDEX || old->is_copy;
}

/* A call could be resolved to either of two functions of one name, so that name counts as taken. */
static const char *
function_name_key(const EtlItem *function)
{
	const EtlItem *schema = function->schema;

	return psprintf("%p %s()", schema != NULL && !schema->side->is_new ? schema->other : schema,
					function->name);
}

/* Returns the keys of the names that new items take, and do not have already. */
static EtlMap *
names_to_come(const EtlPlanner *planner)
{
	EtlMap *wanted_names = etl_map_create(8);
	ListCell *cell;

	foreach(cell, planner->wanted.items)
	{
		const EtlItem *wanted = lfirst(cell);
		const char *key;

		if (etl_survivor(wanted) != NULL && !etl_item_is_renamed(wanted) &&
			(wanted->parent == NULL || etl_survivor(wanted->source->item) == NULL ||
			 !etl_item_is_renamed(wanted->source->item)))
			continue;
		if ((key = etl_item_key(wanted)) != NULL)
			etl_map_add(wanted_names, key);
		if (etl_item_is(wanted, ETL_ITEM_FUNCTION))
			etl_map_add(wanted_names, function_name_key(wanted));
	}
	return wanted_names;
}

static bool
has_wanted_name(EtlMap *wanted_names, const EtlItem *old)
{
	const char *key = etl_item_key(old);

	return (key != NULL && etl_map_get(wanted_names, key) != NULL) ||
		   (etl_item_is(old, ETL_ITEM_FUNCTION) &&
			etl_map_get(wanted_names, function_name_key(old)));
}

/* Returns whether an item that goes may stay until the last stage, whatever depends on it. */
static bool
may_stay(const EtlPlanner *planner, const EtlItem *old)
{
	if (old->cannot_wait)
		return false;
	if (!old->is_displaced || etl_item_holds_data(old) || etl_item_is(old, ETL_ITEM_SCHEMA))
		return true;
	if (old->blocks)
		return false;

	/* An index that is made again serves queries until its successor is built. */
	return goes_with_data(old) || (old->item_class == &etl_index_class && old->other != NULL &&
								   old->constraint->kind == ETL_INDEX &&
								   etl_is_online(planner, old) && !etl_item_is_partitioned(old));
}

/* Returns whether an item that goes is dropped in the last stage. */
static bool
can_wait(const EtlPlanner *planner, EtlItem *old)
{
	ListCell *cell;

	check_stack_depth();
	if (old->state != UNSEEN)
		return old->drops_late;
	old->state = BEING_SEEN;
	old->drops_late = may_stay(planner, old);
	foreach(cell, old->drops_late ? NIL : old->dependents)
	{
		const EtlNeed *need = lfirst(cell);

		if ((need->flags & ETL_NEED_OF_ORDER) == 0 &&
			(!is_going(need->item) || can_wait(planner, need->item)))
			old->drops_late = true;
	}
	old->state = SEEN;
	return old->drops_late;
}

/* A server has its user mappings, and an extension may have tables. */
static bool
may_hold_unrecorded_data(const EtlItem *old)
{
	return strcmp(old->noun, "SERVER") == 0 || etl_item_is(old, ETL_ITEM_EXTENSION);
}

/* The rows of a table that is made again are copied, so only what its columns lose counts. */
static void
find_losses(EtlItem *old)
{
	EtlItem *root = old;

	if (etl_item_is(old, ETL_ITEM_COLUMN) && old->other != NULL)
		old->loses_data = !etl_source_is_partial(old->source) && etl_column_loses_values(old);
	else if (etl_item_is(old, ETL_ITEM_COLUMN) && etl_source_is_partial(old->source))
		return;
	else if (old->item_class == &etl_attachment_class)
		old->loses_data = old->parent->other == NULL && old->parent->loses_data;
	else if (old->other == NULL)
		old->loses_data = etl_item_holds_data(old) || may_hold_unrecorded_data(old);
	if (old->loses_data && old->parent != NULL && old->parent->fate == ETL_MADE_AGAIN)
		old->parent->loses_data = true;
	while (root->source != NULL && root->source->item == root &&
		   etl_source_is_partial(root->source))
		root = root->source->partitioned->item;
	if (root != old && root->fate == ETL_MADE_AGAIN)
		old->loses_data = root->loses_data;
	else if (root != old && old->fate == ETL_MADE_AGAIN)
		etl_cannot_plan(old, "It would have to be made again, while its table stays.");
}

/* Returns whether the new side has anything under the name that an old item has. */
static bool
has_namesake(const EtlItem *old)
{
	const EtlItem *schema = etl_item_schema(old);

	if (etl_item_is(old, ETL_ITEM_COLUMN))
		return old->parent->other != NULL && etl_item_column(old->parent->other, old->name) != NULL;
	if (old->source == NULL || old->source->item != old)
		return true;
	return schema != NULL && etl_map_get(old->side->counterpart->mentioned,
										 etl_subject_name(schema->name, old->name));
}

/* What is not to change can neither lose what it uses, nor be made again with stale names. */
static void
check_context(const EtlItem *old)
{
	ListCell *cell;

	foreach(cell, old->needs)
	{
		const EtlNeed *need = lfirst(cell);
		const EtlItem *used = need->item;

		if ((need->flags & (ETL_NEED_OF_ORDER | ETL_NEED_IS_GUESS)) != 0)
			continue;
		if (used->other == NULL ? !has_namesake(used)
								: is_going(old) && used != old->schema && etl_item_is_renamed(used))
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("cannot plan the change of %s", etl_item_label(used)),
					errdetail("The %s uses it, and is not part of the plan.", etl_item_label(old)),
					errhint("Plan both together, as with the pattern *."));
	}
}

static void
check_retyping(const EtlItem *column)
{
	ListCell *cell;

	foreach(cell, column->parent->dependents)
	{
		const EtlItem *user = ((EtlNeed *) lfirst(cell))->item;

		if (etl_item_is(user, ETL_ITEM_COLUMN))
			etl_cannot_plan(column, "Its type cannot change while the %s holds rows of its table.",
							etl_item_label(user));
	}
}

/* The operations for a schema from outside are no items, so their columns are marked from here. */
static void
make_way_for_translation(const EtlSource *old)
{
	ListCell *cell;
	ListCell *user;

	foreach(cell, etl_table_operations(old->other->translation))
	{
		const EtlOperation *operation = lfirst(cell);
		const EtlField *field;
		EtlItem *column;

		if (operation->kind != ETL_OP_SET_TYPE && operation->kind != ETL_OP_DROP_COLUMN)
			continue;
		field = list_nth(old->table.shape->fields, operation->old_column->index);
		column = etl_item_column(old->item, field->name);
		if (operation->kind == ETL_OP_SET_TYPE)
			make_way_for_retyping(column);
		foreach(user, operation->kind == ETL_OP_DROP_COLUMN ? column->dependents : NIL)
		{
			const EtlItem *item = ((EtlNeed *) lfirst(user))->item;

			if (item->item_class->blocks_retyping && !etl_item_is(item, ETL_ITEM_GENERATION))
				etl_cannot_plan(column, "The %s uses it, and is not part of the plan.",
								etl_item_label(item));
		}
	}
}

/*
 * A column that a child also defines itself is added there before its parent gets it, and a
 * child's is dropped after its parent's, unless it goes with its table.
 */
static void
order_inherited_column(EtlItem *column)
{
	if (column->origin == NULL || (!column->side->is_new && column->parent->other == NULL))
		return;
	if (!column->side->is_new || (column->other == NULL && column->origin->other == NULL &&
								  etl_survivor(column->link) && !etl_column_is_inherited(column)))
		etl_order_after(column->origin, column);
	else
		etl_order_after(column, column->origin);
}

static void
compare_pairs(EtlPlanner *planner)
{
	ListCell *cell;

	foreach(cell, planner->wanted.items)
	{
		EtlItem *wanted = lfirst(cell);
		EtlItem *old = wanted->other;
		const EtlItemClass *item_class = wanted->item_class;

		CHECK_FOR_INTERRUPTS();
		if (old == NULL || wanted->source == NULL || old->source == NULL)
			continue;
		if (item_class != old->item_class && !etl_item_is(wanted, ETL_ITEM_INDEX) &&
			!etl_item_is_table(wanted))
			wanted->fate = ETL_MADE_AGAIN;
		else if (!old->source->is_context || etl_item_is(wanted, ETL_ITEM_SEQUENCE))
			wanted->fate = (item_class->compare ? item_class->compare
												: etl_compare_property)(planner, old, wanted);
		old->fate = wanted->fate;
	}
}

/* Makes tables again that cannot come to inherit as they should.  Their heirs may follow. */
static void
settle_inheritance(const EtlPlanner *planner)
{
	ListCell *cell;

	for (bool has_changed = true; has_changed;)
	{
		has_changed = false;
		foreach(cell, planner->wanted.sources)
		{
			const EtlItem *wanted = ((EtlSource *) lfirst(cell))->item;

			if (etl_survivor(wanted) == NULL || etl_inheritance_is_reachable(wanted))
				continue;
			displace(wanted->other, false);
			has_changed = true;
		}
	}
}

static void
make_way_for_links(const EtlPlanner *planner)
{
	ListCell *x;
	ListCell *y;

	foreach(x, planner->old.sources)
	{
		const EtlItem *table = ((EtlSource *) lfirst(x))->item;

		if (!etl_item_is_table(table))
			continue;
		foreach(y, etl_in_way_of_links(table))
			hurry(lfirst(y));
	}
}

/* Displaces what has a name that is wanted.  That can make more names wanted, so it looks twice. */
static void
free_names(EtlPlanner *planner)
{
	EtlMap *wanted_names = names_to_come(planner);
	ListCell *cell;

	foreach(cell, planner->old.items)
	{
		EtlItem *old = lfirst(cell);

		if (old->other == NULL && !old->is_displaced && has_wanted_name(wanted_names, old))
			displace(old, false);
	}
	wanted_names = names_to_come(planner);
	foreach(cell, planner->old.items)
	{
		EtlItem *old = lfirst(cell);

		if (!is_going(old) || !has_wanted_name(wanted_names, old))
			continue;
		displace(old, false);
		old->gives_up_name = true;
	}
}

/* Decides for each pair what becomes of it, and for each old item that goes when it is dropped. */
void
etl_decide_fates(EtlPlanner *planner)
{
	ListCell *cell;

	compare_pairs(planner);
	foreach(cell, planner->old.items)
	{
		EtlItem *old = lfirst(cell);

		if (old->fate == ETL_MADE_AGAIN || (old->other == NULL && drops_first(old)))
			displace(old, false);
		else if (old->is_retyped)
			make_way_for_retyping(old);
		else if (old->source != NULL && old->source->item == old && old->other != NULL &&
				 old->source->other != NULL && old->source->other->translation != NULL)
			make_way_for_translation(old->source);
	}
	settle_inheritance(planner);
	make_way_for_links(planner);
	free_names(planner);
	foreach(cell, planner->old.items)
	{
		EtlItem *old = lfirst(cell);

		if (is_going(old))
			can_wait(planner, old);
		else if (old->is_retyped && etl_item_is(old, ETL_ITEM_COLUMN))
			check_retyping(old);
		if (old->source != NULL && old->source->is_context)
			check_context(old);
		find_losses(old);
	}
	foreach(cell, list_concat_copy(planner->old.items, planner->wanted.items))
		order_inherited_column(lfirst(cell));
}
