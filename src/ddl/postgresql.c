/* The PostgreSQL dialect: tables, constraints and comments.  It writes the plain forms. */
#include "postgres.h"

#include "ddl/expression.h"
#include "ddl/postgresql.h"
#include "ddl/standard.h"
#include "utils/builtins.h"

static const char *
quote_name(EtlDdlWriter *writer, const char *name)
{
	if (*name == '\0')
	{
		etl_ddl_note(writer, "An empty name is written as _.");
		return "_";
	}
	if (strlen(name) >= NAMEDATALEN)
		etl_ddl_note(writer, "The name %s is cut to %d bytes.", etl_path_of_name(name),
					 NAMEDATALEN - 1);
	return quote_identifier(name);
}

/* Returns whether a constraint is a key of plain columns, and says nothing else. */
static bool
is_plain_key(const EtlConstraint *constraint)
{
	const EtlToken *rest;

	return (constraint->kind == ETL_PRIMARY_KEY || constraint->kind == ETL_UNIQUE) &&
		   etl_key_columns(constraint, &rest) != NIL && rest->kind == ETL_TOKEN_END;
}

/* Returns a constraint without its name, or notes that it is left out and returns NULL. */
static const char *
constraint_body(EtlDdlWriter *writer, const EtlConstraint *constraint)
{
	const char *body = NULL;

	if (etl_is_from_postgresql(writer->table) || is_plain_key(constraint))
		body = etl_postgresql_constraint(constraint, writer->table_sql);
	if (body == NULL)
		etl_ddl_omit(writer, "The %s is left out: %s", etl_constraint_label(constraint),
					 etl_expression_text(&constraint->body));
	else if (!is_plain_key(constraint))
		writer->next.search_path = writer->table->schema;
	return body;
}

/* A domain brings its own checks, and the partition key follows the list. */
static const char *
define_constraint(EtlDdlWriter *writer, const EtlConstraint *constraint)
{
	const char *body;

	if (constraint->of_type || constraint->kind == ETL_PARTITION_KEY ||
		(body = constraint_body(writer, constraint)) == NULL)
		return NULL;
	if (constraint->name == NULL)
		return body;
	return psprintf("CONSTRAINT %s %s", quote_name(writer, constraint->name), body);
}

static void
create_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlShape *shape = writer->table->shape;
	const EtlConstraint *key = etl_shape_constraint(shape, ETL_PARTITION_KEY);
	const char *persistence = etl_field_detail(&shape->root, "postgresql.persistence");
	const char *partitioning;
	const char *elements;
	ListCell *cell;

	foreach(cell, shape->root.children)
		etl_postgresql_prepare_column(writer, lfirst(cell));
	elements = etl_ddl_table_elements(writer);
	partitioning = key != NULL ? constraint_body(writer, key) : NULL;
	etl_ddl_emit(writer, "CREATE %sTABLE %s %s%s%s",
				 etl_same_text(persistence, "unlogged") ? "UNLOGGED " : "", writer->table_sql,
				 elements, partitioning != NULL ? " " : "",
				 partitioning != NULL ? partitioning : "");
	etl_standard_first_comments(writer, operation);
}

static void
rename_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	EtlDdlTable present = *operation->change->before;
	const EtlDdlTable *wanted = writer->table;

	if (strcmp(present.schema, wanted->schema) != 0)
		etl_ddl_emit(writer, "ALTER TABLE %s SET SCHEMA %s", etl_ddl_table_name(writer, &present),
					 quote_name(writer, wanted->schema));
	present.schema = wanted->schema;
	if (strcmp(present.name, wanted->name) != 0)
		etl_ddl_emit(writer, "ALTER TABLE %s RENAME TO %s", etl_ddl_table_name(writer, &present),
					 quote_name(writer, wanted->name));
}

static void
add_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlField *column = operation->column;

	etl_postgresql_prepare_column(writer, column);
	if (column->nullability == ETL_NOT_NULL && column->expression == NULL &&
		!etl_is_identity(column))
		etl_ddl_note(writer, "This fails if the table has rows, as %s has no default.",
					 etl_field_path(column));
	etl_ddl_emit_alter(writer, "ADD COLUMN %s", etl_postgresql_define_column(writer, column));
	etl_standard_first_comments(writer, operation);
}

static const char *
index_name(EtlDdlWriter *writer, const EtlConstraint *index)
{
	return etl_ddl_table_name(writer,
							  &(EtlDdlTable){.schema = writer->table->schema, .name = index->name});
}

/* A shape gives the replica identity's index by its columns. */
static void
set_replica_identity(EtlDdlWriter *writer, const EtlConstraint *identity)
{
	const EtlToken *rest;
	const char *body;
	ListCell *cell;

	foreach(cell, writer->table->shape->constraints)
	{
		const EtlConstraint *key = lfirst(cell);
		List *columns = key->kind <= ETL_UNIQUE ? etl_key_columns(key, &rest) : NIL;

		if (columns != NIL && key->name != NULL &&
			(rest->kind == ETL_TOKEN_END || etl_token_is(rest, "INCLUDE")) &&
			strcmp(etl_ddl_column_list(writer, columns),
				   etl_ddl_column_list(writer, identity->body.fields)) == 0)
		{
			etl_ddl_emit_alter(writer, "REPLICA IDENTITY USING INDEX %s",
							   quote_name(writer, key->name));
			return;
		}
	}
	if (identity->body.fields != NIL)
		etl_ddl_omit(writer, "The replica identity is left out: no unique key has its columns.");
	else if ((body = constraint_body(writer, identity)) != NULL)
		etl_ddl_emit_alter(writer, "%s", body);
}

