/*
 * From a step to operations on a sink's table, and their statements.
 *
 * The source's changes say which columns to look at, and whether a person is
 * needed.  What to run comes from comparing each column with the table as it
 * is, which may differ from the source's old schema: through a rejected change,
 * a kept column or its owner's own DDL.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "sink/locale.h"
#include "sink/naming.h"
#include "sink/outside_table.h"
#include "sink/writer.h"
#include "utils/builtins.h"

static EtlWriter
begin_writing(const EtlSink *sink, const EtlStep *step, const EtlShape *shape)
{
	const char *name = etl_sink_working_table(sink);
	EtlWriter writer = {.sink = sink, .step = step, .result.kept = list_copy(sink->kept)};

	if (etl_sink_is_outside(sink))
		return writer;
	writer.change = etl_change_of_table(name, shape);
	writer.schema = writer.change->after->schema;
	writer.namespace = get_namespace_oid(writer.schema, false);
	writer.table_sql = etl_table_sql(name);
	return writer;
}

/*
 * Returns what has been written in an outside sink's dialect, and notes the table's shape after it.
 * It requires a resync if the engine cannot alter the table so.
 */
static List *
outside_statements_of(EtlWriter *writer)
{
	EtlObservation *table = writer->table->observation;
	List *steps = NIL;
	ListCell *cell;

	for (int phase = ETL_PHASE_RELEASE; phase <= ETL_PHASE_FINISH; phase++)
	{
		EtlObservation *next = etl_outside_table_after(table, writer->phases[phase]);

		if (etl_observation_shape(next)->root.children == NIL)
			etl_require_resync(writer, "none of the sink's columns would be left");
		steps = list_concat(steps,
							etl_outside_steps(etl_sink_working_table(writer->sink), table, next));
		table = next;
	}
	foreach(cell, steps)
	{
		const EtlDdlStep *step = lfirst(cell);
		const char *note = step->needs_rebuild ? llast(step->notes) : NULL;

		if (note != NULL)
			etl_require_resync(writer, psprintf("%c%.*s", pg_ascii_tolower(note[0]),
												(int) strlen(note) - 2, note + 1));
		else if (step->destroys_data && writer->alteration == ETL_KEEP_COLUMNS)
			etl_require_decision(writer,
								 "a column's new type may not hold all of its values there");
	}
	writer->result.outside_table = table;
	return writer->result.needs_resync ? NIL : etl_outside_statements(steps);
}

/* Returns what has been written as whole statements, in the order in which they run. */
static List *
statements_of(EtlWriter *writer)
{
	List *statements = NIL;

	for (int phase = 0; phase < ETL_PHASES; phase++)
	{
		const List *parts = writer->phases[phase];

		if (parts == NIL)
			continue;
		if (phase == ETL_PHASE_TYPES)
			statements = list_concat(statements, parts);
		else if (phase == ETL_PHASE_FILL)
			statements = lappend(
				statements, psprintf("UPDATE %s SET %s", writer->table_sql, etl_join(parts, ", ")));
		else if (phase == ETL_PHASE_BACKFILL)
			statements = etl_append_text(statements, etl_backfill_statement(writer));
		else
			statements = list_concat(statements, etl_combined_statements(parts));
		if (phase == ETL_PHASE_RENAME)
			writer->result.last_rename = list_length(statements);
	}
	return statements;
}

/* Returns the statements that create a sink's table, and its enums, in the step's new shape. */
EtlSinkDdl
etl_sink_create_ddl(const EtlSink *sink, const EtlStep *step)
{
	EtlShape *shape = etl_shape_create();
	EtlWriter writer = begin_writing(sink, step, shape);
	ListCell *cell;

	Assert(step->after != NULL);
	foreach(cell, step->after->shape->root.children)
		shape->root.children = lappend(shape->root.children, etl_new_column(&writer, lfirst(cell)));
	if (etl_sink_is_outside(sink))
	{
		writer.result.outside_table =
			etl_outside_table(sink->name, shape->root.children, step->after);
		writer.result.statements = etl_outside_statements(
			etl_outside_steps(etl_sink_working_table(sink), NULL, writer.result.outside_table));
		if (writer.result.statements == NIL)
			ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					errmsg("sink %s would have no columns", sink->name));
		return writer.result;
	}
	shape->constraints = step->after->shape->constraints;
	etl_write_operation(&writer, ETL_PHASE_ADD, (EtlOperation){ETL_OP_CREATE_TABLE});
	writer.result.statements = statements_of(&writer);
	return writer.result;
}

