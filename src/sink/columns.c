/* The DDL of new columns, and of the enums that they need. */
#include "postgres.h"

#include "diff/lattice.h"
#include "sink/naming.h"
#include "sink/writer.h"
#include "utils/builtins.h"

EtlColumnType
etl_wanted_type(const EtlWriter *writer, const EtlField *column)
{
	return etl_sink_type(column, &writer->step->options);
}

/* Any other default is code, which would run with the rights of whoever loads the sink. */
const char *
etl_default_sql(const EtlColumnType *type, const EtlField *column)
{
	return etl_column_constant(type, etl_constant_value(etl_field_default(column)));
}

static bool
type_name_is_taken(const char *name, void *context)
{
	EtlWriter *writer = context;

	return etl_lists_name(writer->new_types, name) ||
		   etl_object_name_is_taken(name, &writer->namespace);
}

const char *
etl_type_sql(EtlWriter *writer, const EtlField *column, const EtlColumnType *type)
{
	List *labels = NIL;
	const char *name;
	ListCell *cell;

	if (!etl_column_type_is_enum(type))
		return type->sql;
	name = etl_derive_name(
		psprintf("%s_%s", (char *) llast(etl_subject_parts(writer->sink->name)), column->name), "",
		type_name_is_taken, writer);
	writer->new_types = etl_append_text(writer->new_types, name);
	name = quote_qualified_identifier(writer->schema, name);
	foreach(cell, type->element.labels)
		labels = lappend(labels, etl_literal(lfirst(cell)));
	etl_write(writer, ETL_PHASE_TYPES, "CREATE TYPE %s AS ENUM (%s)", name, etl_join(labels, ", "));
	etl_write(writer, ETL_PHASE_TYPES, "COMMENT ON TYPE %s IS '" ETL_SINK_TYPE_COMMENT "'", name);
	return type->is_array ? psprintf("%s[]", name) : name;
}

/* In PostgreSQL a label leaves a type only by being renamed, and it keeps its place then. */
static List *
rename_labels(EtlWriter *writer, const char *type, List *labels, const List *before,
			  const List *after)
{
	ListCell *old;
	ListCell *label;

	if (list_length(before) != list_length(after))
		return labels;
	forboth(old, before, label, after)
	{
		if (etl_lists_name(after, lfirst(old)) || etl_lists_name(labels, lfirst(label)) ||
			!etl_lists_name(labels, lfirst(old)))
			continue;
		etl_write(writer, ETL_PHASE_TYPES, "ALTER TYPE %s RENAME VALUE %s TO %s", type,
				  etl_literal(lfirst(old)), etl_literal(lfirst(label)));
		labels = lappend(etl_without_name(labels, lfirst(old)), lfirst(label));
		writer->renamed_labels = lappend(writer->renamed_labels, lfirst(label));
	}
	return labels;
}

/* A label that the source has lost stays, because old rows may have it. */
void
etl_write_labels(EtlWriter *writer, const EtlField *old, const EtlField *column,
				 const EtlField *present)
{
	Oid oid = etl_element_type_of(writer->table->relation->relid, present->name);
	const List *wanted = etl_wanted_type(writer, column).element.labels;
	List *labels = etl_column_type(present, false).element.labels;
	const char *type = format_type_be_qualified(oid);
	ListCell *cell;

	if (etl_source_uses_type(etl_writer_source(writer), oid))
		return;

	/* During a resync the old table has this type too, and its readers expect the old labels. */
	if (old != NULL && writer->step->after->is_local && writer->sink->shadow == NULL &&
		etl_same_text(old->physical_type, column->physical_type))
		labels = rename_labels(writer, type, labels, etl_wanted_type(writer, old).element.labels,
							   wanted);
	foreach(cell, wanted)
	{
		int index = foreach_current_index(cell);
		const char *place = "";

		if (etl_lists_name(labels, lfirst(cell)))
			continue;
		if (index > 0)
			place = psprintf(" AFTER %s", etl_literal(list_nth(wanted, index - 1)));
		else if (labels != NIL)
			place = psprintf(" BEFORE %s", etl_literal(linitial(labels)));

		/* Another column may have the same type. */
		etl_write(writer, ETL_PHASE_TYPES, "ALTER TYPE %s ADD VALUE IF NOT EXISTS %s%s", type,
				  etl_literal(lfirst(cell)), place);
	}
}

