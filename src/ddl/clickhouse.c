/* The ClickHouse dialect.  A table is a MergeTree, ordered by its primary key. */
#include "postgres.h"

#include "ddl/warehouse.h"

#define MAX_DECIMAL_DIGITS 76
#define MAX_FIXED_STRING 256

static const char *
quote_name(EtlDdlWriter *writer, const char *name)
{
	return etl_quote_escaping(etl_adapted_name(writer, name, name), '`');
}

static const char *
quote_text(const char *text)
{
	return etl_quote_escaping(text, '\'');
}

/* Returns the type of a field that has no fields inside it, as if it were never null. */
static const char *
scalar_type(EtlDdlWriter *writer, const EtlField *field)
{
	const EtlType *type = &field->type;
	int precision;
	int scale;

	switch (type->kind)
	{
		case ETL_TYPE_BOOLEAN:
			return "Bool";
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
			return psprintf("%sInt%d", type->kind == ETL_TYPE_UINT ? "U" : "",
							etl_integer_bits(type));
		case ETL_TYPE_FLOAT:
			if (type->size > 64)
				break;
			return type->size > 0 && type->size <= 32 ? "Float32" : "Float64";
		case ETL_TYPE_DECIMAL:
			if (!etl_decimal_digits(writer, field, MAX_DECIMAL_DIGITS, &precision, &scale))
				break;
			return psprintf("Decimal(%d, %d)", precision, scale);
		case ETL_TYPE_FIXED_BINARY:
			if (type->size > 0 && type->size <= MAX_FIXED_STRING)
				return psprintf("FixedString(%d)", type->size);
			return "String";
		case ETL_TYPE_STRING:
		case ETL_TYPE_CHAR:
		case ETL_TYPE_BINARY:
			return "String";
		case ETL_TYPE_DATE:
			return etl_lossy_type(writer, field, "Date32", "holds only the years 1900 to 2299");
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
		case ETL_TYPE_DATETIME:
			precision = etl_second_digits(writer, field, 9);
			return etl_lossy_type(writer, field, psprintf("DateTime64(%d, 'UTC')", precision),
								  precision < 9 ? "holds only the years 1900 to 2299"
												: "holds only the years 1900 to 2261");
		case ETL_TYPE_UUID:
			return "UUID";
		default: /* an Enum could not take a label between two others */
			break;
	}
	return etl_substitute_type(writer, field, "String");
}

static bool
is_nested(const EtlField *field)
{
	EtlTypeKind kind = field->type.kind;

	if (kind == ETL_TYPE_MAP)
		return etl_type_nesting(&((EtlField *) linitial(field->children))->type) == ETL_SCALAR;
	return field->children != NIL &&
		   (kind == ETL_TYPE_LIST || kind == ETL_TYPE_FIXED_LIST || kind == ETL_TYPE_STRUCT);
}

static bool
is_in_key(const EtlDdlTable *table, const EtlField *field)
{
	return field->depth == 1 && etl_is_in_key(table->shape, field, ETL_PRIMARY_KEY);
}

static const char *
type_name(EtlDdlWriter *writer, const EtlField *field)
{
	bool is_map_key = field->parent->type.kind == ETL_TYPE_MAP && field->position == 1;
	bool is_nullable =
		field->nullability != ETL_NOT_NULL && !is_map_key && !is_in_key(writer->table, field);

	if (!is_nested(field))
		return is_nullable ? psprintf("Nullable(%s)", scalar_type(writer, field))
						   : scalar_type(writer, field);
	if (is_nullable)
		etl_ddl_note(writer, "%s is empty where it would be null.", etl_field_path(field));
	return psprintf("%s(%s)",
					field->type.kind == ETL_TYPE_MAP	  ? "Map"
					: field->type.kind == ETL_TYPE_STRUCT ? "Tuple"
														  : "Array",
					etl_member_types(writer, field));
}

/* A long number would be read as a float, and so lose digits. */
static const char *
spell_default(const EtlField *column, EtlDefaultKind kind, const char *value)
{
	static const char *const words[] = {[ETL_DEFAULT_EMPTY_LIST] = "[]",
										[ETL_DEFAULT_NOW] = "now64(6)",
										[ETL_DEFAULT_TODAY] = "today()",
										[ETL_DEFAULT_RANDOM_UUID] = "generateUUIDv4()"};

	if (kind == ETL_DEFAULT_BARE && column->type.kind != ETL_TYPE_FLOAT &&
		(column->type.kind == ETL_TYPE_DECIMAL || column->type.size > 64))
		return quote_text(value);
	return words[kind] != NULL ? words[kind] : value;
}

static const char *
comment_text(const EtlField *field)
{
	return quote_text(field->comment != NULL ? field->comment : "");
}

static const char *
comment_clause(const EtlField *field)
{
	return field->comment != NULL ? psprintf(" COMMENT %s", comment_text(field)) : "";
}

static const char *
define_column(EtlDdlWriter *writer, const EtlField *column)
{
	return psprintf("%s%s", etl_column_head(writer, column, spell_default), comment_clause(column));
}

static bool
is_primary_key(const EtlConstraint *constraint)
{
	return constraint != NULL && constraint->kind == ETL_PRIMARY_KEY &&
		   etl_portable_key(constraint) != NIL;
}

static const char *
define_constraint(EtlDdlWriter *writer, const EtlConstraint *constraint)
{
	if (!is_primary_key(constraint))
		return etl_omit_constraint(writer, constraint);
	etl_ddl_note(writer, "The primary key orders the rows, and is not enforced.");
	return NULL;
}

