/* The BigQuery dialect.  A schema is a dataset. */
#include "postgres.h"

#include "ddl/warehouse.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#define MAX_BIGNUMERIC_SIDE 38 /* digits on each side of the point */
#define MAX_NUMERIC_WHOLE 29
#define MAX_NUMERIC_SCALE 9
#define MAX_KEY_COLUMNS 16
#define MAX_DESCRIPTION 1024
#define NOT_IN_NAMES "!\"$()*,./;?@[\\]^`{}~"
#define YEARS "holds only the years 1 to 9999"

static const char *
quote_name(EtlDdlWriter *writer, const char *name)
{
	char *adapted = pstrdup(name);

	for (char *c = adapted; *c != '\0'; c++)
	{
		if ((unsigned char) *c < ' ' || strchr(NOT_IN_NAMES, *c) != NULL)
			*c = '_';
	}
	return psprintf("`%s`", etl_adapted_name(writer, name, adapted));
}

/* BigQuery does not read a doubled quote as one. */
static const char *
quote_text(const char *text)
{
	char *quoted = pstrdup(etl_quote_escaping(text, '\''));

	for (char *c = quoted + 1; c[1] != '\0'; c++)
	{
		if (*c == '\'')
			*c++ = '\\';
	}
	return quoted;
}

/* Returns NULL if no type of number holds the field. */
static const char *
decimal_type(EtlDdlWriter *writer, const EtlField *field)
{
	int precision;
	int scale;

	if (field->type.kind == ETL_TYPE_DECIMAL && field->type.size < 0)
		return etl_lossy_type(writer, field, "BIGNUMERIC",
							  "keeps 38 digits on each side of the point");
	if (!etl_decimal_digits(writer, field, 2 * MAX_BIGNUMERIC_SIDE, &precision, &scale) ||
		scale > MAX_BIGNUMERIC_SIDE || precision - scale > MAX_BIGNUMERIC_SIDE)
		return NULL;
	return psprintf("%sNUMERIC(%d, %d)",
					scale > MAX_NUMERIC_SCALE || precision - scale > MAX_NUMERIC_WHOLE ? "BIG" : "",
					precision, scale);
}

static bool
is_array(const EtlField *field)
{
	return field->type.kind == ETL_TYPE_LIST || field->type.kind == ETL_TYPE_FIXED_LIST ||
		   field->type.kind == ETL_TYPE_MAP;
}

static const char *type_name(EtlDdlWriter *writer, const EtlField *field);

/* An array cannot hold arrays, and a map is an array of its entries. */
static const char *
array_type(EtlDdlWriter *writer, const EtlField *field)
{
	const EtlField *first = linitial(field->children);

	check_stack_depth();
	if (field->nullability != ETL_NOT_NULL)
		etl_ddl_note(writer, "%s is empty where it would be null.", etl_field_path(field));
	if (field->type.kind == ETL_TYPE_MAP)
	{
		const char *key = type_name(writer, first);

		return psprintf("ARRAY<STRUCT<key %s, value %s>>", key,
						type_name(writer, lsecond(field->children)));
	}
	if (is_array(first))
		return psprintf("ARRAY<STRUCT<element %s>>", etl_member_types(writer, field));
	if (first->nullability != ETL_NOT_NULL)
		etl_ddl_note(writer, "%s cannot be null.", etl_field_path(first));
	return psprintf("ARRAY<%s>", etl_member_types(writer, field));
}

static const char *
with_length(const char *name, const EtlType *type)
{
	return type->size > 0 ? psprintf("%s(%d)", name, type->size) : name;
}

