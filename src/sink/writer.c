/*
 * What the files that write DDL share: the lists of operations, the source as it is now, and
 * constants.
 */
#include "postgres.h"

#include "sink/writer.h"
#include "utils/json.h"

/* Adds a statement or an assignment to a phase that takes those. */
void
etl_write_sql(EtlWriter *writer, EtlDdlPhase phase, const char *format, ...)
{
	va_list arguments;

	Assert(phase < ETL_PHASES);
	va_start(arguments, format);
	writer->phases[phase] = lappend(writer->phases[phase], etl_vformat(format, arguments));
	va_end(arguments);
}

/* Adds an operation on the working table to a phase. */
void
etl_write_operation(EtlWriter *writer, EtlDdlPhase phase, EtlOperation operation)
{
	EtlOperation *copy = palloc(sizeof(EtlOperation));

	*copy = operation;
	copy->change = writer->change;
	writer->phases[phase] = lappend(writer->phases[phase], copy);
}

/* Returns a copy of a column, under a name. */
EtlField *
etl_column_named(const EtlField *column, const char *name)
{
	EtlField *copy = palloc(sizeof(EtlField));

	*copy = *column;
	copy->name = name;
	return copy;
}

/* Returns a value as a default, or NULL for NULL. */
EtlExpression *
etl_constant_default(const char *value)
{
	return value != NULL ? etl_constant(value, true) : NULL;
}

/* Gives a column a default, or with NULL drops the one that it has. */
void
etl_write_default(EtlWriter *writer, EtlDdlPhase phase, const EtlField *present,
				  EtlExpression *expression)
{
	EtlField *column = etl_column_named(present, present->name);

	column->expression = expression;
	etl_write_operation(
		writer, phase, (EtlOperation){ETL_OP_SET_DEFAULT, .old_column = present, .column = column});
}

/* Lifts a column's NOT NULL. */
void
etl_write_nullable(EtlWriter *writer, EtlDdlPhase phase, const EtlField *present)
{
	EtlField *column = etl_column_named(present, present->name);

	column->nullability = ETL_NULLABLE;
	etl_write_operation(
		writer, phase,
		(EtlOperation){ETL_OP_SET_NULLABILITY, .old_column = present, .column = column});
}

/* Makes a generated column an ordinary one, which keeps its values. */
void
etl_write_ordinary(EtlWriter *writer, const EtlField *present)
{
	EtlField *column = etl_column_named(present, present->name);

	column->generation = ETL_NOT_GENERATED;
	column->expression = NULL;
	etl_write_operation(
		writer, ETL_PHASE_RELEASE,
		(EtlOperation){ETL_OP_SET_GENERATION, .old_column = present, .column = column});
}

/* Notes that no DDL will do, and why. */
void
etl_require_resync(EtlWriter *writer, const char *cause)
{
	writer->result.pause_reason = psprintf("%s, so the rows have to be loaded again", cause);
	writer->result.needs_resync = true;
}

/* Notes why a person has to decide on this DDL.  Only the first reason is kept. */
void
etl_require_decision(EtlWriter *writer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (writer->result.pause_reason == NULL)
		writer->result.pause_reason = etl_vformat(format, arguments);
	va_end(arguments);
}

/*
 * Returns the subject as it is now, or NULL if it is gone or not in this database.  It is
 * opened on first use, because most steps never need it, and so never wait for its lock.
 */
const EtlSource *
etl_writer_source(EtlWriter *writer)
{
	if (!writer->source_opened && writer->step->announced == NULL)
		writer->source = etl_source_open(writer->sink->subject, writer->step->after->source);
	writer->source_opened = true;
	return writer->source;
}

/*
 * Returns the subject's present column for a column of the step's new projection; or NULL if it
 * is gone, holds other values or is not in this database.
 */
const EtlField *
etl_live_column(EtlWriter *writer, const EtlField *column)
{
	return etl_source_column(etl_writer_source(writer), etl_origin(writer->step->after, column));
}

/* Returns the type that the sink's column should have, under the step's options. */
EtlColumnType
etl_wanted_type(const EtlWriter *writer, const EtlField *column)
{
	return etl_sink_type(column, &writer->step->options);
}

/*
 * Returns a value, as the source spells it, as a sink's column of that type reads it; or
 * NULL if it does not fit.  PostgreSQL's spelling of an array or a composite is not JSON, even
 * where it would pass for it.
 */
const char *
etl_sink_value(const EtlWriter *writer, const EtlField *column, const EtlColumnType *type,
			   const char *value)
{
	if (!etl_becomes_json(type))
		return etl_column_constant(type, value);
	if (etl_sink_is_outside(writer->sink))
		return NULL;
	if (column->type.kind == ETL_TYPE_LIST && etl_same_text(value, "{}"))
		return "[]";
	return writer->step->after->is_local ? NULL : etl_column_constant(type, value);
}

/*
 * Returns the column's default as a value, or NULL unless it is a constant that fits.  Any
 * other default is code, which would run with the rights of whoever loads the sink.
 */
const char *
etl_sink_default(const EtlWriter *writer, const EtlField *column, const EtlColumnType *type)
{
	const EtlExpression *expression = etl_field_default(column);
	const char *value = etl_constant_value(expression);
	StringInfoData json;

	if (value == NULL || etl_sink_is_outside(writer->sink) || !etl_becomes_json(type) ||
		column->type.kind != ETL_TYPE_UNION || expression->printed[0] != '\'' || value[0] == '[' ||
		value[0] == '{')
		return etl_sink_value(writer, column, type, value);
	initStringInfo(&json);
	escape_json(&json, value);
	return json.data;
}
