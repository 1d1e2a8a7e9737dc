/*
 * Columns in the PostgreSQL dialect: their types, collations, defaults and generation.
 *
 * A shape that PostgreSQL's inspector made is restated exactly.  Of any other, the logical types
 * and constant defaults are translated, and other expressions are left out.
 */
#include "postgres.h"

#include "ddl/expression.h"
#include "ddl/postgresql.h"
#include "ddl/sql_text.h"
#include "ddl/warehouse.h"
#include "diff/lattice.h"
#include "miscadmin.h"
#include "utils/builtins.h"

/* Returns the physical type if it is a built-in name of the field's logical type, or else NULL. */
static const char *
own_builtin(const EtlField *field)
{
	EtlType without_digits = field->type;
	const char *physical = field->physical_type;

	if (field->type.kind >= ETL_TYPE_TIME && field->type.kind <= ETL_TYPE_INTERVAL)
		without_digits.size = ETL_UNSTATED;
	if (physical != NULL &&
		(etl_same_text(physical, etl_postgresql_builtin(field, ETL_STANDARD_TYPE_NAME)) ||
		 etl_same_text(physical,
					   etl_postgresql_type_name(&without_digits, ETL_STANDARD_TYPE_NAME)) ||
		 strcmp(physical, "character varying") == 0))
		return physical;
	return NULL;
}

/* Returns whether the field is an array as such, and not a domain over one. */
static bool
is_array(const EtlField *field)
{
	const EtlField *element;

	if (field->type.kind != ETL_TYPE_LIST)
		return false;
	element = linitial(field->children);
	return field->physical_type == NULL || element->physical_type == NULL ||
		   strcmp(field->physical_type, psprintf("%s[]", element->physical_type)) == 0;
}

/* Returns whether a field, or each element of an array, has a type that SQL has words for. */
bool
etl_postgresql_is_builtin(const EtlField *field)
{
	return is_array(field) ? etl_postgresql_is_builtin(linitial(field->children))
						   : own_builtin(field) != NULL;
}

/* Returns the name of a field's type if that is not built in, or else NULL. */
static const char *
named_type(EtlDdlWriter *writer, const EtlField *field)
{
	bool is_qualified;
	const char *name;

	if (!etl_is_from_postgresql(writer->table) || own_builtin(field) != NULL)
		return NULL;
	name = etl_postgresql_named_type(field->physical_type, &is_qualified);
	if (name != NULL && !is_qualified)
		writer->next.search_path = writer->table->schema;
	return name;
}

/* Returns the type for a field of an outside schema. */
static const char *
translated_type(EtlDdlWriter *writer, const EtlField *field)
{
	const char *name = etl_postgresql_builtin(field, ETL_SHORT_TYPE_NAME);
	EtlTypeKind kind = field->type.kind;
	EtlType holder;

	if (etl_postgresql_holder(&field->type, &holder))
	{
		if (kind >= ETL_TYPE_TIME && kind <= ETL_TYPE_INTERVAL)
			etl_second_digits(writer, field, holder.size);
		return name;
	}
	kind = etl_postgresql_stand_in(field);
	if (kind == ETL_TYPE_LIST)
		return psprintf("%s[]", translated_type(writer, linitial(field->children)));
	return etl_substitute_type(writer, field, kind == ETL_TYPE_STRING ? "text" : "jsonb");
}

/* Returns a field's type as SQL, and notes what that cannot hold. */
const char *
etl_postgresql_column_type(EtlDdlWriter *writer, const EtlField *field)
{
	const char *name;

	check_stack_depth();
	if (!etl_is_from_postgresql(writer->table))
		return translated_type(writer, field);
	if (is_array(field))
		return psprintf("%s[]", etl_postgresql_column_type(writer, linitial(field->children)));
	if ((name = own_builtin(field)) != NULL || (name = named_type(writer, field)) != NULL)
		return name;
	return translated_type(writer, field);
}

