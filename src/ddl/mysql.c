/* The MySQL dialect, in what MySQL 8 and MariaDB 10.5 share.  Text compares by its bytes. */
#include "postgres.h"

#include "ddl/warehouse.h"
#include "mb/pg_wchar.h"

#define MAX_NAME_CHARACTERS 64
#define MAX_COMMENT_CHARACTERS 1024
#define MAX_DECIMAL_DIGITS 65
#define MAX_DECIMAL_SCALE 30
#define MAX_CHAR_LENGTH 255

/* A row has 64 kB and an index 3,072 bytes, and a character counts as four. */
#define MAX_VARCHAR_LENGTH 768
#define KEY_TEXT_LENGTH 191

#define YEARS "holds only the years 1 to 9999"

static const char *
clipped(const char *text, int characters)
{
	return pnstrdup(text, pg_mbcharcliplen(text, (int) strlen(text), characters));
}

/* A name cannot end in white space. */
static const char *
quote_name(EtlDdlWriter *writer, const char *name)
{
	char *adapted = pstrdup(clipped(name, MAX_NAME_CHARACTERS));
	size_t length = strlen(adapted);

	if (length > 0 && strchr(" \t\n\r\f\v", adapted[length - 1]) != NULL)
		adapted[length - 1] = '_';
	return etl_quote_doubling(etl_adapted_name(writer, name, adapted), '`');
}

static const char *
quote_text(const char *text)
{
	return etl_quote_escaping(text, '\'');
}

/* Returns a type for text or bytes of any length.  A primary key needs one that has a limit. */
static const char *
long_type(EtlDdlWriter *writer, const EtlField *field, bool is_binary)
{
	if (!etl_is_in_key(writer->table->shape, field, ETL_PRIMARY_KEY))
		return is_binary ? "LONGBLOB" : "LONGTEXT";
	return etl_lossy_type(writer, field,
						  psprintf("%s(%d)", is_binary ? "VARBINARY" : "VARCHAR", KEY_TEXT_LENGTH),
						  "is in the key, so its length is at most " CppAsString2(KEY_TEXT_LENGTH));
}

static const char *
sized_type(EtlDdlWriter *writer, const EtlField *field)
{
	EtlTypeKind kind = field->type.kind;
	bool is_binary = kind == ETL_TYPE_BINARY || kind == ETL_TYPE_FIXED_BINARY;
	bool is_fixed = kind == ETL_TYPE_CHAR || kind == ETL_TYPE_FIXED_BINARY;
	int32 size = field->type.size;

	if (size < 1 || size > MAX_VARCHAR_LENGTH)
		return long_type(writer, field, is_binary);
	return psprintf("%s%s(%d)", is_fixed && size <= MAX_CHAR_LENGTH ? "" : "VAR",
					is_binary ? "BINARY" : "CHAR", size);
}

/* MySQL takes the blanks off the end of a label. */
static bool
can_be_enum(const EtlType *type)
{
	ListCell *cell;

	foreach(cell, type->labels)
	{
		size_t length = strlen(lfirst(cell));

		if (length > MAX_CHAR_LENGTH || (length > 0 && ((char *) lfirst(cell))[length - 1] == ' '))
			return false;
	}
	return type->labels != NIL && list_length(type->labels) <= PG_UINT16_MAX;
}

/* Returns NULL if no type of number holds the field. */
static const char *
number_type(EtlDdlWriter *writer, const EtlField *field)
{
	const EtlType *type = &field->type;
	int bits = type->kind == ETL_TYPE_DECIMAL ? 0 : etl_integer_bits(type);
	int precision;
	int scale;

	if (type->kind == ETL_TYPE_FLOAT)
		return bits > 64 ? NULL
						 : etl_lossy_type(writer, field, bits <= 32 ? "FLOAT" : "DOUBLE",
										  "cannot be NaN or infinite");
	if (bits > 0 && bits <= 64)
		return psprintf("%sINT%s",
						bits == 8	 ? "TINY"
						: bits == 16 ? "SMALL"
						: bits == 32 ? ""
									 : "BIG",
						type->kind == ETL_TYPE_UINT ? " UNSIGNED" : "");
	if (!etl_decimal_digits(writer, field, MAX_DECIMAL_DIGITS, &precision, &scale) ||
		scale > MAX_DECIMAL_SCALE)
		return NULL;
	return psprintf("DECIMAL(%d,%d)", precision, scale);
}

