/*
 * From a step to statements.
 *
 * The source's changes say which columns to look at, and whether a person is
 * needed.  What to run comes from comparing each column with the table as it
 * is, which may differ from the source's old schema: through a rejected change,
 * a kept column or its owner's own DDL.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "diff/lattice.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "sink/locale.h"
#include "sink/naming.h"
#include "sink/writer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

static void
require_resync(EtlWriter *writer, const char *cause)
{
	writer->result.pause_reason = psprintf("%s, so the rows have to be loaded again", cause);
	writer->result.needs_resync = true;
}

static EtlWriter
begin_writing(const EtlSink *sink, const EtlStep *step)
{
	const char *name = etl_sink_working_table(sink);
	const char *schema = linitial(etl_subject_parts(name));

	return (EtlWriter){.sink = sink,
					   .step = step,
					   .schema = schema,
					   .namespace = get_namespace_oid(schema, false),
					   .table_sql = etl_table_sql(name),
					   .result.kept = list_copy(sink->kept)};
}

static const char *
key_sql(const List *key)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, key)
		names = etl_append_text(names, quote_identifier(((EtlField *) lfirst(cell))->name));
	return psprintf("PRIMARY KEY (%s)", etl_join(names, ", "));
}

/* Returns the statements that create a sink's table, and its enums, in the step's new shape. */
EtlSinkDdl
etl_sink_create_ddl(const EtlSink *sink, const EtlStep *step)
{
	EtlWriter writer = begin_writing(sink, step);
	List *parts = NIL;
	ListCell *cell;

	Assert(step->after != NULL);
	foreach(cell, step->after->shape->root.children)
		parts = etl_append_text(parts, etl_column_definition(&writer, lfirst(cell)));
	if (step->after->key != NIL)
		parts = etl_append_text(parts, key_sql(step->after->key));
	writer.result.statements =
		lappend(writer.phases[ETL_PHASE_TYPES],
				psprintf("CREATE TABLE %s (%s)", writer.table_sql, etl_join(parts, ", ")));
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
		etl_write_sql(writer, ETL_PHASE_RELEASE, "DROP CONSTRAINT %s", quote_identifier(key->name));
	if (writer->step->after->key != NIL)
		etl_write_sql(writer, ETL_PHASE_FINISH, "ADD %s", key_sql(writer->step->after->key));
}

/*
 * Drops a column that nothing will fill any more, or else keeps it, nullable and without a
 * default.
 */
static void
retire(EtlWriter *writer, const EtlField *present, bool drop)
{
	const char *name = quote_identifier(present->name);

	if (etl_is_computed(present))
		etl_write_sql(writer, ETL_PHASE_RELEASE, "ALTER COLUMN %s DROP EXPRESSION", name);
	writer->result.kept = etl_without_name(writer->result.kept, present->name);
	if (drop)
	{
		etl_write_sql(writer, ETL_PHASE_RETIRE, "DROP COLUMN %s", name);
		*etl_map_slot(writer->columns, present->name) = NULL;
		return;
	}
	if (present->nullability == ETL_NOT_NULL)
		etl_write_sql(writer, ETL_PHASE_RETIRE, "ALTER COLUMN %s DROP NOT NULL", name);
	if (etl_field_default(present) != NULL)
		etl_write_sql(writer, ETL_PHASE_RETIRE, "ALTER COLUMN %s DROP DEFAULT", name);
	writer->result.kept = etl_append_text(writer->result.kept, present->name);
}