static const char *
type_name(EtlDdlWriter *writer, const EtlField *field)
{
	const EtlType *type = &field->type;
	const char *name;

	switch (type->kind)
	{
		case ETL_TYPE_BOOLEAN:
			return "BOOL";
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
		case ETL_TYPE_DECIMAL:
			if (type->kind != ETL_TYPE_DECIMAL &&
				etl_integer_bits(type) + (type->kind == ETL_TYPE_UINT) <= 64)
				return "INT64";
			if ((name = decimal_type(writer, field)) == NULL)
				break;
			return name;
		case ETL_TYPE_FLOAT:
			if (type->size > 64)
				break;
			return "FLOAT64";
		case ETL_TYPE_STRING:
		case ETL_TYPE_CHAR:
			return with_length("STRING", type);
		case ETL_TYPE_BINARY:
		case ETL_TYPE_FIXED_BINARY:
			return with_length("BYTES", type);
		case ETL_TYPE_DATE:
			return etl_lossy_type(writer, field, "DATE", YEARS);
		case ETL_TYPE_TIME:
			etl_second_digits(writer, field, 6);
			return etl_lossy_type(writer, field, "TIME", "cannot be 24:00:00");
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
		case ETL_TYPE_DATETIME:
			etl_second_digits(writer, field, 6);
			return etl_lossy_type(
				writer, field, type->kind == ETL_TYPE_TIMESTAMP ? "DATETIME" : "TIMESTAMP", YEARS);
		case ETL_TYPE_INTERVAL:
			etl_second_digits(writer, field, 6);
			return etl_lossy_type(writer, field, "INTERVAL", "holds at most 10,000 years");
		case ETL_TYPE_UUID:
			return "STRING(36)";
		case ETL_TYPE_JSON:
			return "JSON";
		case ETL_TYPE_LIST:
		case ETL_TYPE_FIXED_LIST:
		case ETL_TYPE_MAP:
			return array_type(writer, field);
		case ETL_TYPE_STRUCT:
		case ETL_TYPE_UNION:
		case ETL_TYPE_REFERENCE:
			if (field->children == NIL)
				return etl_substitute_type(writer, field, "JSON");
			if (type->kind == ETL_TYPE_UNION)
				etl_substitute_type(writer, field, "a STRUCT of its members");
			return psprintf("STRUCT<%s>", etl_member_types(writer, field));
		default:
			break;
	}
	return etl_substitute_type(writer, field, "STRING");
}

/* A string is read as the column's date or time, and without a zone as UTC. */
static const char *
spell_default(const EtlField *column, EtlDefaultKind kind, const char *value)
{
	static const char *const words[] = {[ETL_DEFAULT_EMPTY_LIST] = "[]",
										[ETL_DEFAULT_NOW] = "CURRENT_TIMESTAMP()",
										[ETL_DEFAULT_TODAY] = "CURRENT_DATE()",
										[ETL_DEFAULT_RANDOM_UUID] = "GENERATE_UUID()"};

	if (column->type.kind == ETL_TYPE_JSON)
		return psprintf("JSON %s", value);
	return words[kind] != NULL ? words[kind] : value;
}

static const char *
options_of(EtlDdlWriter *writer, const EtlField *field)
{
	const char *text = field->comment;
	int length;

	if (text == NULL)
		return "OPTIONS (description = NULL)";
	length = pg_mbcharcliplen(text, (int) strlen(text), MAX_DESCRIPTION);
	if (text[length] != '\0')
		etl_ddl_note(writer, "A comment is cut to %d characters.", MAX_DESCRIPTION);
	return psprintf("OPTIONS (description = %s)", quote_text(pnstrdup(text, length)));
}

static const char *
options_clause(EtlDdlWriter *writer, const EtlField *field)
{
	return field->comment != NULL ? psprintf(" %s", options_of(writer, field)) : "";
}

static bool
is_required(const EtlField *column)
{
	return column->nullability == ETL_NOT_NULL && !is_array(column);
}

static const char *
define_column(EtlDdlWriter *writer, const EtlField *column)
{
	const char *head = etl_column_head(writer, column, spell_default);

	return psprintf("%s%s%s", head, is_required(column) ? " NOT NULL" : "",
					options_clause(writer, column));
}

static bool
is_key(const EtlConstraint *constraint)
{
	int count = list_length(etl_portable_key(constraint));

	return constraint->kind == ETL_PRIMARY_KEY && count > 0 && count <= MAX_KEY_COLUMNS;
}

static const char *
define_constraint(EtlDdlWriter *writer, const EtlConstraint *constraint)
{
	if (!is_key(constraint))
		return etl_omit_constraint(writer, constraint);
	return psprintf("%s NOT ENFORCED", etl_key_definition(writer, constraint));
}

static void
create_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const char *elements;

	if (!etl_begin_table(writer, "SCHEMA"))
		return;
	elements = etl_ddl_table_elements(writer);
	etl_ddl_emit(writer, "CREATE TABLE %s %s%s", writer->table_sql, elements,
				 options_clause(writer, &writer->table->shape->root));
}

static void
set_nullability(EtlDdlWriter *writer, const EtlOperation *operation)
{
	if (is_required(operation->column))
		etl_ddl_needs_rebuild(writer, "make %s NOT NULL", etl_field_path(operation->column));
	else if (operation->old_column != NULL && is_required(operation->old_column))
		etl_standard_set_nullability(writer, operation);
}

