/* The DuckDB dialect, for version 1.2 and later. */
#include "postgres.h"

#include "ddl/warehouse.h"

#define MAX_DECIMAL_DIGITS 38
#define MAX_FIXED_LIST 100000
#define MAX_UNION_MEMBERS 255

static const char *
quote_name(EtlDdlWriter *writer, const char *name)
{
	return etl_quote_doubling(etl_adapted_name(writer, name, name), '"');
}

static const char *
quote_text(const char *text)
{
	return etl_quote_doubling(text, '\'');
}

static const char *
integer_name(EtlDdlWriter *writer, const EtlField *field)
{
	int bits = etl_integer_bits(&field->type);

	if (bits > 128)
		return etl_substitute_type(writer, field, "VARCHAR");
	return psprintf("%s%s", field->type.kind == ETL_TYPE_UINT ? "U" : "",
					bits == 8	 ? "TINYINT"
					: bits == 16 ? "SMALLINT"
					: bits == 32 ? "INTEGER"
					: bits == 64 ? "BIGINT"
								 : "HUGEINT");
}

static const char *
nested_type_name(EtlDdlWriter *writer, const EtlField *field)
{
	const EtlType *type = &field->type;

	if (field->children == NIL ||
		(type->kind == ETL_TYPE_UNION && list_length(field->children) > MAX_UNION_MEMBERS))
		return etl_substitute_type(writer, field, "JSON");
	if (type->kind == ETL_TYPE_FIXED_LIST && type->size > 0 && type->size < MAX_FIXED_LIST)
		return psprintf("%s[%d]", etl_member_types(writer, field), type->size);
	if (etl_type_nesting(type) == ETL_HAS_ELEMENT)
		return psprintf("%s[]", etl_member_types(writer, field));
	return psprintf("%s(%s)",
					type->kind == ETL_TYPE_MAP		? "MAP"
					: type->kind == ETL_TYPE_STRUCT ? "STRUCT"
													: "UNION",
					etl_member_types(writer, field));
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
			return integer_name(writer, field);
		case ETL_TYPE_FLOAT:
			if (type->size > 64)
				break;
			return type->size > 0 && type->size <= 32 ? "FLOAT" : "DOUBLE";
		case ETL_TYPE_DECIMAL:
			if (!etl_decimal_digits(writer, field, MAX_DECIMAL_DIGITS, &precision, &scale))
				break;
			return psprintf("DECIMAL(%d,%d)", precision, scale);
		case ETL_TYPE_STRING:
		case ETL_TYPE_CHAR:
			return "VARCHAR";
		case ETL_TYPE_BINARY:
		case ETL_TYPE_FIXED_BINARY:
			return "BLOB";
		case ETL_TYPE_FIXED_BITS: /* a BIT cannot be empty, as other bits can */
			if (type->size < 1)
				break;
			return "BIT";
		case ETL_TYPE_DATE:
			return "DATE";
		case ETL_TYPE_TIMESTAMP:
			if (etl_second_digits(writer, field, 9) <= 6)
				return "TIMESTAMP";
			return etl_lossy_type(writer, field, "TIMESTAMP_NS",
								  "holds only the years 1678 to 2261");
		case ETL_TYPE_TIME:
		case ETL_TYPE_TIMETZ:
		case ETL_TYPE_TIMESTAMPTZ:
		case ETL_TYPE_DATETIME:
		case ETL_TYPE_INTERVAL:
			etl_second_digits(writer, field, 6);
			return type->kind == ETL_TYPE_TIME		 ? "TIME"
				   : type->kind == ETL_TYPE_TIMETZ	 ? "TIMETZ"
				   : type->kind == ETL_TYPE_INTERVAL ? "INTERVAL"
													 : "TIMESTAMPTZ";
		case ETL_TYPE_UUID:
			return "UUID";
		case ETL_TYPE_JSON:
			return "JSON";
		case ETL_TYPE_ENUM:
			if (type->labels == NIL)
				break;
			return psprintf("ENUM(%s)", etl_label_list(writer, field));
		case ETL_TYPE_REFERENCE:
		case ETL_TYPE_LIST:
		case ETL_TYPE_FIXED_LIST:
		case ETL_TYPE_MAP:
		case ETL_TYPE_STRUCT:
		case ETL_TYPE_UNION:
			return nested_type_name(writer, field);
		default:
			break;
	}
	return etl_substitute_type(writer, field, "VARCHAR");
}

static const char *
spell_default(const EtlField *column, EtlDefaultKind kind, const char *value)
{
	static const char *const words[] = {[ETL_DEFAULT_EMPTY_LIST] = "[]",
										[ETL_DEFAULT_NOW] = "CURRENT_TIMESTAMP",
										[ETL_DEFAULT_TODAY] = "CURRENT_DATE",
										[ETL_DEFAULT_RANDOM_UUID] = "gen_random_uuid()"};

	if (kind == ETL_DEFAULT_MOMENT && column->type.kind == ETL_TYPE_TIMESTAMPTZ)
		return psprintf("%.*s+00'", (int) strlen(value) - 1, value);
	return words[kind] != NULL ? words[kind] : value;
}

