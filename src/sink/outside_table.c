/* Keeping track of an outside sink's table, and having its dialect spell each change. */
#include "postgres.h"

#include "miscadmin.h"
#include "sink/outside_table.h"

/* Any number will do: ids are only compared between the shapes of one table. */
#define HISTORY_SCOPE 1

/* Returns the schema and the table that a sink's name gives, or raises an error. */
static EtlDdlTable *
table_named(const char *name)
{
	const char *schema = strstr(name, "://") + strlen("://");
	const char *slash = strchr(schema, '/');
	EtlDdlTable *table = palloc(sizeof(EtlDdlTable));

	if (slash == NULL || slash == schema || slash[1] == '\0' || strchr(slash + 1, '/') != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid name of a sink: %s", name),
				errhint("Write DIALECT://SCHEMA/TABLE, such as snowflake://dw/orders."));

	/* The source's named types are not there, so even PostgreSQL's dialect has to translate. */
	*table = (EtlDdlTable){name, pnstrdup(schema, slash - schema), slash + 1, .inspector = "sink"};
	return table;
}

/* Returns the dialect of an outside sink, or raises an error unless it is named as one must be. */
const EtlDdlDialect *
etl_outside_dialect(const char *name)
{
	const EtlDdlDialect *dialect = etl_ddl_dialect(pnstrdup(name, strcspn(name, ":")));

	table_named(name);
	return dialect;
}

static void
make_enums_text(EtlField *field)
{
	ListCell *cell;

	check_stack_depth();
	if (field->type.kind == ETL_TYPE_ENUM)
		field->type = etl_type(ETL_TYPE_STRING);
	foreach(cell, field->children)
		make_enums_text(lfirst(cell));
}

/* Returns an outside sink's column for the source's, nullable and with no default. */
EtlField *
etl_outside_column(const EtlField *column, const EtlSinkOptions *options)
{
	EtlShape *shape = etl_shape_create();
	EtlField *copy = etl_copy_field(shape, &shape->root, column, column->name);

	copy->nullability = ETL_NULLABLE;
	copy->history_id = 0;
	if (options->enums_as_text)
		make_enums_text(copy);
	return copy;
}

/* Columns have ids of the table's own.  The fields inside them are known by name alone. */
static void
forget_ids(EtlShape *shape)
{
	ListCell *cell;

	foreach(cell, shape->fields)
	{
		EtlField *field = lfirst(cell);

		field->source_container = field->source_id = field->rewrites = 0;
		field->aliases = NIL;
		if (field->depth > 1)
			field->history_id = 0;
	}
}

/* Returns a table of copies of the columns, of which "key" lists some.  New ones get an id. */
static EtlObservation *
observe(const char *name, const List *columns, const List *key, uint32 last_id,
		const EtlProvenance *provenance)
{
	EtlShape *shape = etl_shape_create();
	List *key_columns = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		const EtlField *column = lfirst(cell);
		EtlField *copy = etl_copy_field(shape, &shape->root, column, column->name);

		copy->expression = column->expression;
		if (copy->history_id == 0)
			copy->history_id = ++last_id;
	}
	foreach(cell, key)
		key_columns =
			lappend(key_columns, etl_field_child(&shape->root, ((EtlField *) lfirst(cell))->name));
	if (key_columns != NIL)
		etl_shape_add_key(shape, ETL_PRIMARY_KEY, NULL, key_columns);
	forget_ids(shape);
	shape->history_scope = HISTORY_SCOPE;
	shape->last_history_id = last_id;
	return etl_observe(name, shape, provenance);
}

/* Returns a new table with these columns, and the projection's primary key. */
EtlObservation *
etl_outside_table(const char *name, const List *columns, const EtlProjection *projection)
{
	EtlProvenance provenance = etl_observation_provenance(projection->observation);

	return observe(name, columns, projection->key, 0, &provenance);
}

/* Changes a column in the one respect that an operation is about. */
static void
alter(EtlField *column, const EtlOperation *operation)
{
	const EtlField *new = operation->column;

	if (operation->kind == ETL_OP_RENAME_COLUMN)
		column->name = new->name;
	else if (operation->kind == ETL_OP_SET_DEFAULT)
		column->expression = new->expression;
	else if (operation->kind == ETL_OP_SET_NULLABILITY)
		column->nullability = new->nullability;
	else
	{
		Assert(operation->kind == ETL_OP_SET_TYPE);
		column->type = new->type;
		column->physical_type = new->physical_type;
		column->children = new->children;
		column->expression = new->expression;
	}
}

/* Returns the table as it is after operations on its columns.  None of them drops a key's. */
EtlObservation *
etl_outside_table_after(EtlObservation *table, const List *operations)
{
	EtlProvenance provenance = etl_observation_provenance(table);
	EtlShape *shape =
		etl_observation_shape(etl_observation_from_datum(etl_observation_datum(table)));
	ListCell *cell;

	foreach(cell, operations)
	{
		const EtlOperation *operation = lfirst(cell);
		EtlField *column = operation->old_column != NULL
							   ? etl_field_child(&shape->root, operation->old_column->name)
							   : NULL;

		CHECK_FOR_INTERRUPTS();
		if (operation->kind == ETL_OP_ADD_COLUMN)
			shape->root.children =
				lappend(shape->root.children, unconstify(EtlField *, operation->column));
		else if (column == NULL)
			elog(ERROR, "an operation on %s names no column of it", table->subject);
		else if (operation->kind == ETL_OP_DROP_COLUMN)
			shape->root.children = list_delete_ptr(shape->root.children, column);
		else
			alter(column, operation);
	}
	return observe(table->subject, shape->root.children, etl_shape_key(shape),
				   shape->last_history_id, &provenance);
}

/* Returns one side of a change, or NULL for NULL. */
static EtlDdlTable *
side(const char *name, EtlObservation *observation)
{
	EtlDdlTable *table = observation != NULL ? table_named(name) : NULL;

	if (table != NULL)
		table->shape = etl_observation_shape(observation);
	return table;
}

/* Returns the EtlDdlSteps that alter the named table; or, if a side is NULL, create or drop it. */
List *
etl_outside_steps(const char *name, EtlObservation *before, EtlObservation *after)
{
	return etl_table_steps(
		etl_table_change(etl_outside_dialect(name), side(name, before), side(name, after)));
}

/* Returns the EtlDdlSteps that give a table another name. */
List *
etl_outside_rename_steps(const char *from, const char *to, EtlObservation *table)
{
	EtlTableChange change = {etl_outside_dialect(from), side(from, table), side(to, table)};

	return etl_operation_steps(&(EtlOperation){ETL_OP_RENAME_TABLE, &change});
}

/* Returns the steps' statements, without semicolons.  Their notes stand before them as comments. */
List *
etl_outside_statements(const List *steps)
{
	List *statements = NIL;
	List *notes = NIL;
	ListCell *cell;

	foreach(cell, steps)
	{
		EtlDdlStep step = *(EtlDdlStep *) lfirst(cell);
		const char *sql;

		step.notes = notes = list_concat(notes, step.notes);
		if (step.statement == NULL)
			continue;
		sql = etl_step_sql(&step);
		statements = lappend(statements, pnstrdup(sql, strlen(sql) - 1));
		notes = NIL;
	}
	return statements;
}