static void
create_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlConstraint *key = etl_shape_constraint(writer->table->shape, ETL_PRIMARY_KEY);
	const char *elements;

	if (!etl_begin_table(writer, "DATABASE"))
		return;
	elements = etl_ddl_table_elements(writer);
	etl_ddl_emit(writer, "CREATE TABLE %s %s ENGINE = MergeTree ORDER BY tuple(%s)%s",
				 writer->table_sql, elements,
				 is_primary_key(key) ? etl_ddl_column_list(writer, etl_portable_key(key)) : "",
				 comment_clause(&writer->table->shape->root));
}

/* Returns whether the operation's column orders the table, and if so notes what cannot be done. */
static bool
is_fixed(EtlDdlWriter *writer, const EtlOperation *operation, const char *verb)
{
	if (!is_in_key(operation->change->before, operation->old_column))
		return false;
	etl_ddl_needs_rebuild(writer, "%s the key column %s", verb,
						  etl_field_path(operation->old_column));
	return true;
}

static void
add_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_ddl_emit_alter(writer, "ADD COLUMN %s", define_column(writer, operation->column));
}

static void
drop_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	if (!is_fixed(writer, operation, "drop"))
		etl_standard_drop_column(writer, operation);
}

static void
rename_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	if (!is_fixed(writer, operation, "rename"))
		etl_standard_rename_column(writer, operation);
}

static bool
is_nullable_type(const char *type)
{
	return strncmp(type, "Nullable(", strlen("Nullable(")) == 0;
}

/*
 * Spells a change of type, nullability or default.  MODIFY COLUMN keeps a default that it does not
 * state, and needs one to put in place of nulls.  Old rows that were there before the column show
 * its present default, so they get the old one written first.
 */
static void
modify_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const char *name = quote_name(writer, operation->column->name);
	const char *old_type = etl_old_type_name(operation);
	const char *type = type_name(writer, operation->column);
	const char *value = etl_portable_default(writer, operation->column, spell_default);
	bool had_default = etl_portable_default(etl_ddl_writer(operation), operation->old_column,
											spell_default) != NULL;
	bool has_new_default = etl_default_changes(operation, spell_default);
	bool is_retyped = strcmp(type, old_type) != 0;
	bool loses_nulls = is_nullable_type(old_type) && !is_nullable_type(type);

	if ((!is_retyped && !has_new_default) || (is_retyped && is_fixed(writer, operation, "alter")))
		return;
	if (has_new_default && !is_in_key(operation->change->before, operation->old_column))
		etl_ddl_emit_alter(writer, "UPDATE %s = %s WHERE 1 SETTINGS mutations_sync = 2", name,
						   name);
	if (had_default && value == NULL)
		etl_ddl_emit_alter(writer, "MODIFY COLUMN %s REMOVE DEFAULT", name);
	if (loses_nulls)
		etl_ddl_note(writer, "Nulls in %s become its default.", etl_field_path(operation->column));
	if (value != NULL)
		etl_ddl_emit_alter(writer, "MODIFY COLUMN %s %s DEFAULT %s", name, type, value);
	else if (loses_nulls)
	{
		etl_ddl_emit_alter(writer, "MODIFY COLUMN %s %s DEFAULT defaultValueOfTypeName(%s)", name,
						   type, quote_text(type));
		etl_ddl_emit_alter(writer, "MODIFY COLUMN %s REMOVE DEFAULT", name);
	}
	else if (is_retyped)
		etl_ddl_emit_alter(writer, "MODIFY COLUMN %s %s", name, type);
}

static void
change_key(EtlDdlWriter *writer, const EtlOperation *operation)
{
	if (is_primary_key(operation->constraint) || is_primary_key(operation->old_constraint))
		etl_ddl_needs_rebuild(writer, "order it by another key");
	else if (operation->constraint != NULL)
		etl_omit_constraint(writer, operation->constraint);
}

static void
comment_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_ddl_emit_alter(writer, "COMMENT COLUMN %s %s", quote_name(writer, operation->column->name),
					   comment_text(operation->column));
}

static void
comment_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_ddl_emit_alter(writer, "MODIFY COMMENT %s", comment_text(&writer->table->shape->root));
}

const EtlDdlDialect etl_clickhouse_dialect = {
	.title = "ClickHouse",
	.quote_name = quote_name,
	.quote_text = quote_text,
	.type_name = type_name,
	.define_column = define_column,
	.define_constraint = define_constraint,
	.spell = {[ETL_OP_DROP_TABLE] = etl_standard_drop_table,
			  [ETL_OP_CREATE_TABLE] = create_table,
			  [ETL_OP_RENAME_TABLE] = etl_warehouse_rename_table,
			  [ETL_OP_DROP_CONSTRAINT] = change_key,
			  [ETL_OP_DROP_COLUMN] = drop_column,
			  [ETL_OP_RENAME_COLUMN] = rename_column,
			  [ETL_OP_SET_TYPE] = modify_column,
			  [ETL_OP_SET_COLLATION] = etl_warehouse_note_attribute,
			  [ETL_OP_SET_DEFAULT] = modify_column,
			  [ETL_OP_SET_NULLABILITY] = modify_column,
			  [ETL_OP_SET_GENERATION] = etl_warehouse_note_attribute,
			  [ETL_OP_ADD_COLUMN] = add_column,
			  [ETL_OP_ADD_CONSTRAINT] = change_key,
			  [ETL_OP_COMMENT_COLUMN] = comment_column,
			  [ETL_OP_COMMENT_TABLE] = comment_table},
};