static const char *
define_column(EtlDdlWriter *writer, const EtlField *column)
{
	return psprintf("%s%s", etl_column_head(writer, column, spell_default),
					column->nullability == ETL_NOT_NULL ? " NOT NULL" : "");
}

/* DuckDB cannot index a nested type. */
static bool
is_key(const EtlConstraint *constraint)
{
	List *columns = etl_portable_key(constraint);
	ListCell *cell;

	foreach(cell, columns)
	{
		const EtlField *column = lfirst(cell);

		if (column->children != NIL || column->type.kind == ETL_TYPE_INTERVAL)
			return false;
	}
	return columns != NIL;
}

/* A unique key could never be dropped, and would fix the types of its columns: it is left out. */
static const char *
define_constraint(EtlDdlWriter *writer, const EtlConstraint *constraint)
{
	if (constraint->kind != ETL_PRIMARY_KEY || !is_key(constraint))
		return etl_omit_constraint(writer, constraint);
	return etl_key_definition(writer, constraint);
}

static bool
is_in_old_key(const EtlOperation *operation)
{
	const EtlShape *shape = operation->change->before->shape;

	return etl_is_in_key(shape, operation->old_column, ETL_PRIMARY_KEY) &&
		   is_key(etl_shape_constraint(shape, ETL_PRIMARY_KEY));
}

static void
create_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	if (!etl_begin_table(writer, "SCHEMA"))
		return;
	etl_ddl_emit(writer, "CREATE TABLE %s %s", writer->table_sql, etl_ddl_table_elements(writer));
	etl_standard_first_comments(writer, operation);
}

/* ADD COLUMN takes no constraint. */
static void
add_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_ddl_emit_alter(writer, "ADD COLUMN %s",
					   etl_column_head(writer, operation->column, spell_default));
	if (operation->column->nullability == ETL_NOT_NULL)
		etl_standard_set_nullability(writer, operation);
	etl_standard_first_comments(writer, operation);
}

static void
drop_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	if (is_in_old_key(operation))
		etl_ddl_needs_rebuild(writer, "drop the key column %s",
							  etl_field_path(operation->old_column));
	else
		etl_standard_drop_column(writer, operation);
}

static void
set_default(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_alter_default(writer, operation, spell_default);
}

static void
set_type(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const char *type = type_name(writer, operation->column);
	bool differs = strcmp(type, etl_old_type_name(operation)) != 0;

	if (differs && is_in_old_key(operation))
		etl_ddl_needs_rebuild(writer, "change the type of the key column %s",
							  etl_field_path(operation->column));
	else if (differs)
		etl_ddl_emit_alter(writer, "ALTER COLUMN %s TYPE %s",
						   quote_name(writer, operation->column->name), type);
	set_default(writer, operation);
}

static void
add_constraint(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlConstraint *old =
		etl_shape_constraint(operation->change->before->shape, ETL_PRIMARY_KEY);

	if (operation->constraint->kind == ETL_PRIMARY_KEY && old != NULL && is_key(old))
		etl_ddl_needs_rebuild(writer, "give it another primary key");
	else
		etl_warehouse_add_key(writer, operation);
}

static void
drop_constraint(EtlDdlWriter *writer, const EtlOperation *operation)
{
	if (operation->old_constraint->kind == ETL_PRIMARY_KEY && is_key(operation->old_constraint))
		etl_ddl_needs_rebuild(writer, "drop a primary key");
}

const EtlDdlDialect etl_duckdb_dialect = {
	.title = "DuckDB",
	.has_transactional_ddl = true,
	.quote_name = quote_name,
	.quote_text = quote_text,
	.type_name = type_name,
	.define_column = define_column,
	.define_constraint = define_constraint,
	.spell = {[ETL_OP_DROP_TABLE] = etl_standard_drop_table,
			  [ETL_OP_CREATE_TABLE] = create_table,
			  [ETL_OP_RENAME_TABLE] = etl_warehouse_rename_in_schema,
			  [ETL_OP_DROP_CONSTRAINT] = drop_constraint,
			  [ETL_OP_DROP_COLUMN] = drop_column,
			  [ETL_OP_RENAME_COLUMN] = etl_standard_rename_column,
			  [ETL_OP_SET_TYPE] = set_type,
			  [ETL_OP_SET_COLLATION] = etl_warehouse_note_attribute,
			  [ETL_OP_SET_DEFAULT] = set_default,
			  [ETL_OP_SET_NULLABILITY] = etl_standard_set_nullability,
			  [ETL_OP_SET_GENERATION] = etl_warehouse_note_attribute,
			  [ETL_OP_ADD_COLUMN] = add_column,
			  [ETL_OP_ADD_CONSTRAINT] = add_constraint,
			  [ETL_OP_COMMENT_COLUMN] = etl_standard_comment_column,
			  [ETL_OP_COMMENT_TABLE] = etl_standard_comment_table},
};
