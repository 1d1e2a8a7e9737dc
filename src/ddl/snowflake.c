/* The Snowflake dialect. */
#include "postgres.h"

#include "ddl/warehouse.h"
#include "utils/formatting.h"

#define MAX_DECIMAL_DIGITS 38
#define MAX_VARCHAR_LENGTH 16777216

/* A plain lower-case name is written in capitals, which is how Snowflake reads it unquoted. */
static const char *
quote_name(EtlDdlWriter *writer, const char *name)
{
	name = etl_adapted_name(writer, name, name);
	if (etl_path_of_name(name)[0] != '"')
		name = asc_toupper(name, strlen(name));
	return etl_quote_doubling(name, '"');
}

static const char *
quote_text(const char *text)
{
	return etl_quote_escaping(text, '\'');
}

static const char *
type_name(EtlDdlWriter *writer, const EtlField *field)
{
	const EtlType *type = &field->type;
	int precision;
	int scale;

	switch (type->kind)
	{
		case ETL_TYPE_BOOLEAN:
			return "BOOLEAN";
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
		case ETL_TYPE_DECIMAL:
			if (!etl_decimal_digits(writer, field, MAX_DECIMAL_DIGITS, &precision, &scale) ||
				scale == MAX_DECIMAL_DIGITS)
				break;
			return psprintf("NUMBER(%d,%d)",
							type->kind == ETL_TYPE_DECIMAL ? precision : MAX_DECIMAL_DIGITS, scale);
		case ETL_TYPE_FLOAT:
			if (type->size > 64)
				break;
			return "FLOAT";
		case ETL_TYPE_STRING:
		case ETL_TYPE_CHAR:
			if (type->size > 0 && type->size <= MAX_VARCHAR_LENGTH)
				return psprintf("VARCHAR(%d)", type->size);
			return "VARCHAR";
		case ETL_TYPE_BINARY: /* no length, as it could never be changed */
		case ETL_TYPE_FIXED_BINARY:
			return "BINARY";
		case ETL_TYPE_DATE:
			return "DATE";
		case ETL_TYPE_TIME:
			return etl_lossy_type(writer, field,
								  psprintf("TIME(%d)", etl_second_digits(writer, field, 9)),
								  "cannot be 24:00:00");
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
		case ETL_TYPE_DATETIME:
			return psprintf("TIMESTAMP_%s(%d)", type->kind == ETL_TYPE_TIMESTAMP ? "NTZ" : "TZ",
							etl_second_digits(writer, field, 9));
		case ETL_TYPE_UUID:
			return "VARCHAR(36)";
		case ETL_TYPE_JSON:
			return "VARIANT";
		case ETL_TYPE_LIST:
		case ETL_TYPE_FIXED_LIST:
			return etl_lossy_type(writer, field, "ARRAY", "has elements of no stated type");
		case ETL_TYPE_MAP:
		case ETL_TYPE_STRUCT:
			return etl_lossy_type(writer, field, "OBJECT", "has members of no stated type");
		case ETL_TYPE_REFERENCE:
		case ETL_TYPE_UNION:
			return etl_substitute_type(writer, field, "VARIANT");
		default:
			break;
	}
	return etl_substitute_type(writer, field, "VARCHAR");
}

/* A default has to be of the column's own type. */
static const char *
spell_default(const EtlField *column, EtlDefaultKind kind, const char *value)
{
	static const char *const words[] = {[ETL_DEFAULT_EMPTY_LIST] = "ARRAY_CONSTRUCT()",
										[ETL_DEFAULT_NOW] = "CURRENT_TIMESTAMP()",
										[ETL_DEFAULT_TODAY] = "CURRENT_DATE()",
										[ETL_DEFAULT_RANDOM_UUID] = "UUID_STRING()"};
	EtlTypeKind type = column->type.kind;

	if (type == ETL_TYPE_JSON)
		return NULL;
	if (kind != ETL_DEFAULT_MOMENT)
		return words[kind] != NULL ? words[kind] : value;
	if (type == ETL_TYPE_TIMESTAMPTZ)
		return psprintf("%.*s +00:00'::TIMESTAMP_TZ", (int) strlen(value) - 1, value);
	return psprintf("%s::%s", value,
					type == ETL_TYPE_DATE	? "DATE"
					: type == ETL_TYPE_TIME ? "TIME"
											: "TIMESTAMP_NTZ");
}

static const char *
comment_text(const EtlField *field)
{
	return quote_text(field->comment != NULL ? field->comment : "");
}

static const char *
define_column(EtlDdlWriter *writer, const EtlField *column)
{
	return psprintf("%s%s%s%s", etl_column_head(writer, column, spell_default),
					column->nullability == ETL_NOT_NULL ? " NOT NULL" : "",
					column->comment != NULL ? " COMMENT " : "",
					column->comment != NULL ? comment_text(column) : "");
}