/* Returns whether the schema's format can say what its primary key is. */
static bool
states_key(const EtlProjection *projection)
{
	return (projection->shape->unstated & ETL_FACET(ETL_FACET_KEY)) == 0;
}

/* Returns whether the table's primary key has exactly the columns of these names. */
static bool
has_key(const EtlTable *table, const List *columns)
{
	const List *key = etl_shape_key(table->shape);
	ListCell *cell;

	foreach(cell, columns)
	{
		if (!list_member_ptr(
				key, etl_field_child(&table->shape->root, ((EtlField *) lfirst(cell))->name)))
			return false;
	}
	return list_length(key) == list_length(columns);
}

/*
 * Returns whether the primary key has other columns after the step, or other values in them.  A
 * schema that cannot state a key leaves the table's as it is.
 */
bool
etl_key_changes(const EtlStep *step, const EtlMatch *match, const EtlTable *table)
{
	bool is_stated = states_key(step->after);
	ListCell *cell;

	if (!states_key(step->before))
		return step->after->key != NIL && !has_key(table, NIL) && !has_key(table, step->after->key);
	foreach(cell, step->before->key)
	{
		const EtlField *column = etl_successor(match, lfirst(cell));

		if (column == NULL || (is_stated && !list_member_ptr(step->after->key, column)) ||
			etl_field_replaced(match, lfirst(cell), column))
			return true;
	}
	return is_stated && list_length(step->before->key) != list_length(step->after->key);
}

/*
 * Returns whether the table's primary key is the one that it had from the source, and not one
 * of its owner's choosing.
 */
bool
etl_has_source_key(const EtlTable *table, const EtlStep *step)
{
	return !states_key(step->before) || has_key(table, step->before->key);
}

/* Writes the DDL that gives an empty shadow table the source's new primary key. */
static void
write_new_key(EtlWriter *writer)
{
	const EtlConstraint *key = etl_shape_constraint(writer->table->shape, ETL_PRIMARY_KEY);

	/* A key of the owner's own choosing stays, unless replication has to find rows by it. */
	if (key != NULL && writer->step->announced == NULL &&
		!etl_has_source_key(writer->table, writer->step))
		return;
	if (key != NULL)
		etl_write_operation(writer, ETL_PHASE_RELEASE,
							(EtlOperation){ETL_OP_DROP_CONSTRAINT, .old_constraint = key});
	if ((key = etl_shape_constraint(writer->step->after->shape, ETL_PRIMARY_KEY)) != NULL)
		etl_write_operation(writer, ETL_PHASE_FINISH,
							(EtlOperation){ETL_OP_ADD_CONSTRAINT, .constraint = key});
}

/*
 * Drops a column that nothing will fill any more, or else keeps it, nullable and without a
 * default.
 */
static void
retire(EtlWriter *writer, const EtlField *present, bool drop)
{
	if (etl_is_computed(present))
		etl_write_ordinary(writer, present);
	writer->result.kept = etl_without_name(writer->result.kept, present->name);
	if (drop)
	{
		etl_write_operation(writer, ETL_PHASE_RETIRE,
							(EtlOperation){ETL_OP_DROP_COLUMN, .old_column = present});
		*etl_map_slot(writer->columns, present->name) = NULL;
		return;
	}
	if (present->nullability == ETL_NOT_NULL)
		etl_write_nullable(writer, ETL_PHASE_RETIRE, present);
	if (etl_field_default(present) != NULL)
		etl_write_default(writer, ETL_PHASE_RETIRE, present, NULL);
	writer->result.kept = etl_append_text(writer->result.kept, present->name);
}