/* Returns a COLLATE clause with its leading blank, or "". */
const char *
etl_postgresql_collation(EtlDdlWriter *writer, const EtlField *column)
{
	const char *collation = etl_column_collation(column);
	bool is_qualified = false;
	const char *name;

	if (collation == NULL)
		return "";
	if (!etl_is_from_postgresql(writer->table))
	{
		etl_ddl_omit(writer, "The collation %s of %s is left out.", collation,
					 etl_field_path(column));
		return "";
	}

	/* A name without a schema is not quoted, and may have a dot, as en_US.utf8 has. */
	name = etl_postgresql_named_type(collation, &is_qualified);
	if (name != NULL && is_qualified &&
		etl_same_text(collation, etl_subject_name(etl_tokens(collation, NIL)[0].text,
												  etl_tokens(collation, NIL)[2].text)))
		return psprintf(" COLLATE %s", name);
	if (strcmp(collation, "C") != 0 && strcmp(collation, "POSIX") != 0)
		writer->next.search_path = writer->table->schema;
	return psprintf(" COLLATE %s", quote_identifier(collation));
}

/* Returns an expression of PostgreSQL's own as SQL, or NULL if it is none. */
const char *
etl_postgresql_own_expression(EtlDdlWriter *writer, const EtlField *column)
{
	const EtlExpression *expression = column->expression;

	if (expression == NULL || !etl_is_from_postgresql(writer->table))
		return NULL;
	if ((etl_constant_value(expression) == NULL || own_builtin(column) == NULL) &&
		strcmp(expression->printed, "now()") != 0)
		writer->next.search_path = writer->table->schema;
	return etl_postgresql_expression(expression);
}

/* Returns whether PostgreSQL reads an outside schema's constant as the value that it stands for. */
static bool
reads_alike(const EtlField *column, const char *value)
{
	switch (column->type.kind)
	{
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
			return etl_is_number(value) && strpbrk(value, ".eE") == NULL;
		case ETL_TYPE_FLOAT:
		case ETL_TYPE_DECIMAL:
			return etl_is_number(value);
		case ETL_TYPE_BOOLEAN:
			return strcmp(value, "true") == 0 || strcmp(value, "false") == 0;
		case ETL_TYPE_LIST:
			return strcmp(value, "{}") == 0 &&
				   etl_type_nesting(&((EtlField *) linitial(column->children))->type) == ETL_SCALAR;
		case ETL_TYPE_DATE:
		case ETL_TYPE_TIME:
		case ETL_TYPE_TIMETZ:
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
		case ETL_TYPE_DATETIME:
			return isdigit((unsigned char) value[0]) && strpbrk(value, "-:") != NULL;
		case ETL_TYPE_JSON:
		case ETL_TYPE_INTERVAL:
		case ETL_TYPE_REFERENCE:
			return false;
		default:
			return etl_type_nesting(&column->type) == ETL_SCALAR;
	}
}

/* Returns a column's default as SQL, or NULL if it has none or that is left out. */
static const char *
default_sql(EtlDdlWriter *writer, const EtlField *column)
{
	const char *value = etl_constant_value(etl_field_default(column));
	const char *sql;

	if (etl_field_default(column) == NULL)
		return NULL;
	if ((sql = etl_postgresql_own_expression(writer, column)) != NULL)
		return sql;
	if (value != NULL && reads_alike(column, value))
		return etl_postgresql_literal(value);
	etl_ddl_omit(writer, "The default of %s is left out: %s", etl_field_path(column),
				 etl_expression_text(column->expression));
	return NULL;
}

static const char *
identity_words(const EtlField *column)
{
	return column->generation == ETL_IDENTITY_ALWAYS ? "GENERATED ALWAYS" : "GENERATED BY DEFAULT";
}

static bool
can_be_identity(const EtlField *column)
{
	EtlType holder;

	return etl_postgresql_holder(&column->type, &holder) && holder.kind == ETL_TYPE_INT &&
		   column->nullability != ETL_NULLABLE;
}

