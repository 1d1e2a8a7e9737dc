/*
 * A partition as a table of its own.  While it is detached nothing reaches it from its parent, so
 * it has to be compared with all that it inherits.
 */
#include "postgres.h"

#include "ddl/plan_item.h"

static List *
same_fields(const EtlShape *shape, const List *fields)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, fields)
	{
		EtlField *field = etl_field_child(&shape->root, ((EtlField *) lfirst(cell))->name);

		if (field == NULL)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("a partition has a column that its table lacks"));
		result = lappend(result, field);
	}
	return result;
}

static void
copy_field(EtlShape *shape, EtlField *parent, const EtlField *model)
{
	EtlField *field = etl_shape_add_field(shape, parent, model->name);
	ListCell *cell;

	field->type = model->type;
	field->physical_type = model->physical_type;
	field->collation = model->collation;
	field->nullability = model->nullability;
	foreach(cell, model->children)
		copy_field(shape, field, lfirst(cell));
}

/* Adds what a table or a partition says of its columns' values. */
static void
copy_values(EtlShape *shape, const EtlShape *from, bool is_own)
{
	List *columns = same_fields(shape, from->root.children);
	ListCell *x;
	ListCell *y;

	forboth(x, from->root.children, y, columns)
	{
		const EtlField *model = lfirst(x);
		EtlField *column = lfirst(y);

		if (model->nullability == ETL_NOT_NULL)
			column->nullability = ETL_NOT_NULL;
		if (is_own)
			column->comment = model->comment;
		if (model->expression == NULL && !(is_own && etl_is_identity(model)))
			continue;
		column->generation = model->generation;
		column->expression = NULL;
		if (model->expression != NULL && strcmp(model->expression->printed, "NULL") != 0)
		{
			column->expression =
				etl_expression(model->expression->logical, model->expression->printed);
			column->expression->fields = same_fields(shape, model->expression->fields);
		}
	}
}

/* Returns the name of a partition's copy of an index: its own, or the one the server would choose.
 */
static const char *
name_of_copy(const EtlSource *partition, const EtlConstraint *index, bool is_standalone)
{
	List *parts = etl_append_text(NIL, partition->name.name);
	ListCell *cell;

	foreach(cell, etl_shape_properties(partition->table.shape, &etl_inherited_index_property))
	{
		if (etl_same_text(etl_sql_unquote(etl_property_get(lfirst(cell), "parent")), index->name))
			return etl_sql_unquote(((EtlProperty *) lfirst(cell))->name);
	}
	if (index->kind == ETL_PRIMARY_KEY)
		return psprintf("%s_pkey", partition->name.name);
	foreach(cell, index->body.fields)
		parts = etl_append_text(parts, ((EtlField *) lfirst(cell))->name);
	return psprintf("%s_%s", etl_join(parts, "_"),
					index->kind == ETL_UNIQUE && !is_standalone ? "key" : "idx");
}

static bool
is_standalone(const EtlShape *shape, const EtlConstraint *index)
{
	ListCell *cell;

	foreach(cell, etl_shape_properties(shape, &etl_index_property))
	{
		if (etl_same_text(etl_sql_unquote(((EtlProperty *) lfirst(cell))->name), index->name))
			return etl_property_get(lfirst(cell), "standalone") != NULL;
	}
	return false;
}

static void
copy_constraints(EtlShape *shape, EtlSource *partition, const EtlShape *from, bool is_own)
{
	ListCell *cell;

	foreach(cell, from->constraints)
	{
		const EtlConstraint *model = lfirst(cell);
		EtlExpression body = {model->body.logical, model->body.printed};
		EtlConstraint *copy;

		if (model->of_type || (!is_own && model->name == NULL))
			continue;
		body.fields = same_fields(shape, model->body.fields);
		copy = etl_shape_add_constraint(shape, model->kind, model->name, body);
		if (is_own || model->kind == ETL_CHECK || model->kind == ETL_FOREIGN_KEY)
			continue;
		copy->name = name_of_copy(partition, model, is_standalone(from, model));
		partition->copies = lappend(partition->copies, copy);
		if (is_standalone(from, model))
			etl_property_set_flag(
				etl_shape_add_property(shape, &etl_index_property, NULL, etl_name_sql(copy->name)),
				"standalone", true);
	}
}

static void
copy_from_ancestors(EtlShape *shape, EtlSource *partition, const EtlSource *level)
{
	ListCell *cell;

	if (etl_source_is_partial(level))
		copy_from_ancestors(shape, partition, level->partitioned);
	else
	{
		foreach(cell, level->table.shape->root.children)
			copy_field(shape, &shape->root, lfirst(cell));
	}
	copy_values(shape, level->table.shape, level == partition);
	copy_constraints(shape, partition, level->table.shape, level == partition);
}

/* Gives a partition a shape with all its columns and constraints.  Its columns have no ids. */
void
etl_make_partition_whole(EtlSource *partition)
{
	const EtlShape *own = partition->table.shape;
	EtlShape *shape = etl_shape_create();
	ListCell *cell;

	Assert(etl_source_is_partial(partition));
	shape->revision = own->revision;
	shape->kind = own->kind;
	shape->root.comment = own->root.comment;
	shape->root.details = own->root.details;
	copy_from_ancestors(shape, partition, partition);
	foreach(cell, own->properties)
	{
		EtlProperty *property =
			memcpy(palloc(sizeof(EtlProperty)), lfirst(cell), sizeof(EtlProperty));

		if (property->field != NULL)
			property->field = linitial(same_fields(shape, list_make1(property->field)));
		if (property->kind != &etl_inherited_index_property)
			shape->properties = lappend(shape->properties, property);
	}
	partition->table.shape = shape;
	partition->is_whole = true;
}
