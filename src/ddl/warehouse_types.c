/* Names, types and defaults, as far as the dialects other than PostgreSQL's treat them alike. */
#include "postgres.h"

#include <math.h>

#include "ddl/expression.h"
#include "ddl/warehouse.h"
#include "miscadmin.h"

#define USUAL_SECOND_DIGITS 6

/* Returns the text between quotes, with that quote doubled inside. */
const char *
etl_quote_doubling(const char *text, char quote)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, quote);
	for (; *text != '\0'; text++)
	{
		if (*text == quote)
			appendStringInfoChar(&out, quote);
		appendStringInfoChar(&out, *text);
	}
	appendStringInfoChar(&out, quote);
	return out.data;
}

/*
 * Does the same for an engine in which a backslash escapes: that is doubled too, and line ends are
 * escaped.  The quote stays doubled, so the text ends in one place even if escapes are turned off.
 */
const char *
etl_quote_escaping(const char *text, char quote)
{
	StringInfoData out;

	initStringInfo(&out);
	for (; *text != '\0'; text++)
	{
		if (*text == '\\' || *text == '\n' || *text == '\r')
			appendStringInfoChar(&out, '\\');
		appendStringInfoChar(&out, *text == '\n' ? 'n' : *text == '\r' ? 'r' : *text);
	}
	return etl_quote_doubling(out.data, quote);
}

/* Returns a name as it was adapted to the engine's rules, and notes if it differs.  "" becomes _.
 */
const char *
etl_adapted_name(EtlDdlWriter *writer, const char *name, const char *adapted)
{
	if (*adapted == '\0')
		adapted = "_";
	if (strcmp(name, adapted) != 0)
		etl_ddl_note(writer, "%s does not allow the name %s: it is %s.", writer->dialect->title,
					 etl_path_of_name(name), etl_path_of_name(adapted));
	return adapted;
}

/* Returns the name of a type that stands in for the field's, and notes that it does. */
const char *
etl_substitute_type(EtlDdlWriter *writer, const EtlField *field, const char *name)
{
	if (field->type.kind != ETL_TYPE_NULL)
		etl_ddl_note(writer, "%s is %s in place of %s.", etl_field_path(field), name,
					 field->type.kind == ETL_TYPE_ENUM ? "an enum" : etl_type_text(&field->type));
	return name;
}

/* Returns the name of a type, and notes what the field loses in it.  "loss" starts with a verb. */
const char *
etl_lossy_type(EtlDdlWriter *writer, const EtlField *field, const char *name, const char *loss)
{
	etl_ddl_note(writer, "%s %s.", etl_field_path(field), loss);
	return name;
}

/* Returns how many digits after the second a field gets, and notes if it has more. */
int
etl_second_digits(EtlDdlWriter *writer, const EtlField *field, int most)
{
	if (field->type.size > most)
		etl_ddl_note(writer, "%s keeps %d of its %d digits after the second.",
					 etl_field_path(field), most, field->type.size);
	return Min(field->type.size < 0 ? USUAL_SECOND_DIGITS : field->type.size, most);
}

/* Returns the width of an integer type, rounded up to a power of two; 64 if it is unstated. */
int
etl_integer_bits(const EtlType *type)
{
	int bits = 8;

	while (bits < (type->size > 0 ? type->size : 64))
		bits *= 2;
	return bits;
}

/*
 * Sets a precision and a scale from 0 to that, which hold a decimal or an integer field.  Returns
 * false if that takes more than "most" digits.  A decimal without a limit gets them all, a quarter
 * of them after the point, and a note.
 */
bool
etl_decimal_digits(EtlDdlWriter *writer, const EtlField *field, int most, int *precision,
				   int *scale)
{
	const EtlType *type = &field->type;

	*scale = Max(type->scale, 0);
	if (type->kind != ETL_TYPE_DECIMAL)
		*precision = (int) (((type->size > 0 ? type->size : 64) - (type->kind == ETL_TYPE_INT)) *
							log10(2.0)) +
					 1;
	else if (type->size > 0)
		*precision = Max(type->size - type->scale, 0) + *scale;
	else
	{
		*precision = most;
		*scale = most / 4;
		etl_ddl_note(writer, "%s keeps %d digits before the point and %d after it.",
					 etl_field_path(field), *precision - *scale, *scale);
	}
	return *precision <= most;
}

/* Returns the types of the fields inside a field, each after its name if it has one. */
const char *
etl_member_types(EtlDdlWriter *writer, const EtlField *field)
{
	List *members = NIL;
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	foreach(cell, field->children)
	{
		const EtlField *member = lfirst(cell);
		const char *type = writer->dialect->type_name(writer, member);

		if (member->name != NULL)
			type = psprintf("%s %s", etl_ddl_name(writer, member->name), type);
		members = etl_append_text(members, type);
	}
	return etl_join(members, ", ");
}

/* Returns the labels of an enum as quoted strings, with commas between them. */
const char *
etl_label_list(EtlDdlWriter *writer, const EtlField *field)
{
	List *labels = NIL;
	ListCell *cell;

	foreach(cell, field->type.labels)
		labels = etl_append_text(labels, writer->dialect->quote_text(lfirst(cell)));
	return etl_join(labels, ", ");
}