static const char *
define_constraint(EtlDdlWriter *writer, const EtlConstraint *constraint)
{
	const char *definition = etl_key_definition(writer, constraint);

	if (definition != NULL)
		etl_ddl_note(writer, "Keys are not enforced.");
	return definition;
}

static void
create_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlField *root = &writer->table->shape->root;

	if (etl_begin_table(writer, "SCHEMA"))
		etl_ddl_emit(writer, "CREATE TABLE %s %s%s%s", writer->table_sql,
					 etl_ddl_table_elements(writer), root->comment != NULL ? " COMMENT = " : "",
					 root->comment != NULL ? comment_text(root) : "");
}

static void
rename_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlDdlTable *old = operation->change->before;

	if (strcmp(old->schema, writer->table->schema) != 0)
		etl_create_container(writer, "SCHEMA");
	etl_ddl_emit(writer, "ALTER TABLE %s RENAME TO %s", etl_ddl_table_name(writer, old),
				 writer->table_sql);
}

/* A column that is added can only have a literal for its default. */
static const char *
spell_literal(const EtlField *column, EtlDefaultKind kind, const char *value)
{
	return kind <= ETL_DEFAULT_TEXT ? spell_default(column, kind, value) : NULL;
}

static void
add_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	EtlField column = *operation->column;

	if (etl_field_default(&column) != NULL &&
		etl_portable_default(writer, &column, spell_literal) == NULL)
		column.expression = NULL;
	etl_ddl_emit_alter(writer, "ADD COLUMN %s", define_column(writer, &column));
}

static void
set_default(EtlDdlWriter *writer, const EtlOperation *operation)
{
	if (etl_portable_default(writer, operation->column, spell_default) == NULL)
	{
		if (etl_default_changes(operation, spell_default))
			etl_ddl_note(writer, "This fails if ALTER TABLE added the column with its default.");
		etl_alter_default(writer, operation, spell_default);
	}
	else if (etl_default_changes(operation, spell_default))
		etl_ddl_needs_rebuild(writer, "give %s another default", etl_field_path(operation->column));
}

/* Snowflake can only change a number's precision, and make text longer. */
static bool
can_convert(const char *from, const char *to)
{
	const char *old_length = strchr(from, '(');
	const char *new_length = strchr(to, '(');

	if (strncmp(from, "NUMBER", strlen("NUMBER")) == 0)
		return strncmp(to, "NUMBER", strlen("NUMBER")) == 0 &&
			   strcmp(strchr(from, ','), strchr(to, ',')) == 0;
	if (strncmp(from, "VARCHAR(", strlen("VARCHAR(")) != 0 ||
		strncmp(to, "VARCHAR", strlen("VARCHAR")) != 0)
		return false;
	return new_length == NULL || atoi(new_length + 1) > atoi(old_length + 1);
}

static void
set_type(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const char *from = etl_old_type_name(operation);
	const char *to = type_name(writer, operation->column);

	if (strcmp(from, to) != 0 && can_convert(from, to))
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
	List *columns = etl_portable_key(operation->old_constraint);

	if (columns != NIL && operation->old_constraint->kind == ETL_PRIMARY_KEY)
		etl_ddl_emit_alter(writer, "DROP PRIMARY KEY");
	else if (columns != NIL)
		etl_ddl_emit_alter(writer, "DROP UNIQUE (%s)", etl_ddl_column_list(writer, columns));
}

static void
comment_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_ddl_emit_alter(writer, "ALTER COLUMN %s COMMENT %s",
					   quote_name(writer, operation->column->name),
					   comment_text(operation->column));
}

static void
comment_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_ddl_emit_alter(writer, "SET COMMENT = %s", comment_text(&writer->table->shape->root));
}

const EtlDdlDialect etl_snowflake_dialect = {
	.title = "Snowflake",
	.quote_name = quote_name,
	.quote_text = quote_text,
	.type_name = type_name,
	.define_column = define_column,
	.define_constraint = define_constraint,
	.spell = {[ETL_OP_DROP_TABLE] = etl_standard_drop_table,
			  [ETL_OP_CREATE_TABLE] = create_table,
			  [ETL_OP_RENAME_TABLE] = rename_table,
			  [ETL_OP_DROP_CONSTRAINT] = drop_constraint,
			  [ETL_OP_DROP_COLUMN] = etl_standard_drop_column,
			  [ETL_OP_RENAME_COLUMN] = etl_standard_rename_column,
			  [ETL_OP_SET_TYPE] = set_type,
			  [ETL_OP_SET_COLLATION] = etl_warehouse_note_attribute,
			  [ETL_OP_SET_DEFAULT] = set_default,
			  [ETL_OP_SET_NULLABILITY] = etl_standard_set_nullability,
			  [ETL_OP_SET_GENERATION] = etl_warehouse_note_attribute,
			  [ETL_OP_ADD_COLUMN] = add_column,
			  [ETL_OP_ADD_CONSTRAINT] = etl_warehouse_add_key,
			  [ETL_OP_COMMENT_COLUMN] = comment_column,
			  [ETL_OP_COMMENT_TABLE] = comment_table},
};