/* A column that is added can have neither a default nor NOT NULL. */
static void
add_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	EtlField column = *operation->column;
	const char *name = quote_name(writer, column.name);
	const char *value = etl_portable_default(writer, &column, spell_default);

	set_nullability(writer, operation);
	column.expression = NULL;
	if (is_required(&column))
		column.nullability = ETL_NULLABLE;
	etl_ddl_emit_alter(writer, "ADD COLUMN %s", define_column(writer, &column));
	if (value == NULL)
		return;
	etl_ddl_emit_alter(writer, "ALTER COLUMN %s SET DEFAULT %s", name, value);
	etl_ddl_emit(writer, "UPDATE %s SET %s = %s WHERE TRUE", writer->table_sql, name, value);
}

/* A column of the primary key can be neither renamed nor given another type. */
static bool
is_in_old_key(const EtlOperation *operation)
{
	return etl_is_in_key(operation->change->before->shape, operation->old_column, ETL_PRIMARY_KEY);
}

static void
rename_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	if (is_in_old_key(operation) || strstr(etl_old_type_name(operation), "STRUCT<") != NULL)
		etl_ddl_needs_rebuild(writer, "rename %s, which is in the key or has members",
							  etl_field_path(operation->old_column));
	else
		etl_standard_rename_column(writer, operation);
}

static void
set_default(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_alter_default(writer, operation, spell_default);
}

/* Returns the place of a type among those that widen to each other, from 1; or else 0. */
static int
rank_of_number(const char *type)
{
	static const char *const names[] = {"INT64", "NUMERIC", "BIGNUMERIC", "FLOAT64"};

	for (size_t i = 0; i < lengthof(names); i++)
	{
		if (strncmp(type, names[i], strlen(names[i])) == 0)
			return (int) i + 1;
	}
	return 0;
}

/* BigQuery can only widen a number, or the length of text or bytes. */
static bool
can_convert(const EtlOperation *operation, const char *from, const char *to)
{
	size_t length = strcspn(from, "(");

	if (is_in_old_key(operation) || operation->destroys_data)
		return false;
	if (rank_of_number(from) > 0)
		return rank_of_number(to) >= rank_of_number(from);
	return strchr(from, '<') == NULL && from[length] == '(' && length == strcspn(to, "(") &&
		   strncmp(from, to, length) == 0;
}

static void
set_type(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const char *from = etl_old_type_name(operation);
	const char *to = type_name(writer, operation->column);

	if (strcmp(from, to) != 0 && can_convert(operation, from, to))
		etl_ddl_emit_alter(writer, "ALTER COLUMN %s SET DATA TYPE %s",
						   quote_name(writer, operation->column->name), to);
	else if (strcmp(from, to) != 0)
		etl_ddl_needs_rebuild(writer, "change %s from %s to %s", etl_field_path(operation->column),
							  from, to);
	set_default(writer, operation);
}

static void
drop_constraint(EtlDdlWriter *writer, const EtlOperation *operation)
{
	if (is_key(operation->old_constraint))
		etl_ddl_emit_alter(writer, "DROP PRIMARY KEY");
}

static void
comment_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const char *name = quote_name(writer, operation->column->name);

	etl_ddl_emit_alter(writer, "ALTER COLUMN %s SET %s", name,
					   options_of(writer, operation->column));
}

static void
comment_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_ddl_emit_alter(writer, "SET %s", options_of(writer, &writer->table->shape->root));
}

const EtlDdlDialect etl_bigquery_dialect = {
	.title = "BigQuery",
	.quote_name = quote_name,
	.quote_text = quote_text,
	.type_name = type_name,
	.define_column = define_column,
	.define_constraint = define_constraint,
	.spell = {[ETL_OP_DROP_TABLE] = etl_standard_drop_table,
			  [ETL_OP_CREATE_TABLE] = create_table,
			  [ETL_OP_RENAME_TABLE] = etl_warehouse_rename_in_schema,
			  [ETL_OP_DROP_CONSTRAINT] = drop_constraint,
			  [ETL_OP_DROP_COLUMN] = etl_standard_drop_column,
			  [ETL_OP_RENAME_COLUMN] = rename_column,
			  [ETL_OP_SET_TYPE] = set_type,
			  [ETL_OP_SET_COLLATION] = etl_warehouse_note_attribute,
			  [ETL_OP_SET_DEFAULT] = set_default,
			  [ETL_OP_SET_NULLABILITY] = set_nullability,
			  [ETL_OP_SET_GENERATION] = etl_warehouse_note_attribute,
			  [ETL_OP_ADD_COLUMN] = add_column,
			  [ETL_OP_ADD_CONSTRAINT] = etl_warehouse_add_key,
			  [ETL_OP_COMMENT_COLUMN] = comment_column,
			  [ETL_OP_COMMENT_TABLE] = comment_table},
};