static const char *
quoted_name(const EtlField *field, void *context)
{
	return quote_identifier(field->name);
}

static bool
source_computes_alike(EtlWriter *writer, const EtlField *column)
{
	const EtlField *live = etl_live_column(writer, column);

	return live != NULL && etl_is_computed(live) && live->expression != NULL &&
		   strcmp(live->expression->printed, column->expression->printed) == 0 &&
		   etl_can_compute(writer->source->relation->relid, live,
						   writer->step->options.enums_as_text);
}

/* NULL unless the sink can compute the same values.  A source announces only such columns. */
static const char *
computation(EtlWriter *writer, const EtlField *column)
{
	if (!etl_is_computed(column) || column->expression == NULL ||
		writer->step->options.load_generated ||
		(writer->step->announced == NULL && !source_computes_alike(writer, column)))
		return NULL;
	return psprintf(" GENERATED ALWAYS AS (%s) STORED",
					etl_expression_render(column->expression, quoted_name, NULL));
}

static const char *
definition(const EtlField *column, const char *type_sql, bool not_null, const char *constant)
{
	return psprintf("%s %s%s%s%s", quote_identifier(column->name), type_sql,
					not_null ? " NOT NULL" : "", constant != NULL ? " DEFAULT " : "",
					constant != NULL ? constant : "");
}

const char *
etl_column_definition(EtlWriter *writer, const EtlField *column)
{
	EtlColumnType type = etl_wanted_type(writer, column);
	const char *computed = computation(writer, column);

	return psprintf("%s%s",
					definition(column, etl_type_sql(writer, column, &type),
							   column->nullability == ETL_NOT_NULL, etl_default_sql(&type, column)),
					computed != NULL ? computed : "");
}

/* The source may have widened it since, and a backfill reads the source as it is now. */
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

/* It is NOT NULL only if a job that does not know it yet can still insert. */
void
etl_write_addition(EtlWriter *writer, const EtlField *column)
{
	const char *name = quote_identifier(column->name);
	bool computed = computation(writer, column) != NULL;
	const char *type_sql;
	const char *constant;
	EtlColumnType type;
	EtlOldRows old_rows;

	if (writer->alteration == ETL_RESHAPE_EMPTY)
	{
		etl_write(writer, computed ? ETL_PHASE_FINISH : ETL_PHASE_ADD, "ADD COLUMN %s",
				  etl_column_definition(writer, column));
		return;
	}
	type = type_to_add(writer, column);
	type_sql = etl_type_sql(writer, column, &type);
	if (computed)
	{
		etl_write(writer, ETL_PHASE_FINISH, "ADD COLUMN %s %s%s", name, type_sql,
				  computation(writer, column));
		return;
	}
	constant = etl_default_sql(&type, column);
	old_rows = etl_fill_old_rows(writer, column, &type, type_sql);
	etl_write(writer, ETL_PHASE_ADD, "ADD COLUMN %s",
			  definition(column, type_sql,
						 column->nullability == ETL_NOT_NULL && constant != NULL &&
							 old_rows.constant != NULL && !old_rows.backfilled,
						 old_rows.constant));
	if (constant == NULL && old_rows.constant != NULL)
		etl_write(writer, ETL_PHASE_FINISH, "ALTER COLUMN %s DROP DEFAULT", name);
	else if (!etl_same_text(constant, old_rows.constant))
		etl_write(writer, ETL_PHASE_FINISH, "ALTER COLUMN %s SET DEFAULT %s", name, constant);
}