static void
write_rename(EtlWriter *writer, const EtlField *present, const char *name)
{
	etl_write_operation(writer, ETL_PHASE_RENAME,
						(EtlOperation){ETL_OP_RENAME_COLUMN, .old_column = present,
									   .column = etl_column_named(present, name)});
	*etl_map_slot(writer->columns, present->name) = NULL;
	*etl_map_slot(writer->columns, name) = unconstify(EtlField *, present);
	*etl_map_slot(writer->names, name) = unconstify(EtlField *, present);
}

/* Frees a name for other values.  The old ones stay, under the last version that had them. */
static void
set_aside(EtlWriter *writer, const EtlField *present, bool is_ours)
{
	bool drop = writer->alteration == ETL_RESHAPE_EMPTY ||
				(is_ours && writer->alteration == ETL_DROP_COLUMNS);
	const char *name;

	etl_require_decision(writer, "the sink's column %s holds other values than the source's",
						 quote_identifier(present->name));
	if (is_ours || drop)
		retire(writer, present, drop);
	if (drop)
		return;
	name = etl_derive_name(present->name, psprintf("_v%d", writer->step->from_version),
						   etl_column_name_is_taken, writer->names);
	write_rename(writer, present, name);
	if (is_ours)
		writer->result.kept =
			etl_append_text(etl_without_name(writer->result.kept, present->name), name);
}

/*
 * Returns whether the source's column has new values in its old rows, so that the sink's cannot
 * simply carry on.
 */
static bool
has_other_values(const EtlWriter *writer, const EtlField *old, const EtlField *column,
				 const EtlField *present)
{
	bool recomputed = etl_is_computed(old) && etl_is_computed(column) && old->expression != NULL &&
					  column->expression != NULL &&
					  strcmp(old->expression->logical, column->expression->logical) != 0;

	/* Release 0.1.0 computed it in this database's locale. */
	if (writer->alteration == ETL_RESHAPE_EMPTY && etl_is_computed(present) &&
		etl_has_other_locale(etl_origin(writer->step->after, column)))
		return true;

	/* An empty column can stay, and keep its indexes and grants. */
	if (writer->alteration == ETL_RESHAPE_EMPTY && !etl_is_computed(present) &&
		!etl_is_computed(column))
		return false;
	return recomputed || (etl_is_computed(column) && !etl_is_computed(old)) ||
		   etl_field_replaced(writer->match, old, column);
}

/*
 * Returns whether a column of the sink's own cannot be taken for the source's new one of the
 * same name.  Replication sends neither generated values, nor a new column's value in old rows.
 */
static bool
would_stay_wrong(const EtlWriter *writer, const EtlField *column, const EtlField *namesake)
{
	const EtlAnnouncement *announced = writer->step->announced;

	return announced != NULL &&
		   (etl_is_computed(column) || etl_is_computed(namesake) ||
			(writer->alteration != ETL_RESHAPE_EMPTY &&
			 etl_lists_name(announced->defaulted, etl_origin(writer->step->after, column)->name)));
}

/*
 * Writes the DDL for one column of the new schema: it alters, renames, adopts or adds a column
 * of the sink.
 */
static void
follow_column(EtlWriter *writer, const EtlField *column)
{
	const EtlField *old = writer->match != NULL ? etl_predecessor(writer->match, column) : NULL;
	const EtlField *present = old != NULL ? etl_map_get(writer->columns, old->name) : NULL;
	const EtlField *namesake = etl_map_get(writer->columns, column->name);
	bool namesake_is_kept = etl_lists_name(writer->result.kept, column->name);
	bool has_jobs_rows = writer->match != NULL && writer->step->announced == NULL &&
						 writer->alteration != ETL_RESHAPE_EMPTY;

	if (has_jobs_rows && old != NULL && present == NULL && namesake == NULL)
		etl_require_decision(writer, "the sink's column %s was dropped or renamed by hand",
							 quote_identifier(old->name));
	if (present != NULL && has_other_values(writer, old, column, present))
	{
		set_aside(writer, present, true);
		present = NULL;
		namesake = etl_map_get(writer->columns, column->name);
	}
	if (namesake != NULL && namesake != present &&
		(present != NULL || namesake_is_kept || would_stay_wrong(writer, column, namesake)))
	{
		set_aside(writer, namesake, namesake_is_kept);
		namesake = NULL;
	}
	if (present != NULL && namesake == NULL)
		write_rename(writer, present, column->name);

	/* A namesake that is left was added or renamed by the owner, ahead of the source. */
	if (present != NULL || namesake != NULL)
		etl_alter_column(writer, old, column, present != NULL ? present : namesake);
	else
		etl_write_addition(writer, column);
	if (has_jobs_rows && old == NULL && namesake != NULL)
		etl_adopt_namesake(writer, column, namesake);
}