static void
write_rename(EtlWriter *writer, const EtlField *present, const char *name)
{
	etl_write_sql(writer, ETL_PHASE_RENAME, "ALTER TABLE %s RENAME COLUMN %s TO %s",
				  writer->table_sql, quote_identifier(present->name), quote_identifier(name));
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
 * Returns the USING clause for a change of type, which is empty where an assignment cast
 * exists.  An assignment cast raises an error where an explicit one would cut a string short.
 */
static const char *
conversion(const EtlWriter *writer, const EtlField *present, const EtlColumnType *type,
		   const char *type_sql, const char *name)
{
	Oid from = get_atttype(writer->table->relation->relid, (AttrNumber) present->source_id);
	Oid to = etl_column_type_oid(type);

	if (writer->alteration == ETL_RESHAPE_EMPTY)
		return " USING NULL";
	if (OidIsValid(to) && can_coerce_type(1, &from, &to, COERCION_ASSIGNMENT))
		return "";
	if (etl_becomes_json(type))
		return psprintf(" USING to_jsonb(%s)", name);
	if (OidIsValid(to) && can_coerce_type(1, &from, &to, COERCION_EXPLICIT))
		return psprintf(" USING %s::%s", name, type_sql);
	if (type->is_array || present->children != NIL)
		return psprintf(" USING %s::text::%s", name, type_sql);
	return psprintf(" USING %s",
					etl_postgresql_cast(name, &present->type, &type->element, type_sql, false));
}

static void
write_conversion(EtlWriter *writer, const EtlField *column, const EtlField *present,
				 const EtlColumnType *type, const char *type_sql)
{
	const char *name = quote_identifier(column->name);

	if (etl_field_default(present) != NULL)
		etl_write_sql(writer, ETL_PHASE_ALTER, "ALTER COLUMN %s DROP DEFAULT", name);
	etl_write_sql(writer, ETL_PHASE_ALTER, "ALTER COLUMN %s TYPE %s%s", name, type_sql,
				  etl_is_computed(present) && etl_is_computed(column)
					  ? ""
					  : conversion(writer, present, type, type_sql, name));
}

/*
 * Has a column whose type changes copied from the source again.  The source's own conversion
 * may have given other values than the sink's will. "hazard" says how, if that is likely.
 */
static void
copy_converted(EtlWriter *writer, const EtlField *column, const char *type_sql, const char *hazard)
{
	const char *name = quote_identifier(column->name);
	bool is_key = list_member_ptr(writer->step->after->key, column);
	const char *obstacle = is_key ? NULL : etl_write_backfill(writer, column, type_sql);

	if (hazard == NULL || !etl_holds_local_rows(writer))
		return;
	if (is_key)
		require_resync(writer, psprintf("key column %s may have other values by now", name));
	else if (obstacle != NULL)
	{
		etl_require_decision(writer, "column %s has another type", name);
		writer->result.pause_reason = psprintf("%s; in column %s old rows would %s, because %s",
											   writer->result.pause_reason, name, hazard, obstacle);
	}
}

static bool
depends_on_time_zone(EtlTypeKind from, EtlTypeKind to)
{
	return from != to &&
		   (from == ETL_TYPE_TIMESTAMPTZ || to == ETL_TYPE_TIMESTAMPTZ || to == ETL_TYPE_TIMETZ);
}

/* Returns whether a change's path names this column, or a field inside it. */
static bool
is_within(const char *path, const EtlField *column)
{
	const char *top = etl_field_path(column);
	size_t length = strlen(top);

	return path != NULL && strncmp(path, top, length) == 0 && strchr(".[{", path[length]) != NULL;
}

/* Text and JSON spell out the labels and the inner fields' names, which the source does not store.
 */
static bool
has_new_spelling(const EtlWriter *writer, const EtlField *old, const EtlField *column)
{
	ListCell *cell;

	foreach(cell, writer->step->changes)
	{
		const EtlChange *change = lfirst(cell);

		if (((change->kind == ETL_ENUM_CHANGED && change->impact == ETL_BREAKING) ||
			 (change->kind == ETL_FIELD_RENAMED &&
			  strcmp(change->path, etl_field_path(old)) != 0)) &&
			(is_within(change->path, old) || is_within(change->path, column)))
			return true;
	}
	return false;
}

/*
 * Writes the DDL that gives the sink's column "present" the type that "column" needs, and
 * returns whether its type changes.  "old" is the column before the step, or NULL.
 */
static bool
write_type(EtlWriter *writer, const EtlField *old, const EtlField *column, const EtlField *present)
{
	EtlColumnType wanted = etl_wanted_type(writer, column);
	EtlColumnType has = etl_column_type(present, false);
	EtlColumnType had = old != NULL ? etl_wanted_type(writer, old) : wanted;
	EtlTypeRelation change =
		old != NULL ? etl_type_relation(&old->type, &column->type) : ETL_TYPES_SAME;
	bool holds = etl_column_type_holds(&has, &wanted);
	bool in_step = old != NULL && etl_column_types_equal(&has, &had);
	const char *type_sql;

	if (etl_column_type_is_enum(&has) && etl_column_type_is_enum(&wanted) &&
		has.is_array == wanted.is_array)
	{
		EtlLabels labels = etl_write_labels(writer, old, column, present);

		if (labels.new_type != NULL)
			write_conversion(writer, column, present, &wanted, labels.new_type);
		if (labels.rows_differ)
			copy_converted(writer, column, labels.new_type, "keep their labels");
		return labels.new_type != NULL;
	}

	if (in_step && wanted.converted && etl_column_types_equal(&has, &wanted) &&
		etl_holds_local_rows(writer) && has_new_spelling(writer, old, column))
		copy_converted(writer, column, wanted.sql, "keep the old names");

	/* A column that was already wider than the source's is so by someone's choice. */
	if (etl_column_types_equal(&has, &wanted) ||
		(holds && (!in_step || change == ETL_TYPES_UNSTATED)))
		return false;

	type_sql = etl_type_sql(writer, column, &wanted);
	write_conversion(writer, column, present, &wanted, type_sql);
	if ((in_step && change == ETL_TYPES_WIDER) || (in_step && holds && change == ETL_TYPES_SAME) ||
		(has.is_array == wanted.is_array &&
		 etl_type_relation(&has.element, &wanted.element) == ETL_TYPES_WIDER))
		return true;
	etl_require_decision(writer, "the sink's column %s is of type %s, and the source's needs %s",
						 quote_identifier(column->name), present->physical_type, type_sql);
	if (change != ETL_TYPES_NARROWER && writer->alteration != ETL_RESHAPE_EMPTY &&
		!etl_is_computed(present))
		copy_converted(writer, column, type_sql,
					   depends_on_time_zone(has.element.kind, wanted.element.kind)
						   ? "be converted in UTC"
						   : NULL);
	return true;
}

/* The shape's text has the table's schema taken off its names. */
static const char *
own_default_sql(const EtlWriter *writer, const EtlField *present)
{
	List *texts = etl_query_texts(
		"SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef "
		"WHERE adrelid = $1::regclass AND adnum = $2::smallint",
		list_make2(unconstify(char *, writer->table_sql), psprintf("%u", present->source_id)));

	return texts != NIL ? linitial(texts) : "NULL";
}

/*
 * Writes the DDL that makes the column's default follow the source's.  A change of type has
 * dropped the default, so then it is set again.
 */
static void
write_default(EtlWriter *writer, const EtlField *old, const EtlField *column,
			  const EtlField *present, bool retyped)
{
	const char *name = quote_identifier(column->name);
	const EtlExpression *own = etl_field_default(present);
	const char *had = old != NULL ? etl_constant_value(etl_field_default(old)) : NULL;
	bool changed =
		old != NULL && !etl_same_text(had, etl_constant_value(etl_field_default(column)));
	EtlColumnType type = etl_wanted_type(writer, column);
	const char *constant;

	if (present->generation != ETL_NOT_GENERATED || (!changed && !retyped))
		return;

	/* A default that did not come from the source is the owner's. */
	if (own != NULL && (had == NULL || etl_constant_value(own) == NULL))
	{
		if (retyped)
			etl_write_sql(writer, ETL_PHASE_FINISH, "ALTER COLUMN %s SET DEFAULT %s", name,
						  own_default_sql(writer, present));
		return;
	}

	/* A label that is added to an enum cannot be used before it commits. */
	if (!retyped && etl_column_type_is_enum(&type))
	{
		type = etl_column_type(present, false);
		type.element.labels = list_concat_copy(type.element.labels, writer->renamed_labels);
	}
	if ((constant = etl_default_sql(writer, column, &type)) != NULL)
		etl_write_sql(writer, ETL_PHASE_FINISH, "ALTER COLUMN %s SET DEFAULT %s", name, constant);
	else if (own != NULL && !retyped)
		etl_write_sql(writer, ETL_PHASE_FINISH, "ALTER COLUMN %s DROP DEFAULT", name);
}

/*
 * Writes the DDL that makes an existing column of the sink follow the source's.  NOT NULL is
 * only ever lifted: the sink may keep rows that the source has mended or deleted.
 */
static void
alter_column(EtlWriter *writer, const EtlField *old, const EtlField *column,
			 const EtlField *present)
{
	const char *name = quote_identifier(column->name);

	if (etl_is_computed(present) && old != NULL && etl_is_computed(old) && !etl_is_computed(column))
		etl_write_sql(writer, ETL_PHASE_RELEASE, "ALTER COLUMN %s DROP EXPRESSION",
					  quote_identifier(present->name));
	write_default(writer, old, column, present, write_type(writer, old, column, present));
	if (present->nullability == ETL_NOT_NULL && column->nullability == ETL_NULLABLE &&
		!list_member_ptr(writer->step->after->key, column) &&
		(old != NULL ? old->nullability != ETL_NULLABLE
					 : !list_member_ptr(etl_shape_key(writer->table->shape), present)))
		etl_write_sql(writer, ETL_PHASE_ALTER, "ALTER COLUMN %s DROP NOT NULL", name);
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
		alter_column(writer, old, column, present != NULL ? present : namesake);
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
		if (phase == ETL_PHASE_TYPES || phase == ETL_PHASE_RENAME)
			statements = list_concat(statements, parts);
		else if (phase == ETL_PHASE_FILL)
			statements = lappend(
				statements, psprintf("UPDATE %s SET %s", writer->table_sql, etl_join(parts, ", ")));
		else if (phase == ETL_PHASE_BACKFILL)
			statements = etl_append_text(statements, etl_backfill_statement(writer));
		else
			statements = lappend(statements, psprintf("ALTER TABLE %s %s", writer->table_sql,
													  etl_join(parts, ", ")));
	}
	return statements;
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
	EtlWriter writer = begin_writing(sink, step);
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
		require_resync(&writer, "the primary key changed");
		return writer.result;
	}
	retire_removed_columns(&writer);
	foreach(cell, step->after->shape->root.children)
		follow_column(&writer, lfirst(cell));
	if (alteration == ETL_RESHAPE_EMPTY &&
		(step->announced != NULL || etl_key_changes(step, writer.match, table)))
		write_new_key(&writer);
	if (!writer.result.needs_resync)
		writer.result.statements = statements_of(&writer);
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

/* Raises an error about "what" unless each statement sees all that has committed. */
void
etl_require_read_committed(const char *what)
{
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("%s needs the isolation level READ COMMITTED", what),
				errdetail("At a higher level it would miss what has committed since the "
						  "transaction began."));
}

/*
 * Runs the DDL as the current role, updates the sink in memory, and returns the table's new
 * digest.  The caller holds the sink's lock.
 */
EtlHash
etl_sink_run_ddl(EtlSink *sink, const EtlTable *table, const EtlSinkDdl *ddl)
{
	const EtlTable *after;

	Assert(InSecurityRestrictedOperation());
	if (ddl->reads_source)
		etl_require_read_committed("a backfill");
	etl_table_execute(table, ddl->statements);
	sink->kept = ddl->kept;
	after = etl_table_open(table->relation->subject);
	if (etl_hash_equal(&sink->built, &table->observation->fingerprint))
		sink->built = after->observation->fingerprint;
	return after->digest;
}
