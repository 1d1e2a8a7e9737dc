/* Making a column that a sink already has follow its source's: type, default and NOT NULL. */
#include "postgres.h"

#include "diff/lattice.h"
#include "parser/parse_coerce.h"
#include "sink/outside_table.h"
#include "sink/writer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* Returns how the column's values get into the new type, by the casts that the catalog has. */
static EtlConversion
conversion(const EtlWriter *writer, const EtlField *present, const EtlColumnType *type)
{
	Oid from = get_atttype(writer->table->relation->relid, (AttrNumber) present->source_id);
	Oid to = etl_column_type_oid(type);

	if (writer->alteration == ETL_RESHAPE_EMPTY)
		return ETL_CONVERT_NO_ROWS;
	if (OidIsValid(to) && can_coerce_type(1, &from, &to, COERCION_ASSIGNMENT))
		return ETL_CONVERT_BY_ASSIGNMENT;
	if (etl_becomes_json(type))
		return ETL_CONVERT_TO_JSON;
	if (OidIsValid(to) && can_coerce_type(1, &from, &to, COERCION_EXPLICIT))
		return ETL_CONVERT_BY_CAST;
	return ETL_CONVERT_BY_TYPES;
}

/* Gives the sink's column "present" another type, and drops its default. */
static void
write_conversion(EtlWriter *writer, const EtlField *column, const EtlField *present,
				 const EtlColumnType *type)
{
	EtlField *new = etl_column_of_type(column->name, type);

	if (etl_is_computed(present) && etl_is_computed(column))
		new->generation = present->generation;
	writer->result.retyped = lappend(writer->result.retyped, unconstify(EtlField *, present));
	etl_write_operation(writer, ETL_PHASE_ALTER,
						(EtlOperation){ETL_OP_SET_TYPE, .old_column = present, .column = new,
									   .conversion = conversion(writer, present, type)});
}

/*
 * Has a column whose type changes copied from the source again.  The source's own conversion
 * may have given other values than the sink's will. "hazard" says how, if that is likely.
 */
static void
copy_converted(EtlWriter *writer, const EtlField *column, const EtlColumnType *type,
			   const char *hazard)
{
	const char *name = quote_identifier(column->name);
	bool is_key = list_member_ptr(writer->step->after->key, column);
	const char *obstacle = is_key ? NULL : etl_write_backfill(writer, column, type);

	if (hazard == NULL || !etl_holds_local_rows(writer))
		return;
	if (is_key)
		etl_require_resync(writer, psprintf("key column %s may have other values by now", name));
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

	if (etl_column_type_is_enum(&has) && etl_column_type_is_enum(&wanted) &&
		has.is_array == wanted.is_array)
	{
		EtlLabels labels = etl_write_labels(writer, old, column, present, &wanted);

		if (labels.needs_new_type)
			write_conversion(writer, column, present, &wanted);
		if (labels.rows_differ)
			copy_converted(writer, column, &wanted, "keep their labels");
		return labels.needs_new_type;
	}

	if (in_step && wanted.converted && etl_column_types_equal(&has, &wanted) &&
		etl_holds_local_rows(writer) && has_new_spelling(writer, old, column))
		copy_converted(writer, column, &wanted, "keep the old names");

	/* A column that was already wider than the source's is so by someone's choice. */
	if (etl_column_types_equal(&has, &wanted) ||
		(holds && (!in_step || change == ETL_TYPES_UNSTATED)))
		return false;

	etl_write_new_type(writer, column, &wanted);
	write_conversion(writer, column, present, &wanted);
	if ((in_step && change == ETL_TYPES_WIDER) || (in_step && holds && change == ETL_TYPES_SAME) ||
		(has.is_array == wanted.is_array &&
		 etl_type_relation(&has.element, &wanted.element) == ETL_TYPES_WIDER))
		return true;
	etl_require_decision(writer, "the sink's column %s is of type %s, and the source's needs %s",
						 quote_identifier(column->name), present->physical_type,
						 etl_sink_type_sql(&wanted));
	if (change != ETL_TYPES_NARROWER && writer->alteration != ETL_RESHAPE_EMPTY &&
		!etl_is_computed(present))
		copy_converted(writer, column, &wanted,
					   depends_on_time_zone(has.element.kind, wanted.element.kind)
						   ? "be converted in UTC"
						   : NULL);
	return true;
}

/*
 * Does the same for an outside sink, whose columns have the source's logical types.  Its old rows
 * can only be converted there, so where the source's may differ by now, a person decides.
 */