/*
 * Drops or keeps the columns that the source has lost.  A shadow table also drops those that
 * were kept before.
 */
static void
retire_removed_columns(EtlWriter *writer)
{
	ListCell *cell;

	if (writer->alteration == ETL_RESHAPE_EMPTY)
	{
		foreach(cell, writer->sink->kept)
		{
			const EtlField *present = etl_map_get(writer->columns, lfirst(cell));

			if (present != NULL)
				retire(writer, present, true);
		}
	}
	if (writer->match == NULL)
		return;
	foreach(cell, writer->step->before->shape->root.children)
	{
		const EtlField *old = lfirst(cell);
		const EtlField *present = etl_map_get(writer->columns, old->name);

		if (present != NULL && etl_successor(writer->match, old) == NULL)
			retire(writer, present, writer->alteration != ETL_KEEP_COLUMNS);
	}
}

static void
index_columns(EtlMap *map, const EtlShape *shape)
{
	ListCell *cell;

	foreach(cell, shape->root.children)
		*etl_map_slot(map, ((EtlField *) lfirst(cell))->name) = lfirst(cell);
}

/*
 * Returns the statements that take the table through the step, and whether they need a person
 * or a resync.  "alteration" says what becomes of the columns that the source has lost.
 */
EtlSinkDdl
etl_sink_alter_ddl(const EtlSink *sink, const EtlStep *step, const EtlTable *table,
				   EtlAlteration alteration)
{
	EtlWriter writer = begin_writing(sink, step, table->shape);
	const EtlChange *unsafe = etl_unsafe_change(step);
	ListCell *cell;

	if (unsafe != NULL)
		etl_require_decision(&writer, "%s", etl_change_summary(unsafe));
	if (step->after == NULL)
		return writer.result;
	writer.table = table;
	writer.alteration = alteration;
	writer.match = step->before ? etl_match_shapes(step->before->shape, step->after->shape) : NULL;
	writer.columns = etl_map_create(list_length(table->shape->root.children));
	writer.names = etl_map_create(list_length(table->shape->root.children));
	index_columns(writer.columns, table->shape);
	index_columns(writer.names, table->shape);
	index_columns(writer.names, step->after->shape);

	if (writer.match != NULL && etl_key_changes(step, writer.match, table) &&
		alteration != ETL_RESHAPE_EMPTY)
	{
		etl_require_resync(&writer, "the primary key changed");
		return writer.result;
	}
	retire_removed_columns(&writer);
	foreach(cell, step->after->shape->root.children)
		follow_column(&writer, lfirst(cell));
	if (alteration == ETL_RESHAPE_EMPTY &&
		(step->announced != NULL || etl_key_changes(step, writer.match, table)))
		write_new_key(&writer);
	if (!writer.result.needs_resync)
		writer.result.statements =
			etl_sink_is_outside(sink) ? outside_statements_of(&writer) : statements_of(&writer);
	return writer.result;
}

/*
 * Returns the DDL of a step that nobody has decided yet.  It drops columns only if the sink's
 * options say so, and nothing else in the step needs a person.
 */
EtlSinkDdl
etl_sink_proposed_ddl(const EtlSink *sink, const EtlStep *step, const EtlTable *table)
{
	EtlSinkDdl ddl = etl_sink_alter_ddl(sink, step, table, ETL_KEEP_COLUMNS);

	if (ddl.pause_reason == NULL && step->options.on_column_drop == ETL_ON_DROP_FOLLOW)
		ddl = etl_sink_alter_ddl(sink, step, table, ETL_DROP_COLUMNS);
	if (ddl.pause_reason == NULL && ddl.statements != NIL && !step->options.auto_apply)
		ddl.pause_reason = "auto_apply is off";
	return ddl;
}
