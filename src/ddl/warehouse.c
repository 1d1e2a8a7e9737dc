/* Tables, columns and keys, as far as the dialects other than PostgreSQL's treat them alike. */
#include "postgres.h"

#include "ddl/expression.h"
#include "ddl/warehouse.h"

static void
note_attributes(EtlDdlWriter *writer, const EtlField *column)
{
	if (column->generation != ETL_NOT_GENERATED)
		etl_ddl_omit(writer, "%s is a plain column: how it is generated is left out.",
					 etl_field_path(column));
	if (etl_column_collation(column) != NULL)
		etl_ddl_omit(writer, "The collation %s of %s is left out.", etl_column_collation(column),
					 etl_field_path(column));
}

/* Spells ETL_OP_SET_GENERATION and ETL_OP_SET_COLLATION, which need no statement, as a note. */
void
etl_warehouse_note_attribute(EtlDdlWriter *writer, const EtlOperation *operation)
{
	note_attributes(writer, operation->column);
}

/* Returns a column's name, type and default, and notes what else of it is left out. */
const char *
etl_column_head(EtlDdlWriter *writer, const EtlField *column, EtlSpellDefault spell)
{
	const char *name = etl_ddl_name(writer, column->name);
	const char *type = writer->dialect->type_name(writer, column);
	const char *value = etl_portable_default(writer, column, spell);

	note_attributes(writer, column);
	return psprintf("%s %s%s%s", name, type, value != NULL ? " DEFAULT " : "",
					value != NULL ? value : "");
}

/* Returns the columns of a primary or unique key that has no expression or condition; else NIL. */
List *
etl_portable_key(const EtlConstraint *constraint)
{
	const EtlToken *rest;

	if ((constraint->kind != ETL_PRIMARY_KEY && constraint->kind != ETL_UNIQUE) ||
		etl_is_plain_index(constraint))
		return NIL;
	return etl_key_columns(constraint, &rest);
}

/* Returns whether a column of the shape, or a copy of one, is in a portable key of that kind. */
bool
etl_is_in_key(const EtlShape *shape, const EtlField *column, EtlConstraintKind kind)
{
	ListCell *cell;

	foreach(cell, shape->constraints)
	{
		const EtlConstraint *key = lfirst(cell);

		if (key->kind == kind &&
			list_member_ptr(key->body.fields, list_nth(shape->fields, column->index)) &&
			etl_portable_key(key) != NIL)
			return true;
	}
	return false;
}

/* Notes that a constraint is left out, and returns NULL.  A copy has no use for a replica identity.
 */
const char *
etl_omit_constraint(EtlDdlWriter *writer, const EtlConstraint *constraint)
{
	if (constraint->kind != ETL_REPLICA_IDENTITY)
		etl_ddl_omit(writer, "The %s is left out: %s", etl_constraint_label(constraint),
					 etl_expression_text(&constraint->body));
	return NULL;
}

/* Returns a portable key as standard SQL without a name.  Any other constraint is left out. */
const char *
etl_key_definition(EtlDdlWriter *writer, const EtlConstraint *constraint)
{
	List *columns = etl_portable_key(constraint);

	if (columns == NIL)
		return etl_omit_constraint(writer, constraint);
	if (strstr(constraint->body.printed, " NULLS NOT DISTINCT ") != NULL)
		etl_ddl_note(writer, "The %s lets nulls repeat.", etl_constraint_label(constraint));
	return psprintf("%s (%s)", constraint->kind == ETL_PRIMARY_KEY ? "PRIMARY KEY" : "UNIQUE",
					etl_ddl_column_list(writer, columns));
}

/* Creates the table's schema if it is absent.  "container" is the engine's word for one. */
void
etl_create_container(EtlDdlWriter *writer, const char *container)
{
	if (writer->table->schema != NULL)
		etl_ddl_emit(writer, "CREATE %s IF NOT EXISTS %s", container,
					 etl_ddl_name(writer, writer->table->schema));
}

/* Prepares for CREATE TABLE.  Returns false, with a note, if the table has no columns. */
bool
etl_begin_table(EtlDdlWriter *writer, const char *container)
{
	if (writer->table->shape->root.children == NIL)
	{
		etl_ddl_omit(writer, "The table is left out: it has no columns.");
		return false;
	}
	etl_create_container(writer, container);
	return true;
}

/* Writes SET DEFAULT or DROP DEFAULT, if an operation changes the default that the engine has. */
void
etl_alter_default(EtlDdlWriter *writer, const EtlOperation *operation, EtlSpellDefault spell)
{
	const char *name = etl_ddl_name(writer, operation->column->name);
	const char *value = etl_portable_default(writer, operation->column, spell);

	if (!etl_default_changes(operation, spell))
		return;
	if (value != NULL)
		etl_ddl_emit_alter(writer, "ALTER COLUMN %s SET DEFAULT %s", name, value);
	else
		etl_ddl_emit_alter(writer, "ALTER COLUMN %s DROP DEFAULT", name);
}

/* Spells ETL_OP_ADD_CONSTRAINT as ALTER TABLE ... ADD, if the dialect defines the constraint. */
void
etl_warehouse_add_key(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const char *definition = writer->dialect->define_constraint(writer, operation->constraint);

	if (definition != NULL)
		etl_ddl_emit_alter(writer, "ADD %s", definition);
}

/* Spells ETL_OP_RENAME_TABLE for an engine in which a table cannot leave its schema. */
void
etl_warehouse_rename_in_schema(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlDdlTable *old = operation->change->before;

	if (strcmp(old->schema, writer->table->schema) != 0)
		etl_ddl_needs_rebuild(writer, "move it out of %s", etl_path_of_name(old->schema));
	else
		etl_ddl_emit(writer, "ALTER TABLE %s RENAME TO %s", etl_ddl_table_name(writer, old),
					 etl_ddl_name(writer, writer->table->name));
}

/* Spells ETL_OP_RENAME_TABLE as RENAME TABLE, for an engine whose schemas are databases. */
void
etl_warehouse_rename_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlDdlTable *old = operation->change->before;

	if (strcmp(old->schema, writer->table->schema) != 0)
		etl_create_container(writer, "DATABASE");
	etl_ddl_emit(writer, "RENAME TABLE %s TO %s", etl_ddl_table_name(writer, old),
				 writer->table_sql);
}
