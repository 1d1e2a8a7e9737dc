/*
 * What the files that write DDL share: the list of statements, the source as it is now, and
 * constants.
 */
#include "postgres.h"

#include "sink/writer.h"
#include "utils/json.h"

void
etl_write_sql(EtlWriter *writer, EtlDdlPhase phase, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	writer->phases[phase] = lappend(writer->phases[phase], etl_vformat(format, arguments));
	va_end(arguments);
}

/* The first doubt is the one that is shown. */
void
etl_require_decision(EtlWriter *writer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (writer->result.pause_reason == NULL)
		writer->result.pause_reason = etl_vformat(format, arguments);
	va_end(arguments);
}

/* Most steps never need it, and so never wait for the source's lock. */
const EtlSource *
etl_writer_source(EtlWriter *writer)
{
	if (!writer->source_opened && writer->step->announced == NULL)
		writer->source = etl_source_open(writer->sink->subject, writer->step->after->source);
	writer->source_opened = true;
	return writer->source;
}

const EtlField *
etl_live_column(EtlWriter *writer, const EtlField *column)
{
	return etl_source_column(etl_writer_source(writer), etl_origin(writer->step->after, column));
}

EtlColumnType
etl_wanted_type(const EtlWriter *writer, const EtlField *column)
{
	return etl_sink_type(column, &writer->step->options);
}

/* PostgreSQL's spelling of an array or a composite is not JSON, even where it would pass for it. */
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

/* Any other default is code, which would run with the rights of whoever loads the sink. */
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