static void
omit_generation(EtlDdlWriter *writer, const EtlField *column)
{
	etl_ddl_omit(writer, "%s is a plain column: how it is generated is left out.",
				 etl_field_path(column));
}

/* Returns the clause that gives a column its values, with its leading blank, or "". */
static const char *
value_clause(EtlDdlWriter *writer, const EtlField *column)
{
	const char *sql;

	if (column->generation == ETL_NOT_GENERATED)
		return (sql = default_sql(writer, column)) != NULL ? psprintf(" DEFAULT %s", sql) : "";
	if (etl_is_identity(column) && can_be_identity(column))
		return psprintf(" %s AS IDENTITY", identity_words(column));
	if ((sql = etl_postgresql_own_expression(writer, column)) != NULL)
		return psprintf(" GENERATED ALWAYS AS (%s) %s", sql,
						column->generation == ETL_GENERATED_STORED ? "STORED" : "VIRTUAL");
	omit_generation(writer, column);
	return "";
}

/* Returns a column as CREATE TABLE and ADD COLUMN have it. */
const char *
etl_postgresql_define_column(EtlDdlWriter *writer, const EtlField *column)
{
	const char *type = etl_postgresql_column_type(writer, column);
	const char *collation = etl_postgresql_collation(writer, column);

	return psprintf("%s %s%s%s%s", etl_ddl_name(writer, column->name), type, collation,
					value_clause(writer, column),
					column->nullability == ETL_NOT_NULL ? " NOT NULL" : "");
}

/* Writes a CREATE TYPE that does nothing if the type is there, for which SQL has no words. */
static void
create_if_absent(EtlDdlWriter *writer, const char *statement)
{
	etl_ddl_emit(writer, "DO %s",
				 etl_dollar_quote(psprintf(
					 "BEGIN %s; EXCEPTION WHEN duplicate_object THEN NULL; END", statement)));
}

/* Creates the enums and composite types of a field, the inner ones first. */
void
etl_postgresql_create_types(EtlDdlWriter *writer, const EtlField *field)
{
	List *members = NIL;
	const char *name;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, field->children)
		etl_postgresql_create_types(writer, lfirst(cell));
	if ((field->type.kind != ETL_TYPE_ENUM && field->type.kind != ETL_TYPE_STRUCT) ||
		(name = named_type(writer, field)) == NULL)
		return;
	foreach(cell, field->children)
	{
		const EtlField *member = lfirst(cell);
		const char *type = etl_postgresql_column_type(writer, member);

		members = lappend(members, psprintf("%s %s%s", etl_ddl_name(writer, member->name), type,
											etl_postgresql_collation(writer, member)));
	}
	create_if_absent(writer, field->type.kind == ETL_TYPE_ENUM
								 ? etl_postgresql_create_enum(name, field->type.labels)
								 : etl_postgresql_create_composite(name, members));
}

/* Creates the sequence of a default such as nextval('orders_id_seq'::regclass). */
void
etl_postgresql_create_sequence(EtlDdlWriter *writer, const EtlExpression *expression)
{
	const EtlToken *token = expression != NULL ? etl_tokens(expression->printed, NIL) : NULL;
	bool is_qualified;
	const char *name;

	if (token == NULL || !etl_skip_words(&token, "nextval (") || token->kind != ETL_TOKEN_STRING ||
		(name = etl_postgresql_named_type(token->text, &is_qualified)) == NULL)
		return;
	writer->next.search_path = writer->table->schema;
	etl_ddl_emit(writer, "CREATE SEQUENCE IF NOT EXISTS %s", name);
}

static bool
makes_own_types(const EtlDdlWriter *writer)
{
	return !writer->operation->change->caller_makes_types && etl_is_from_postgresql(writer->table);
}