static const char *
type_name(EtlDdlWriter *writer, const EtlField *field)
{
	const EtlType *type = &field->type;
	const char *name;

	switch (type->kind)
	{
		case ETL_TYPE_BOOLEAN:
			return "BOOLEAN";
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
		case ETL_TYPE_FLOAT:
		case ETL_TYPE_DECIMAL:
			if ((name = number_type(writer, field)) == NULL)
				break;
			return name;
		case ETL_TYPE_STRING:
		case ETL_TYPE_CHAR:
		case ETL_TYPE_BINARY:
		case ETL_TYPE_FIXED_BINARY:
			return sized_type(writer, field);
		case ETL_TYPE_FIXED_BITS:
			if (type->size < 1 || type->size > 64)
				break;
			return psprintf("BIT(%d)", type->size);
		case ETL_TYPE_DATE:
			return etl_lossy_type(writer, field, "DATE", YEARS);
		case ETL_TYPE_TIME:
			return psprintf("TIME(%d)", etl_second_digits(writer, field, 6));
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ: /* TIMESTAMP ends in 2038 */
		case ETL_TYPE_DATETIME:
			return etl_lossy_type(
				writer, field, psprintf("DATETIME(%d)", etl_second_digits(writer, field, 6)),
				type->kind == ETL_TYPE_TIMESTAMP ? YEARS : "is in UTC with no zone, and " YEARS);
		case ETL_TYPE_UUID:
			return "CHAR(36)";
		case ETL_TYPE_ENUM:
			if (!can_be_enum(type))
				break;
			return psprintf("ENUM(%s)", etl_label_list(writer, field));
		case ETL_TYPE_JSON:
			return "JSON";
		case ETL_TYPE_REFERENCE:
		case ETL_TYPE_LIST:
		case ETL_TYPE_FIXED_LIST:
		case ETL_TYPE_MAP:
		case ETL_TYPE_STRUCT:
		case ETL_TYPE_UNION:
			return etl_substitute_type(writer, field, "JSON");
		default:
			break;
	}
	return etl_substitute_type(writer, field, long_type(writer, field, false));
}

/* The default of a long text or of JSON has to be an expression.  UUID() is not random. */
static const char *
spell_default(const EtlField *column, EtlDefaultKind kind, const char *value)
{
	static const char *const words[] = {[ETL_DEFAULT_EMPTY_LIST] = "('[]')",
										[ETL_DEFAULT_NOW] = "(UTC_TIMESTAMP(6))",
										[ETL_DEFAULT_TODAY] = "(CURRENT_DATE)",
										[ETL_DEFAULT_RANDOM_UUID] = NULL};

	if (kind == ETL_DEFAULT_TEXT)
		return psprintf("(%s)", value);
	return kind >= ETL_DEFAULT_EMPTY_LIST ? words[kind] : value;
}

static const char *
comment_text(EtlDdlWriter *writer, const EtlField *field)
{
	const char *text = field->comment != NULL ? field->comment : "";

	if (pg_mbstrlen(text) > MAX_COMMENT_CHARACTERS)
		etl_ddl_note(writer, "A comment is cut to %d characters.", MAX_COMMENT_CHARACTERS);
	return quote_text(clipped(text, MAX_COMMENT_CHARACTERS));
}

static const char *
define_column(EtlDdlWriter *writer, const EtlField *column)
{
	const char *head = etl_column_head(writer, column, spell_default);

	return psprintf("%s%s%s%s", head, column->nullability == ETL_NOT_NULL ? " NOT NULL" : "",
					column->comment != NULL ? " COMMENT " : "",
					column->comment != NULL ? comment_text(writer, column) : "");
}

/* Returns whether a table of this side has the constraint in MySQL, which indexes no long type. */
static bool
is_key(const EtlOperation *operation, const EtlDdlTable *side, const EtlConstraint *constraint)
{
	EtlDdlWriter *scratch = etl_ddl_writer(operation);
	List *columns = etl_portable_key(constraint);
	ListCell *cell;

	scratch->table = side;
	foreach(cell, columns)
	{
		const char *type = type_name(scratch, lfirst(cell));

		if (strncmp(type, "LONG", strlen("LONG")) == 0 || strcmp(type, "JSON") == 0)
			return false;
	}
	return columns != NIL;
}

/* A unique key needs a name to be dropped by. */
static const char *
key_name(EtlDdlWriter *writer, const EtlConstraint *key)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, key->body.fields)
		names = etl_append_text(names, ((EtlField *) lfirst(cell))->name);
	return quote_name(writer, key->name ? key->name : psprintf("%s_key", etl_join(names, "_")));
}

