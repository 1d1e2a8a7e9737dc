/*
 * The reader of the format "information_schema".  It builds a table's shape from the rows of
 * information_schema.columns that information_schema_rows.c has grouped.
 */
#include "postgres.h"

#include "formats/formats.h"
#include "formats/information_schema.h"
#include "utils/builtins.h"

/*
 * Returns the size in a numeric column of the row.  It is ETL_UNSTATED if the row lacks the
 * column, and ETL_UNBOUNDED for null or for the numbers by which servers mean "no limit".
 */
static int32
limit_of(const Row *row, Key key)
{
	Assert(key < FIRST_TEXT_KEY);
	if (!row_has(row, key))
		return ETL_UNSTATED;
	return row->values[key] == NULL || row->numbers[key] < 0 || row->numbers[key] == PG_INT32_MAX
			   ? ETL_UNBOUNDED
			   : row->numbers[key];
}

/* Returns an "interval_type" in lower case and without its precision, or NULL if that is empty. */
static const char *
interval_units(const char *interval_type)
{
	char *units = pnstrdup(interval_type, strcspn(interval_type, "("));

	for (char *c = units; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower(*c);
	return *units != '\0' ? units : NULL;
}

/*
 * Fills in a size that the type's name left unstated, from the row's length, precision and
 * scale.
 */
static void
apply_sizes(EtlType *type, const Row *row)
{
	const char *problem;

	if (type->size != ETL_UNSTATED)
		return;
	if (type->kind >= ETL_TYPE_STRING && type->kind <= ETL_TYPE_FIXED_BITS)
		type->size = limit_of(row, MAXIMUM_LENGTH);
	else if (type->kind >= ETL_TYPE_TIME && type->kind <= ETL_TYPE_INTERVAL)
	{
		if (row->values[DATETIME_PRECISION] != NULL)
			type->size = row->numbers[DATETIME_PRECISION];
		if (type->kind == ETL_TYPE_INTERVAL && row->values[INTERVAL_TYPE] != NULL)
			type->name = interval_units(row->values[INTERVAL_TYPE]);
	}
	else if (type->kind == ETL_TYPE_DECIMAL && row_has(row, NUMERIC_SCALE))
	{
		int32 scale = row->numbers[NUMERIC_SCALE];

		type->size = limit_of(row, NUMERIC_PRECISION);
		if (type->size > 0)
			type->scale = scale >= SCALE_SIGN_BIT ? scale - 2 * SCALE_SIGN_BIT : scale;
	}
	problem = etl_type_problem(type);
	if (problem != NULL)
		etl_json_error(&row->place, "%s", problem);
}

/*
 * Gives the field its type, from MySQL's "column_type", or else from "data_type" or "udt_name"
 * and the columns that hold sizes.
 */
static void
read_type(EtlParsedSchema *schema, EtlMembers *members, EtlField *field, const Row *row,
		  EtlDialect dialect)
{
	const char *udt_name = row->values[UDT_NAME];
	const char *name = row->values[COLUMN_TYPE] ? row->values[COLUMN_TYPE] : row->values[DATA_TYPE];
	bool is_user_defined = row_value_is(row, DATA_TYPE, "USER-DEFINED");
	bool is_array = row_value_is(row, DATA_TYPE, "ARRAY");

	if (udt_name != NULL && (is_user_defined || is_array || name == NULL))
		name = udt_name;

	if (is_user_defined || name == NULL)
		field->physical_type = name; /* an enum, a composite or a base type: the row does not say */
	else if (row->values[COLUMN_TYPE] != NULL)
		etl_members_resolve_type(members, field, name, dialect, ETL_AS_DEFINED);
	else if (is_array && etl_same_text(udt_name, "_char"))
		etl_members_resolve_type(members, field, "\"char\"[]", dialect, ETL_AS_PROMISED);
	else if (!etl_members_resolve_type(members, field, name, dialect, ETL_AS_PROMISED) && !is_array)
		field->type = etl_type_named(ETL_TYPE_OPAQUE, name);
	apply_sizes(&field->type, row);

	if (is_user_defined || name == NULL)
		etl_schema_add_limitation(schema, ETL_UNTYPED_FIELDS);
	if (is_array)
		etl_schema_add_limitation(schema, "The rows give no sizes for the elements of arrays.");
}

/* Returns true if the text is digits and points, starting with a digit, after any minus sign. */
static bool
is_number(const char *text)
{
	text += *text == '-';
	return isdigit((unsigned char) *text) && text[strspn(text, "0123456789.")] == '\0';
}

/*
 * Returns the constant in a default such as 42, true, 'new'::text, or SQL Server's ((42)) and
 * (N'new').  Returns NULL for any other expression, and for a quoted value that is neither text
 * nor a number.
 */
static EtlExpression *
constant_of(const char *text, const EtlField *field)
{
	size_t length = strlen(text);
	bool is_text = field->type.kind == ETL_TYPE_STRING || field->type.kind == ETL_TYPE_CHAR ||
				   field->type.kind == ETL_TYPE_ENUM;
	const char *end;
	char *value;

	for (; length >= 2 && text[0] == '(' && text[length - 1] == ')'; length -= 2)
		text++;
	text = pnstrdup(text, length);
	if (is_number(text))
		return etl_constant(text, false);
	if (pg_strcasecmp(text, "true") == 0 || pg_strcasecmp(text, "false") == 0)
		return etl_constant(pg_ascii_tolower(*text) == 't' ? "true" : "false", false);

	text += text[0] == 'N' && text[1] == '\'';
	for (end = text; *end == '\'';)
		end = etl_skip_quoted(end);
	if (end - text < 2 || end[-1] != '\'' ||
		(*end != '\0' && (*end != ':' || end[strspn(end, ": abcdefghijklmnopqrstuvwxyz")] != '\0')))
		return NULL;
	value = pnstrdup(text, end - text);
	if (is_text)
		return etl_expression(value, value);

	/* How other values print depends on the session that read the view. */
	value[end - text - 1] = '\0';
	return is_number(value + 1) ? etl_constant(value + 1, false) : NULL;
}

/*
 * Sets the field's default, identity or generation expression.  Returns true if the result can
 * be compared with another source's: the row has the columns that tell, and any default is a
 * constant.
 */
static bool
read_default(EtlField *field, const Row *row, EtlDialect dialect)
{
	const char *text = row->values[COLUMN_DEFAULT];
	const char *generator = row->values[GENERATION_EXPRESSION];

	if (row_value_is(row, IS_IDENTITY, "YES") || row_value_contains(row, EXTRA, "auto_increment"))
	{
		field->generation = row_value_is(row, IDENTITY_GENERATION, "ALWAYS")
								? ETL_IDENTITY_ALWAYS
								: ETL_IDENTITY_BY_DEFAULT;
		return row_has(row, IDENTITY_GENERATION) || dialect != ETL_POSTGRES;
	}
	if (generator != NULL)
	{
		field->generation = row_value_contains(row, EXTRA, "VIRTUAL") ? ETL_GENERATED_VIRTUAL
																	  : ETL_GENERATED_STORED;
		field->expression = etl_expression(generator, generator);
		return false;
	}
	if (text == NULL || row_value_is(row, COLUMN_DEFAULT, "NULL") ||
		(*text == '\0' && dialect != ETL_MYSQL))
		return row_has(row, COLUMN_DEFAULT) &&
			   (dialect != ETL_POSTGRES ||
				(row_has(row, IS_IDENTITY) && row_has(row, GENERATION_EXPRESSION)));

	/* MySQL shows a constant without quotes, and MariaDB with them. */
	if (dialect == ETL_MYSQL && *text != '\'' &&
		!row_value_contains(row, EXTRA, "DEFAULT_GENERATED") &&
		pg_strncasecmp(text, "current_timestamp", strlen("current_timestamp")) != 0)
		field->expression = etl_constant(text, !is_number(text));
	else
		field->expression = constant_of(text, field);
	if (field->expression != NULL)
		return true;
	field->expression = etl_expression(text, text);
	return false;
}

/* Adds the schema of one table to the reading. */
static void
read_table(EtlReading *reading, const Table *table, EtlDialect dialect)
{
	EtlParsedSchema *schema = etl_reading_add_table(
		reading, &table->names,
		ETL_ALL_FACETS & ~(ETL_FACET(ETL_FACET_DEFAULTS) | ETL_FACET(ETL_FACET_COLLATIONS)));
	EtlShape *shape = schema->shape;
	EtlMembers members = etl_members_of(shape, list_length(table->rows));
	List *key = NIL;
	ListCell *cell;

	etl_schema_add_limitation(schema, "The rows state no constraints, indexes or partitioning.");
	foreach(cell, etl_in_rank_order(table->rows))
	{
		const Row *row = lfirst(cell);
		EtlField *field =
			etl_members_add(&members, &shape->root, row->values[COLUMN_NAME], &row->place);
		bool is_nullable;

		read_type(schema, &members, field, row, dialect);
		if (row->values[IS_NULLABLE] != NULL)
		{
			if (!parse_bool(row->values[IS_NULLABLE], &is_nullable))
				etl_json_error(&row->place, "\"is_nullable\" must be YES or NO");
			field->nullability = is_nullable ? ETL_NULLABLE : ETL_NOT_NULL;
		}
		if (!read_default(field, row, dialect))
		{
			shape->unstated |= ETL_FACET(ETL_FACET_DEFAULTS);
			etl_schema_add_limitation(schema, "Some defaults are missing or are not constants, so "
											  "changes of defaults are only informational.");
		}
		(field->type.kind == ETL_TYPE_LIST ? (EtlField *) linitial(field->children) : field)
			->collation = row->values[COLLATION_NAME];
		if (!row_has(row, COLLATION_NAME) || field->type.kind == ETL_TYPE_ANY)
			shape->unstated |= ETL_FACET(ETL_FACET_COLLATIONS);
		field->comment =
			row->values[row_has(row, COLUMN_COMMENT) ? COLUMN_COMMENT : SNOWFLAKE_COMMENT];
		if (row_value_is(row, COLUMN_KEY, "PRI"))
			key = lappend(key, field);
	}

	/* MySQL marks a key's columns, but not their order. */
	etl_state_primary_key(shape, NULL, key);
	if (list_length(key) > 1)
		shape->unstated |= ETL_FACET(ETL_FACET_KEY);
}

/* Reads rows of information_schema.columns, and adds a schema for each table that is asked for. */
void
etl_read_information_schema(EtlReading *reading)
{
	EtlDialect dialect;
	List *tables = etl_information_schema_tables(reading->document, &dialect);
	ListCell *cell;

	foreach(cell, etl_choose_tables(reading, tables))
		read_table(reading, lfirst(cell), dialect);
}
