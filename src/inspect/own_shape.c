/*
 * Taking what a partition inherits out of its shape.  What remains must not change when its parent
 * gains a column, an index or a trigger, nor in a dump and restore.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "inspect/own_shape.h"
#include "inspect/scan.h"
#include "model/map.h"
#include "model/relation_properties.h"
#include "utils/lsyscache.h"

/* The server keeps at least this much of a table's name in a name that it chooses for an index. */
#define KEPT_NAME_BYTES 24

/* Returns the property of a shape that has this kind, column and name, or NULL. */
static EtlProperty *
find_property(const EtlShape *shape, const EtlPropertyKind *kind, const EtlField *column,
			  const char *name)
{
	ListCell *cell;

	foreach(cell, shape->properties)
	{
		EtlProperty *property = lfirst(cell);

		if (property->kind == kind && property->field == column &&
			etl_same_text(property->name, name))
			return property;
	}
	return NULL;
}

static bool
same_attribute(const EtlProperty *a, const EtlProperty *b, const char *key)
{
	return etl_same_text(etl_property_get(a, key), etl_property_get(b, key));
}

/* Returns whether an index is named as the server names them, such as "orders_1_day_idx2". */
static bool
has_usual_name(const char *table, const char *index)
{
	static const char *const labels[] = {"_idx", "_key", "_pkey", "_excl"};
	const char *last = strrchr(index, '_');

	if (last == NULL || strncmp(table, index, Min(strlen(table), KEPT_NAME_BYTES)) != 0)
		return false;
	for (size_t i = 0; i < lengthof(labels); i++)
	{
		const char *number = last + strlen(labels[i]);

		if (strncmp(last, labels[i], strlen(labels[i])) == 0 &&
			number[strspn(number, "0123456789")] == '\0')
			return true;
	}
	return false;
}

/* Returns the properties of an index's keys.  "name" is as SQL takes it. */
static List *
keys_of_index(const EtlShape *shape, const char *name)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, etl_shape_properties(shape, &etl_index_key_property))
	{
		const char *key = ((EtlProperty *) lfirst(cell))->name;

		if (strrchr(key, ' ') == key + strlen(name) && strncmp(key, name, strlen(name)) == 0)
			keys = lappend(keys, lfirst(cell));
	}
	return keys;
}

/* Returns whether an attached index has the settings that it would take from its parent. */
static bool
has_inherited_settings(const EtlShape *shape, const char *name, const EtlShape *parent,
					   const char *parent_name)
{
	static const char *const never_inherited[] = {"clustered", "replica_identity", "depends_on",
												  "comment"};
	const EtlProperty *own = find_property(shape, &etl_index_property, NULL, name);
	const EtlProperty *model = find_property(parent, &etl_index_property, NULL, parent_name);
	const List *keys = keys_of_index(shape, name);
	ListCell *cell;

	for (size_t i = 0; i < lengthof(never_inherited); i++)
	{
		if (etl_property_get(own, never_inherited[i]) != NULL)
			return false;
	}
	foreach(cell, keys)
	{
		const EtlProperty *key = lfirst(cell);
		const char *position = key->name + strlen(name);

		if (!same_attribute(
				key,
				find_property(parent, key->kind, NULL, psprintf("%s%s", parent_name, position)),
				"statistics"))
			return false;
	}
	return same_attribute(own, model, "options") && same_attribute(own, model, "tablespace");
}

/* Drops the properties of an attached index, or marks it as one that has something of its own. */
static void
reduce_attached_index(Oid relid, EtlShape *shape, const EtlShape *parent, Oid index,
					  const char *index_name)
{
	const char *name = etl_name_sql(index_name);
	const char *parent_name = get_rel_name(get_partition_parent(index, true));
	const char *table = get_rel_name(relid);

	if (parent_name == NULL || table == NULL)
		elog(ERROR, "cache lookup failed for the parent or the table of index %u", index);
	parent_name = etl_name_sql(parent_name);
	if (has_usual_name(table, index_name) &&
		has_inherited_settings(shape, name, parent, parent_name))
	{
		shape->properties = list_delete_ptr(shape->properties,
											find_property(shape, &etl_index_property, NULL, name));
		shape->properties = list_difference_ptr(shape->properties, keys_of_index(shape, name));
	}
	else
	{
		EtlProperty *mark =
			etl_shape_add_property(shape, &etl_inherited_index_property, NULL, name);

		etl_property_set(mark, "parent", parent_name);
		mark->id = index;
	}
}

/* Reduces the properties of the indexes that are attached to a parent's, and returns their names.
 */
static EtlMap *
reduce_attached_indexes(Oid relid, EtlShape *shape, const EtlShape *parent)
{
	EtlScan scan = etl_scan(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, relid);
	EtlMap *names = etl_map_create(4);
	Form_pg_index row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		const char *name =
			get_rel_relispartition(row->indexrelid) ? get_rel_name(row->indexrelid) : NULL;

		if (name == NULL)
			continue;
		etl_map_add(names, name);
		reduce_attached_index(relid, shape, parent, row->indexrelid, name);
	}
	return names;
}

static EtlMap *
inherited_constraint_names(Oid relid)
{
	EtlScan scan = etl_scan(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
							Anum_pg_constraint_conrelid, relid);
	EtlMap *names = etl_map_create(4);
	Form_pg_constraint row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->coninhcount > 0 || OidIsValid(row->conparentid))
			etl_map_add(names, pstrdup(NameStr(row->conname)));
	}
	return names;
}