static const char *
define_constraint(EtlDdlWriter *writer, const EtlConstraint *constraint)
{
	if (!is_key(writer->operation, writer->table, constraint))
		return etl_omit_constraint(writer, constraint);
	if (constraint->kind == ETL_PRIMARY_KEY)
		return etl_key_definition(writer, constraint);
	return psprintf("CONSTRAINT %s %s", key_name(writer, constraint),
					etl_key_definition(writer, constraint));
}

static void
create_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlField *root = &writer->table->shape->root;
	const char *elements;

	if (!etl_begin_table(writer, "DATABASE"))
		return;
	elements = etl_ddl_table_elements(writer);
	etl_ddl_emit(writer, "CREATE TABLE %s %s DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin%s%s",
				 writer->table_sql, elements, root->comment != NULL ? " COMMENT=" : "",
				 root->comment != NULL ? comment_text(writer, root) : "");
}

static void
add_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_ddl_emit_alter(writer, "ADD COLUMN %s", define_column(writer, operation->column));
}

/* MODIFY COLUMN restates all of a column, whatever changes. */
static void
modify_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const char *definition = define_column(writer, operation->column);
	EtlDdlWriter *scratch = etl_ddl_writer(operation);

	scratch->table = operation->change->before;
	if (strcmp(definition, define_column(scratch, operation->old_column)) != 0)
		etl_ddl_emit_alter(writer, "MODIFY COLUMN %s", definition);
}

/* Returns whether a column's type is one of those that a primary key limits. */
static bool
is_limited_by_key(const EtlOperation *operation, const EtlField *old, const EtlField *wanted)
{
	EtlOperation comparison = {operation->kind, operation->change, old, wanted};

	return strcmp(etl_old_type_name(&comparison), type_name(etl_ddl_writer(operation), wanted)) !=
		   0;
}

static void
add_constraint(EtlDdlWriter *writer, const EtlOperation *operation)
{
	ListCell *cell;

	foreach(cell, etl_portable_key(operation->constraint))
	{
		const EtlField *old = etl_predecessor(operation->change->match, lfirst(cell));

		if (operation->constraint->kind == ETL_PRIMARY_KEY && old != NULL &&
			is_limited_by_key(operation, old, lfirst(cell)))
			etl_ddl_emit_alter(writer, "MODIFY COLUMN %s", define_column(writer, lfirst(cell)));
	}
	etl_warehouse_add_key(writer, operation);
}

static void
drop_constraint(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlConstraint *old = operation->old_constraint;

	if (!is_key(operation, operation->change->before, old))
		return;
	if (old->kind == ETL_PRIMARY_KEY)
		etl_ddl_emit_alter(writer, "DROP PRIMARY KEY");
	else
		etl_ddl_emit_alter(writer, "DROP INDEX %s", key_name(writer, old));
}

static void
rename_constraint(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlConstraint *old = operation->old_constraint;

	if (old->kind == ETL_UNIQUE && is_key(operation, operation->change->before, old))
		etl_ddl_emit_alter(writer, "RENAME INDEX %s TO %s", key_name(writer, old),
						   key_name(writer, operation->constraint));
}

static void
comment_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_ddl_emit_alter(writer, "COMMENT=%s", comment_text(writer, &writer->table->shape->root));
}

const EtlDdlDialect etl_mysql_dialect = {
	.title = "MySQL",
	.quote_name = quote_name,
	.quote_text = quote_text,
	.type_name = type_name,
	.define_column = define_column,
	.define_constraint = define_constraint,
	.spell = {[ETL_OP_DROP_TABLE] = etl_standard_drop_table,
			  [ETL_OP_CREATE_TABLE] = create_table,
			  [ETL_OP_RENAME_TABLE] = etl_warehouse_rename_table,
			  [ETL_OP_DROP_CONSTRAINT] = drop_constraint,
			  [ETL_OP_DROP_COLUMN] = etl_standard_drop_column,
			  [ETL_OP_RENAME_COLUMN] = etl_standard_rename_column,
			  [ETL_OP_SET_TYPE] = modify_column,
			  [ETL_OP_SET_COLLATION] = etl_warehouse_note_attribute,
			  [ETL_OP_SET_DEFAULT] = modify_column,
			  [ETL_OP_SET_NULLABILITY] = modify_column,
			  [ETL_OP_SET_GENERATION] = modify_column,
			  [ETL_OP_ADD_COLUMN] = add_column,
			  [ETL_OP_RENAME_CONSTRAINT] = rename_constraint,
			  [ETL_OP_ADD_CONSTRAINT] = add_constraint,
			  [ETL_OP_COMMENT_COLUMN] = modify_column,
			  [ETL_OP_COMMENT_TABLE] = comment_table},
};