static bool
write_outside_type(EtlWriter *writer, const EtlField *old, const EtlField *column,
				   const EtlField *present)
{
	const EtlSinkOptions *options = &writer->step->options;
	EtlField *new = etl_outside_column(column, options);
	bool in_step = old != NULL && etl_type_keeps_values(present, etl_outside_column(old, options));
	bool holds = etl_type_keeps_values(new, present);
	bool is_wider = etl_type_keeps_values(present, new);

	if (old != NULL && has_new_spelling(writer, old, column))
	{
		etl_require_resync(writer, psprintf("old rows have other labels or names in column %s",
											quote_identifier(column->name)));
		return false;
	}

	/* A wider column keeps the rows that it has, as after a rejected change. */
	if (holds && (is_wider || !in_step))
		return false;
	if (!is_wider)
	{
		etl_require_decision(writer,
							 "the sink's column %s is of type %s, and the source's needs %s",
							 quote_identifier(column->name), etl_type_text(&present->type),
							 etl_type_text(&new->type));
		if (!holds)
			copy_converted(writer, column, NULL, "be converted by the sink's engine");
	}
	if (is_wider && etl_constant_value(etl_field_default(column)) != NULL)
		new->expression = present->expression;
	etl_write_operation(writer, ETL_PHASE_ALTER,
						(EtlOperation){ETL_OP_SET_TYPE,
									   .old_column = etl_column_named(present, column->name),
									   .column = new});
	return true;
}

/* The shape's text has the table's schema taken off its names. */
static EtlExpression *
own_default(const EtlWriter *writer, const EtlField *present)
{
	List *texts = etl_query_texts(
		"SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef "
		"WHERE adrelid = $1::regclass AND adnum = $2::smallint",
		list_make2(unconstify(char *, writer->table_sql), psprintf("%u", present->source_id)));

	return texts != NIL ? etl_expression(linitial(texts), linitial(texts)) : NULL;
}

/*
 * Writes the DDL that makes the column's default follow the source's.  A change of type has
 * dropped the default, so then it is set again.
 */
static void
write_default(EtlWriter *writer, const EtlField *old, const EtlField *column,
			  const EtlField *present, bool retyped)
{
	const EtlField *renamed = etl_column_named(present, column->name);
	const EtlExpression *own = etl_field_default(present);
	const char *had = old != NULL ? etl_constant_value(etl_field_default(old)) : NULL;
	bool changed =
		old != NULL && !etl_same_text(had, etl_constant_value(etl_field_default(column)));
	EtlColumnType type = etl_wanted_type(writer, column);
	const char *constant;

	if (present->generation != ETL_NOT_GENERATED || (!changed && !retyped))
		return;

	/* A default that did not come from the source is the owner's. */
	if (own != NULL && !etl_sink_is_outside(writer->sink) &&
		(had == NULL || etl_constant_value(own) == NULL))
	{
		if (retyped)
			etl_write_default(writer, ETL_PHASE_FINISH, renamed, own_default(writer, present));
		return;
	}

	/* A label that is added to an enum cannot be used before it commits. */
	if (!retyped && etl_column_type_is_enum(&type))
	{
		type = etl_column_type(present, false);
		type.element.labels = list_concat_copy(type.element.labels, writer->renamed_labels);
	}
	if ((constant = etl_sink_default(writer, column, &type)) != NULL || (own != NULL && !retyped))
		etl_write_default(writer, ETL_PHASE_FINISH, renamed, etl_constant_default(constant));
}

/*
 * Writes the DDL that makes an existing column of the sink follow the source's.  NOT NULL is
 * only ever lifted: the sink may keep rows that the source has mended or deleted.
 */
void
etl_alter_column(EtlWriter *writer, const EtlField *old, const EtlField *column,
				 const EtlField *present)
{
	bool retyped;

	if (etl_is_computed(present) && old != NULL && etl_is_computed(old) && !etl_is_computed(column))
		etl_write_ordinary(writer, present);
	retyped = etl_sink_is_outside(writer->sink) ? write_outside_type(writer, old, column, present)
												: write_type(writer, old, column, present);
	write_default(writer, old, column, present, retyped);
	if (present->nullability == ETL_NOT_NULL && column->nullability == ETL_NULLABLE &&
		!list_member_ptr(writer->step->after->key, column) &&
		(old != NULL ? old->nullability != ETL_NULLABLE
					 : !list_member_ptr(etl_shape_key(writer->table->shape), present)))
		etl_write_nullable(writer, ETL_PHASE_ALTER, etl_column_named(present, column->name));
}