/*
 * Creates the enums, composite types and sequence that a column names, where they are absent.  It
 * does nothing if the caller makes them.
 */
void
etl_postgresql_prepare_column(EtlDdlWriter *writer, const EtlField *column)
{
	if (!makes_own_types(writer))
		return;
	etl_postgresql_create_types(writer, column);
	etl_postgresql_create_sequence(writer, etl_field_default(column));
}

/* Alters a named type, or those inside it, as far as ADD VALUE can.  Says what else differs. */
void
etl_postgresql_alter_named_type(EtlDdlWriter *writer, const EtlField *old, const EtlField *wanted)
{
	const char *name;
	ListCell *cell;

	if (is_array(old) && is_array(wanted))
		etl_postgresql_alter_named_type(writer, linitial(old->children),
										linitial(wanted->children));
	else if (etl_type_relation(&old->type, &wanted->type) == ETL_TYPES_LABELS_ADDED &&
			 (name = named_type(writer, wanted)) != NULL)
	{
		/* A new label cannot be used before it has committed. */
		foreach(cell, etl_postgresql_add_labels(name, old->type.labels, wanted->type.labels))
			etl_ddl_emit(writer, "%s", (char *) lfirst(cell))->transactional = false;
	}
	else
		etl_ddl_omit(writer, "The type %s of %s has changed, which no change of a table can do.",
					 wanted->physical_type, etl_field_path(wanted));
}

/*
 * Returns the expression after USING for a change of a column's type.  It is NULL where an
 * assignment cast exists, which raises an error where an explicit one would cut a string short.
 */
const char *
etl_postgresql_conversion(const char *name, const EtlField *old, const EtlField *wanted,
						  const char *type_sql)
{
	bool of_arrays = is_array(old) && is_array(wanted);
	const EtlField *from = of_arrays ? linitial(old->children) : old;
	const EtlField *to = of_arrays ? linitial(wanted->children) : wanted;
	size_t length = strlen(type_sql);

	if (etl_types_are_akin(&from->type, &to->type) || to->type.kind == ETL_TYPE_STRING ||
		to->type.kind == ETL_TYPE_CHAR)
		return NULL;
	if (is_array(wanted) && !is_array(old) && etl_type_nesting(&old->type) == ETL_SCALAR &&
		old->type.kind != ETL_TYPE_JSON && old->type.kind != ETL_TYPE_STRING)
		return psprintf("CASE WHEN %s IS NOT NULL THEN ARRAY[%s]::text::%s END", name, name,
						type_sql);
	of_arrays &= type_sql[length - 1] == ']';
	return etl_postgresql_cast(name, &from->type, &to->type,
							   pnstrdup(type_sql, length - 2 * of_arrays), of_arrays);
}

/* Returns the expression after USING for an ETL_OP_SET_TYPE, or NULL if it needs none. */
static const char *
conversion_of(const EtlOperation *operation, const char *name, const char *type_sql)
{
	switch (operation->conversion)
	{
		case ETL_CONVERT_BY_ASSIGNMENT:
			return NULL;
		case ETL_CONVERT_BY_CAST:
			return psprintf("%s::%s", name, type_sql);
		case ETL_CONVERT_TO_JSON:
			return psprintf("to_jsonb(%s)", name);
		case ETL_CONVERT_NO_ROWS:
			return "NULL";
		default:
			return etl_postgresql_conversion(name, operation->old_column, operation->column,
											 type_sql);
	}
}

/* Returns the type that the column has before an operation, as SQL. */
static const char *
old_type_sql(const EtlOperation *operation)
{
	EtlDdlWriter *scratch = etl_ddl_writer(operation);

	scratch->table = operation->change->before;
	return etl_postgresql_column_type(scratch, operation->old_column);
}