static void
add_constraint(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlConstraint *constraint = operation->constraint;
	const char *sql;

	if (constraint->kind == ETL_PARTITION_KEY)
		etl_ddl_needs_rebuild(writer, "give it another partition key");
	else if (constraint->kind == ETL_REPLICA_IDENTITY)
		set_replica_identity(writer, constraint);
	else if (!etl_is_plain_index(constraint))
	{
		if ((sql = define_constraint(writer, constraint)) != NULL)
			etl_ddl_emit_alter(writer, "ADD %s", sql);
	}
	else if ((sql = constraint_body(writer, constraint)) != NULL)
		etl_ddl_emit(writer, "CREATE %sINDEX %s%sON %s %s",
					 constraint->kind == ETL_UNIQUE ? "UNIQUE " : "",
					 constraint->name != NULL ? quote_name(writer, constraint->name) : "",
					 constraint->name != NULL ? " " : "", writer->table_sql, sql);
}

/* Returns the name that PostgreSQL gives a plain key that was created without one. */
const char *
etl_postgresql_key_name(const char *table, const EtlConstraint *key)
{
	List *parts = etl_append_text(NIL, table);
	ListCell *cell;

	if (key->kind == ETL_UNIQUE)
	{
		foreach(cell, key->body.fields)
			parts = etl_append_text(parts, ((EtlField *) lfirst(cell))->name);
	}
	return psprintf("%s_%s", etl_join(parts, "_"), key->kind == ETL_UNIQUE ? "key" : "pkey");
}

static void
drop_constraint(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlConstraint *old = operation->old_constraint;

	if (old->kind == ETL_PARTITION_KEY)
		etl_ddl_needs_rebuild(writer, "take its partition key away");
	else if (old->kind == ETL_REPLICA_IDENTITY)
		etl_ddl_emit_alter(writer, "REPLICA IDENTITY DEFAULT");
	else if (!etl_is_from_postgresql(operation->change->before) && !is_plain_key(old))
		etl_ddl_note(writer, "The %s is not dropped, as this dialect never creates it.",
					 etl_constraint_label(old));
	else if (old->name == NULL)
		etl_ddl_emit_alter(writer, "DROP CONSTRAINT %s",
						   quote_name(writer, etl_postgresql_key_name(writer->table->name, old)));
	else if (old->kind != ETL_UNIQUE && old->kind != ETL_INDEX)
		etl_ddl_emit_alter(writer, "DROP CONSTRAINT %s", quote_name(writer, old->name));
	else if (etl_is_plain_index(old))
		etl_ddl_emit(writer, "DROP INDEX %s", index_name(writer, old));
	else
	{
		/* The shape does not say which of the two it is. */
		etl_ddl_emit_alter(writer, "DROP CONSTRAINT IF EXISTS %s", quote_name(writer, old->name));
		etl_ddl_emit(writer, "DROP INDEX IF EXISTS %s", index_name(writer, old));
	}
}

/* Renaming an index also renames the constraint that it supports. */
static void
rename_constraint(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlConstraint *old = operation->old_constraint;
	const char *name = quote_name(writer, operation->constraint->name);

	if (!etl_is_from_postgresql(writer->table) && !is_plain_key(old))
		return;
	if (old->kind == ETL_UNIQUE || old->kind == ETL_INDEX)
		etl_ddl_emit(writer, "ALTER INDEX %s RENAME TO %s", index_name(writer, old), name);
	else
		etl_ddl_emit_alter(writer, "RENAME CONSTRAINT %s TO %s", quote_name(writer, old->name),
						   name);
}

const EtlDdlDialect etl_postgresql_dialect = {
	.title = "PostgreSQL",
	.has_transactional_ddl = true,
	.is_postgresql = true,
	.quote_name = quote_name,
	.quote_text = etl_postgresql_literal,
	.type_name = etl_postgresql_column_type,
	.define_column = etl_postgresql_define_column,
	.define_constraint = define_constraint,
	.spell = {[ETL_OP_DROP_TABLE] = etl_standard_drop_table,
			  [ETL_OP_CREATE_TABLE] = create_table,
			  [ETL_OP_RENAME_TABLE] = rename_table,
			  [ETL_OP_DROP_CONSTRAINT] = drop_constraint,
			  [ETL_OP_DROP_COLUMN] = etl_standard_drop_column,
			  [ETL_OP_RENAME_COLUMN] = etl_standard_rename_column,
			  [ETL_OP_SET_TYPE] = etl_postgresql_set_type,
			  [ETL_OP_SET_COLLATION] = etl_postgresql_set_type,
			  [ETL_OP_SET_DEFAULT] = etl_postgresql_set_default,
			  [ETL_OP_SET_NULLABILITY] = etl_standard_set_nullability,
			  [ETL_OP_SET_GENERATION] = etl_postgresql_set_generation,
			  [ETL_OP_ADD_COLUMN] = add_column,
			  [ETL_OP_RENAME_CONSTRAINT] = rename_constraint,
			  [ETL_OP_ADD_CONSTRAINT] = add_constraint,
			  [ETL_OP_COMMENT_COLUMN] = etl_standard_comment_column,
			  [ETL_OP_COMMENT_TABLE] = etl_standard_comment_table},
};
