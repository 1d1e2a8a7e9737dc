/* The statements that several dialects spell alike. */
#include "postgres.h"

#include "ddl/standard.h"

/* Writes DROP TABLE. */
void
etl_standard_drop_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_ddl_emit(writer, "DROP TABLE %s", writer->table_sql);
}

/* Writes ALTER TABLE ... DROP COLUMN. */
void
etl_standard_drop_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_ddl_emit_alter(writer, "DROP COLUMN %s", etl_ddl_name(writer, operation->old_column->name));
}

/* Writes ALTER TABLE ... RENAME COLUMN. */
void
etl_standard_rename_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const char *from = etl_ddl_name(writer, operation->old_column->name);

	etl_ddl_emit_alter(writer, "RENAME COLUMN %s TO %s", from,
					   etl_ddl_name(writer, operation->column->name));
}

/* Writes ALTER COLUMN ... SET NOT NULL, or DROP NOT NULL. */
void
etl_standard_set_nullability(EtlDdlWriter *writer, const EtlOperation *operation)
{
	etl_ddl_emit_alter(writer, "ALTER COLUMN %s %s NOT NULL",
					   etl_ddl_name(writer, operation->column->name),
					   operation->column->nullability == ETL_NOT_NULL ? "SET" : "DROP");
}

/* Writes COMMENT ON for a column, or for the table if "field" is the root. */
static void
write_comment(EtlDdlWriter *writer, const EtlField *field)
{
	const char *text =
		field->comment != NULL ? writer->dialect->quote_text(field->comment) : "NULL";

	if (field->parent == NULL)
		etl_ddl_emit(writer, "COMMENT ON TABLE %s IS %s", writer->table_sql, text);
	else
		etl_ddl_emit(writer, "COMMENT ON COLUMN %s.%s IS %s", writer->table_sql,
					 etl_ddl_name(writer, field->name), text);
}

/* Writes COMMENT ON COLUMN. */
void
etl_standard_comment_column(EtlDdlWriter *writer, const EtlOperation *operation)
{
	write_comment(writer, operation->column);
}

/* Writes COMMENT ON TABLE. */
void
etl_standard_comment_table(EtlDdlWriter *writer, const EtlOperation *operation)
{
	write_comment(writer, &writer->table->shape->root);
}

/* Writes COMMENT ON for each comment of the table or the column that an operation has created. */
void
etl_standard_first_comments(EtlDdlWriter *writer, const EtlOperation *operation)
{
	const EtlField *created = operation->column ? operation->column : &writer->table->shape->root;
	ListCell *cell;

	if (created->comment != NULL)
		write_comment(writer, created);
	if (created->parent != NULL)
		return;
	foreach(cell, created->children)
	{
		if (((EtlField *) lfirst(cell))->comment != NULL)
			write_comment(writer, lfirst(cell));
	}
}
