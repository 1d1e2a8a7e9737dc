/* The DDL of new columns: their types, defaults and generation expressions. */
#include "postgres.h"

#include "diff/lattice.h"
#include "sink/locale.h"
#include "sink/naming.h"
#include "sink/outside_table.h"
#include "sink/writer.h"

/* A column that stays wider than the source's, or has a collation, gives other results. */
static bool
inputs_are_alike(const EtlWriter *writer, const EtlField *column)
{
	ListCell *cell;

	if (writer->table == NULL)
		return true;
	foreach(cell, column->expression->fields)
	{
		const EtlField *input = lfirst(cell);
		const EtlField *old = writer->match != NULL ? etl_predecessor(writer->match, input) : NULL;
		const EtlField *present =
			etl_field_child(&writer->table->shape->root, (old != NULL ? old : input)->name);
		EtlColumnType wanted = etl_wanted_type(writer, input);
		EtlColumnType has = present != NULL ? etl_column_type(present, false) : wanted;

		if ((present != NULL && present->collation != NULL) ||
			(!etl_column_types_equal(&has, &wanted) && etl_column_type_holds(&has, &wanted)))
			return false;
	}
	return true;
}

/*
 * Returns whether the local source still generates the column in this way, and the sink would
 * get the same values.
 */
static bool
source_computes_alike(EtlWriter *writer, const EtlField *column)
{
	const EtlField *live = etl_live_column(writer, column);

	return live != NULL && etl_is_computed(live) && live->expression != NULL &&
		   strcmp(live->expression->printed, column->expression->printed) == 0 &&
		   inputs_are_alike(writer, column) &&
		   etl_sink_can_compute(writer->source->relation->relid, live,
								writer->step->options.enums_as_text);
}

/*
 * Returns the expression that generates the column, or NULL unless the sink can compute the same
 * values.  A replication source announces only columns for which it can.
 */
static EtlExpression *
computation(EtlWriter *writer, const EtlField *column)
{
	const EtlExpression *expression;
	const char *collation;

	if (!etl_is_computed(column) || column->expression == NULL ||
		writer->step->options.load_generated ||
		(writer->step->announced == NULL && !source_computes_alike(writer, column)))
		return NULL;
	expression = etl_in_source_locale(column, etl_origin(writer->step->after, column),
									  writer->schema, &collation);
	if (collation != NULL && !etl_lists_name(writer->phases[ETL_PHASE_TYPES], collation))
		etl_write_sql(writer, ETL_PHASE_TYPES, "%s", collation);
	return etl_postgresql_expression(expression) != NULL ? unconstify(EtlExpression *, expression)
														 : NULL;
}

/*
 * Returns the sink's column for the source's, nullable and with no default.  It also writes the
 * statements that create its enum, if it has one.
 */
static EtlField *
bare_column(EtlWriter *writer, const EtlField *column, EtlColumnType *type)
{
	EtlField *bare;

	if (etl_sink_is_outside(writer->sink))
		return etl_outside_column(column, &writer->step->options);
	etl_write_new_type(writer, column, type);
	bare = etl_column_of_type(column->name, type);
	if ((bare->expression = computation(writer, column)) != NULL)
		bare->generation = ETL_GENERATED_STORED;
	return bare;
}

/* Returns the sink's column for the source's, in a table that has no rows. */
EtlField *
etl_new_column(EtlWriter *writer, const EtlField *column)
{
	EtlColumnType type = etl_wanted_type(writer, column);
	EtlField *new = bare_column(writer, column, &type);

	if (column->nullability == ETL_NOT_NULL)
		new->nullability = ETL_NOT_NULL;
	if (!etl_is_computed(new))
		new->expression = etl_constant_default(etl_sink_default(writer, column, &type));
	return new;
}

/*
 * Returns the type for a new column.  That is the source's present type if it has been widened
 * since, because a backfill reads the source as it is now.
 */
static EtlColumnType
type_to_add(EtlWriter *writer, const EtlField *column)
{
	EtlColumnType type = etl_wanted_type(writer, column);
	const EtlField *live = etl_live_column(writer, column);
	EtlColumnType present = live != NULL ? etl_wanted_type(writer, live) : type;
	EtlTypeRelation relation = etl_type_relation(&type.element, &present.element);

	return type.is_array == present.is_array &&
				   (relation == ETL_TYPES_WIDER || relation == ETL_TYPES_LABELS_ADDED)
			   ? present
			   : type;
}

/* A generated column waits for those that it reads. */
static void
write_new(EtlWriter *writer, const EtlField *new)
{
	etl_write_operation(writer, etl_is_computed(new) ? ETL_PHASE_FINISH : ETL_PHASE_ADD,
						(EtlOperation){ETL_OP_ADD_COLUMN, .column = new});
}

/*
 * Writes the DDL that adds a column and fills it in the old rows.  The column is NOT NULL only
 * if a job that does not know it yet can still insert.
 */
void
etl_write_addition(EtlWriter *writer, const EtlField *column)
{
	EtlColumnType type;
	const char *constant;
	EtlOldRows old_rows;
	EtlField *new;

	if (writer->alteration == ETL_RESHAPE_EMPTY)
	{
		write_new(writer, etl_new_column(writer, column));
		return;
	}
	type = type_to_add(writer, column);
	write_new(writer, new = bare_column(writer, column, &type));
	if (etl_is_computed(new))
		return;
	constant = etl_sink_default(writer, column, &type);
	old_rows = etl_fill_old_rows(writer, column, &type);
	new->expression = etl_constant_default(old_rows.constant);
	if (column->nullability == ETL_NOT_NULL && constant != NULL && old_rows.constant != NULL &&
		!old_rows.backfilled)
		new->nullability = ETL_NOT_NULL;
	if (!etl_same_text(constant, old_rows.constant))
		etl_write_default(writer, ETL_PHASE_FINISH, new, etl_constant_default(constant));
}
