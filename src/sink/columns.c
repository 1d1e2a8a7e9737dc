/* The DDL of new columns: their types, defaults and generation expressions. */
#include "postgres.h"

#include "diff/lattice.h"
#include "sink/locale.h"
#include "sink/naming.h"
#include "sink/writer.h"
#include "utils/builtins.h"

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
			(!etl_same_text(has.sql, wanted.sql) && etl_column_type_holds(&has, &wanted)))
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
 * Returns the column's GENERATED clause, or NULL unless the sink can compute the same values.
 * A replication source announces only columns for which it can.
 */
static const char *
computation(EtlWriter *writer, const EtlField *column)
{
	const char *collation;
	const char *sql;

	if (!etl_is_computed(column) || column->expression == NULL ||
		writer->step->options.load_generated ||
		(writer->step->announced == NULL && !source_computes_alike(writer, column)))
		return NULL;
	sql = etl_postgresql_expression(etl_in_source_locale(
		column, etl_origin(writer->step->after, column), writer->schema, &collation));
	if (collation != NULL && !etl_lists_name(writer->phases[ETL_PHASE_TYPES], collation))
		etl_write_sql(writer, ETL_PHASE_TYPES, "%s", collation);
	return sql != NULL ? psprintf(" GENERATED ALWAYS AS (%s) STORED", sql) : NULL;
}

static const char *
definition(const EtlField *column, const char *type_sql, bool not_null, const char *constant)
{
	return psprintf("%s %s%s%s%s", quote_identifier(column->name), type_sql,
					not_null ? " NOT NULL" : "", constant != NULL ? " DEFAULT " : "",
					constant != NULL ? constant : "");
}

/*
 * Returns a column's definition for a table that has no rows.  It also writes the statements
 * that create its enum, if it has one.
 */
const char *
etl_column_definition(EtlWriter *writer, const EtlField *column)
{
	EtlColumnType type = etl_wanted_type(writer, column);
	const char *computed = computation(writer, column);

	return psprintf("%s%s",
					definition(column, etl_type_sql(writer, column, &type),
							   column->nullability == ETL_NOT_NULL,
							   etl_default_sql(writer, column, &type)),
					computed != NULL ? computed : "");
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

/*
 * Writes the DDL that adds a column and fills it in the old rows.  The column is NOT NULL only
 * if a job that does not know it yet can still insert.
 */
void
etl_write_addition(EtlWriter *writer, const EtlField *column)
{
	const char *name = quote_identifier(column->name);
	const char *computed = computation(writer, column);
	const char *type_sql;
	const char *constant;
	EtlColumnType type;
	EtlOldRows old_rows;

	if (writer->alteration == ETL_RESHAPE_EMPTY)
	{
		etl_write_sql(writer, computed != NULL ? ETL_PHASE_FINISH : ETL_PHASE_ADD, "ADD COLUMN %s",
					  etl_column_definition(writer, column));
		return;
	}
	type = type_to_add(writer, column);
	type_sql = etl_type_sql(writer, column, &type);
	if (computed != NULL)
	{
		etl_write_sql(writer, ETL_PHASE_FINISH, "ADD COLUMN %s %s%s", name, type_sql, computed);
		return;
	}
	constant = etl_default_sql(writer, column, &type);
	old_rows = etl_fill_old_rows(writer, column, &type, type_sql);
	etl_write_sql(writer, ETL_PHASE_ADD, "ADD COLUMN %s",
				  definition(column, type_sql,
							 column->nullability == ETL_NOT_NULL && constant != NULL &&
								 old_rows.constant != NULL && !old_rows.backfilled,
							 old_rows.constant));
	if (constant == NULL && old_rows.constant != NULL)
		etl_write_sql(writer, ETL_PHASE_FINISH, "ALTER COLUMN %s DROP DEFAULT", name);
	else if (!etl_same_text(constant, old_rows.constant))
		etl_write_sql(writer, ETL_PHASE_FINISH, "ALTER COLUMN %s SET DEFAULT %s", name, constant);
}