/* Spells ETL_OP_SET_DEFAULT.  A default that is left out still replaces the old one. */
void
etl_postgresql_set_default(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const char *name = etl_ddl_name(writer, operation->column->name);
	const char *sql;

	if (makes_own_types(writer))
		etl_postgresql_create_sequence(writer, etl_field_default(operation->column));
	if ((sql = default_sql(writer, operation->column)) != NULL)
		etl_ddl_emit_alter(writer, "ALTER COLUMN %s SET DEFAULT %s", name, sql);
	else if (etl_field_default(operation->old_column) != NULL)
		etl_ddl_emit_alter(writer, "ALTER COLUMN %s DROP DEFAULT", name);
}

/* Spells ETL_OP_SET_TYPE and ETL_OP_SET_COLLATION.  USING does not reach the default. */
void
etl_postgresql_set_type(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlField *old = operation->old_column;
	const EtlField *wanted = operation->column;
	const char *name = etl_ddl_name(writer, wanted->name);
	bool is_retyped = operation->kind == ETL_OP_SET_TYPE;
	bool has_new_default = old->expression != wanted->expression;
	const char *type = etl_postgresql_column_type(etl_ddl_writer(operation), wanted);
	const char *using_clause = "";
	const char *value;
	List *clauses = NIL;

	if (is_retyped && operation->conversion == ETL_CONVERT_IF_NEEDED &&
		strcmp(old_type_sql(operation), type) == 0 &&
		etl_same_text(etl_column_collation(old), etl_column_collation(wanted)))
	{
		if (etl_is_from_postgresql(writer->table) && etl_change_has_one_source(operation->change))
			etl_postgresql_alter_named_type(writer, old, wanted);
		if (has_new_default)
			etl_postgresql_set_default(writer, operation);
		return;
	}
	if (is_retyped)
	{
		etl_postgresql_prepare_column(writer, wanted);
		if ((value = conversion_of(operation, name, type)) != NULL)
			using_clause = psprintf(" USING %s", value);
	}
	has_new_default |= *using_clause != '\0';
	if (has_new_default && etl_field_default(old) != NULL)
		clauses = lappend(clauses, psprintf("ALTER COLUMN %s DROP DEFAULT", name));
	type = etl_postgresql_column_type(writer, wanted);
	clauses = lappend(clauses, psprintf("ALTER COLUMN %s TYPE %s%s%s", name, type,
										etl_postgresql_collation(writer, wanted),
										etl_is_computed(wanted) ? "" : using_clause));
	if (has_new_default && (value = default_sql(writer, wanted)) != NULL)
		clauses = lappend(clauses, psprintf("ALTER COLUMN %s SET DEFAULT %s", name, value));
	etl_ddl_emit_alter(writer, "%s", etl_join(clauses, ", "));
}

/* Spells ETL_OP_SET_GENERATION.  A new identity goes on after the column's highest value. */
void
etl_postgresql_set_generation(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlField *old = operation->old_column;
	const EtlField *wanted = operation->column;
	const char *name = etl_ddl_name(writer, wanted->name);

	if (wanted->generation == ETL_NOT_GENERATED)
		etl_ddl_emit_alter(writer, "ALTER COLUMN %s DROP %s IF EXISTS", name,
						   etl_is_identity(old) ? "IDENTITY" : "EXPRESSION");
	else if (!etl_is_identity(wanted) || !can_be_identity(wanted))
		omit_generation(writer, wanted);
	else if (etl_is_identity(old))
		etl_ddl_emit_alter(writer, "ALTER COLUMN %s SET %s", name, identity_words(wanted));
	else
	{
		etl_ddl_emit_alter(writer, "ALTER COLUMN %s ADD %s AS IDENTITY", name,
						   identity_words(wanted));
		etl_ddl_emit(writer,
					 "SELECT setval(pg_get_serial_sequence(%s, %s), max(%s)) FROM %s "
					 "HAVING max(%s) > 0",
					 etl_postgresql_literal(writer->table_sql),
					 etl_postgresql_literal(wanted->name), name, writer->table_sql, name);
	}
}
