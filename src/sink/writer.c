/*
 * What the files that write DDL share: the list of statements, the source as it is now, and
 * constants.
 */
#include "postgres.h"

#include "sink/writer.h"
#include "utils/json.h"

/* Adds a statement, clause or assignment to a phase, whichever that phase takes. */
void
etl_write_sql(EtlWriter *writer, EtlDdlPhase phase, const char *format, ...)
{
	va_list arguments;

	Assert(phase < ETL_PHASES);
	va_start(arguments, format);
	writer->phases[phase] = lappend(writer->phases[phase], etl_vformat(format, arguments));
	va_end(arguments);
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
 * Returns a value, as the source spells it, as a literal for a sink's column of that type; or
 * NULL if it does not fit.  PostgreSQL's spelling of an array or a composite is not JSON, even
 * where it would pass for it.
 */
const char *
etl_value_sql(const EtlWriter *writer, const EtlField *column, const EtlColumnType *type,
			  const char *value)
{
	if (!etl_becomes_json(type))
		return etl_column_constant(type, value);
	if (column->type.kind == ETL_TYPE_LIST && etl_same_text(value, "{}"))
		return "'[]'";
	return writer->step->after->is_local ? NULL : etl_column_constant(type, value);
}

/*
 * Returns the column's default as a literal, or NULL unless it is a constant that fits.  Any
 * other default is code, which would run with the rights of whoever loads the sink.
 */
const char *
etl_default_sql(const EtlWriter *writer, const EtlField *column, const EtlColumnType *type)
{
	const EtlExpression *expression = etl_field_default(column);
	const char *value = etl_constant_value(expression);
	StringInfoData json;

	if (value == NULL || !etl_becomes_json(type) || column->type.kind != ETL_TYPE_UNION ||
		expression->printed[0] != '\'' || value[0] == '[' || value[0] == '{')
		return etl_value_sql(writer, column, type, value);
	initStringInfo(&json);
	escape_json(&json, value);
	return etl_literal(json.data);
}