/* Returns the type that an operation's column has before it, and notes nothing. */
const char *
etl_old_type_name(const EtlOperation *operation)
{
	EtlDdlWriter *scratch = etl_ddl_writer(operation);

	scratch->table = operation->change->before;
	return scratch->dialect->type_name(scratch, operation->old_column);
}

/*
 * Returns a date or a time without the "+00" of an instant, if it has the form of "pattern", in
 * which 0 is any digit, and then at most a fraction of a second.  Otherwise returns NULL.
 */
static const char *
plain_moment(const char *value, const char *pattern, const char *zone)
{
	const char *end = value;

	for (const char *c = pattern; *c != '\0'; c++, end++)
	{
		if (*c == '0' ? !isdigit((unsigned char) *end) : *end != *c)
			return NULL;
	}
	if (*end == '.' && strchr(pattern, ':') != NULL)
		end += 1 + strspn(end + 1, "0123456789");
	return strcmp(end, zone) == 0 ? pnstrdup(value, end - value) : NULL;
}

/* Returns what a constant is to every engine, and sets *kind; or NULL if they would not agree. */
static const char *
portable_constant(const EtlField *column, const char *value, EtlDefaultKind *kind)
{
	*kind = ETL_DEFAULT_BARE;
	switch (column->type.kind)
	{
		case ETL_TYPE_BOOLEAN:
			return strcmp(value, "true") == 0 || strcmp(value, "false") == 0 ? value : NULL;
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
		case ETL_TYPE_FLOAT:
		case ETL_TYPE_DECIMAL:
			return etl_is_number(value) ? value : NULL;
		case ETL_TYPE_STRING:
		case ETL_TYPE_CHAR:
		case ETL_TYPE_ENUM:
		case ETL_TYPE_UUID:
		case ETL_TYPE_JSON:
			*kind = ETL_DEFAULT_TEXT;
			return value;
		case ETL_TYPE_LIST:
			*kind = ETL_DEFAULT_EMPTY_LIST;
			return strcmp(value, "{}") == 0 ? value : NULL;
		case ETL_TYPE_DATE:
			*kind = ETL_DEFAULT_MOMENT;
			return plain_moment(value, "0000-00-00", "");
		case ETL_TYPE_TIME:
			*kind = ETL_DEFAULT_MOMENT;
			return strncmp(value, "24", 2) != 0 ? plain_moment(value, "00:00:00", "") : NULL;
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
			*kind = ETL_DEFAULT_MOMENT;
			return plain_moment(value, "0000-00-00 00:00:00",
								column->type.kind == ETL_TYPE_TIMESTAMP ? "" : "+00");
		default:
			return NULL;
	}
}

/* The few functions that mean the same in every engine, by the type of column that has them. */
static const struct
{
	const char *printed;
	EtlTypeKind type;
	EtlDefaultKind kind;
} functions[] = {
	{"now()", ETL_TYPE_TIMESTAMPTZ, ETL_DEFAULT_NOW},
	{"CURRENT_TIMESTAMP", ETL_TYPE_TIMESTAMPTZ, ETL_DEFAULT_NOW},
	{"current_timestamp()", ETL_TYPE_TIMESTAMPTZ, ETL_DEFAULT_NOW},
	{"CURRENT_DATE", ETL_TYPE_DATE, ETL_DEFAULT_TODAY},
	{"current_date()", ETL_TYPE_DATE, ETL_DEFAULT_TODAY},
	{"gen_random_uuid()", ETL_TYPE_UUID, ETL_DEFAULT_RANDOM_UUID},
};

/* Returns a column's default as SQL; or NULL if it has none, or one that is noted as left out. */
const char *
etl_portable_default(EtlDdlWriter *writer, const EtlField *column, EtlSpellDefault spell)
{
	const EtlExpression *expression = etl_field_default(column);
	const char *value = etl_constant_value(expression);
	const char *sql = NULL;
	EtlDefaultKind kind;

	if (expression == NULL)
		return NULL;
	if (value != NULL && (value = portable_constant(column, value, &kind)) != NULL)
		sql = spell(column, kind,
					kind == ETL_DEFAULT_BARE ? value : writer->dialect->quote_text(value));
	for (size_t i = 0; sql == NULL && i < lengthof(functions); i++)
	{
		if (column->type.kind == functions[i].type &&
			pg_strcasecmp(expression->printed, functions[i].printed) == 0)
			sql = spell(column, functions[i].kind, NULL);
	}
	if (sql == NULL)
		etl_ddl_omit(writer, "The default of %s is left out: %s", etl_field_path(column),
					 etl_expression_text(expression));
	return sql;
}

/* Returns whether the column has another default in the engine after an operation than before. */
bool
etl_default_changes(const EtlOperation *operation, EtlSpellDefault spell)
{
	EtlDdlWriter *scratch = etl_ddl_writer(operation);

	return !etl_same_text(etl_portable_default(scratch, operation->old_column, spell),
						  etl_portable_default(scratch, operation->column, spell));
}