static void
keep_own_constraints(Oid relid, EtlShape *shape, const EtlShape *parent)
{
	EtlMap *indexes;
	EtlMap *others = NULL;
	ListCell *cell;

	if (shape->constraints == NIL && etl_shape_properties(shape, &etl_index_property) == NIL)
		return;
	indexes = reduce_attached_indexes(relid, shape, parent);
	foreach(cell, shape->constraints)
	{
		const EtlConstraint *constraint = lfirst(cell);
		bool has_index = constraint->kind != ETL_CHECK && constraint->kind != ETL_FOREIGN_KEY;

		if (!has_index && others == NULL)
			others = inherited_constraint_names(relid);
		if (constraint->of_type ||
			(constraint->name != NULL &&
			 etl_map_get(has_index ? indexes : others, constraint->name) != NULL))
			shape->constraints = foreach_delete_current(shape->constraints, cell);
	}
}

/* Leaves a column's storage and compression only where they differ from the parent's. */
static void
reduce_settings(EtlShape *shape, EtlField *column, const EtlProperty *model)
{
	static const char *const keys[] = {"storage", "compression"};
	EtlProperty *own = find_property(shape, &etl_column_property, column, NULL);
	bool is_blank = true;

	if (model == NULL)
		return;
	if (own == NULL)
		own = etl_shape_add_property(shape, &etl_column_property, column, NULL);
	for (size_t i = 0; i < lengthof(keys); i++)
	{
		if (same_attribute(own, model, keys[i]))
			etl_property_set(own, keys[i], NULL);
		else if (etl_property_get(own, keys[i]) == NULL)
			etl_property_set(own, keys[i], "DEFAULT");
	}
	for (int i = 0; i < etl_attribute_count(own->kind); i++)
		is_blank &= own->values[i] == NULL;
	if (is_blank)
		shape->properties = list_delete_ptr(shape->properties, own);
}

/* Leaves a column only its name, its comment, and what differs from the parent's column. */
static void
reduce_column(EtlShape *shape, EtlField *column, const EtlShape *parent, const EtlField *model)
{
	EtlField own = {.name = column->name,
					.type = etl_type(ETL_TYPE_ANY),
					.comment = column->comment,
					.parent = column->parent,
					.depth = 1};
	bool is_identity = column->generation != ETL_NOT_GENERATED && column->expression == NULL;

	if (model->nullability != ETL_NOT_NULL)
		own.nullability = column->nullability;
	else
		shape->properties = list_delete_ptr(
			shape->properties, find_property(shape, &etl_not_null_property, column, NULL));

	/* Only from version 17 does a partition share its parent's identity. */
	if (is_identity ? find_property(shape, &etl_owned_sequence_property, column, NULL) != NULL
					: !etl_same_text(etl_expression_text(column->expression),
									 etl_expression_text(model->expression)))
	{
		own.generation = column->generation;
		own.expression = column->expression != NULL || is_identity ? column->expression
																   : etl_expression("NULL", "NULL");
	}
	reduce_settings(shape, column, find_property(parent, &etl_column_property, model, NULL));
	*column = own;
}

static int
compare_columns(const ListCell *a, const ListCell *b)
{
	return strcmp(((EtlField *) lfirst(a))->name, ((EtlField *) lfirst(b))->name);
}

/* Drops the columns that nothing is said about, and sorts the others by name. */
static void
keep_mentioned_columns(EtlShape *shape)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, shape->root.children)
	{
		EtlField *column = lfirst(cell);

		if (column->nullability == ETL_NOT_NULL || column->generation != ETL_NOT_GENERATED ||
			column->expression != NULL || column->comment != NULL)
			kept = list_append_unique_ptr(kept, column);
		if (column->expression != NULL)
			kept = list_concat_unique_ptr(kept, column->expression->fields);
	}
	foreach(cell, shape->constraints)
		kept = list_concat_unique_ptr(kept, ((EtlConstraint *) lfirst(cell))->body.fields);
	foreach(cell, shape->properties)
	{
		if (((EtlProperty *) lfirst(cell))->field != NULL)
			kept = list_append_unique_ptr(kept, ((EtlProperty *) lfirst(cell))->field);
	}
	list_sort(kept, compare_columns);
	foreach(cell, kept)
	{
		EtlField *column = lfirst(cell);

		Assert(column->parent == &shape->root);
		column->index = foreach_current_index(cell);
		column->position = column->index + 1;
	}
	shape->root.children = kept;
	shape->fields = list_copy(kept);
}

/* Returns the parent's column of the same name, which is usually in the same place. */
static const EtlField *
column_of_parent(const EtlShape *parent, const EtlField *column)
{
	const List *columns = parent->root.children;
	const EtlField *model =
		column->position <= list_length(columns) ? list_nth(columns, column->position - 1) : NULL;

	if (model == NULL || strcmp(model->name, column->name) != 0)
		model = etl_field_child(&parent->root, column->name);

	/* Another transaction has changed the columns since the parent was read. */
	if (model == NULL)
		elog(ERROR, "the parent of a partition has no column \"%s\"", column->name);
	return model;
}

/*
 * Reduces the whole shape of the partition "relid", properties included, to what it does not
 * inherit.  "parent" is the whole shape of its parent, printed relative to the same schema.
 */
void
etl_keep_own_parts(Oid relid, EtlShape *shape, const EtlShape *parent)
{
	ListCell *cell;

	keep_own_constraints(relid, shape, parent);
	foreach(cell, shape->root.children)
		reduce_column(shape, lfirst(cell), parent, column_of_parent(parent, lfirst(cell)));
	keep_mentioned_columns(shape);
	shape->unstated = 0;
}
