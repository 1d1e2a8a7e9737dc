/*
 * Dialects, which spell operations as steps of SQL.  A dialect is one file.
 *
 * No text of a schema reaches a statement but through quote_name() or quote_text(), or as an
 * expression that ddl/expression.h has checked.  What cannot be spelled is said in a note.
 */
#ifndef ETL_DDL_DIALECT_H
#define ETL_DDL_DIALECT_H

#include "ddl/operation.h"

/* One statement, or only notes. */
typedef struct EtlDdlStep
{
	const char *subject;   /* may be NULL */
	const char *statement; /* without a semicolon; NULL if there are only notes */
	List *notes;		   /* sentences on what is lost or left out */
	bool destroys_data;
	bool transactional; /* it can run inside a transaction with the other steps, and roll back */
	bool is_incomplete; /* a note names a part of the operation that the statement does not do */

	/* PostgreSQL's shapes leave out their own schema's name.  NULL if no name depends on it. */
	const char *search_path;

	const char *clause; /* if the statement is an ALTER TABLE, what follows the table's name */
	bool needs_rebuild; /* it is incomplete because the engine cannot alter the table so */
} EtlDdlStep;

/* Collects the steps of one operation. */
typedef struct EtlDdlWriter
{
	const struct EtlDdlDialect *dialect;
	const EtlOperation *operation;
	const EtlDdlTable *table; /* the new side, or the old one of a table that is dropped */
	const char *table_sql;
	List *steps;
	EtlDdlStep next; /* gathers the notes for the next statement */
} EtlDdlWriter;

typedef void (*EtlSpellOperation)(EtlDdlWriter *writer, const EtlOperation *operation);

typedef struct EtlDdlDialect
{
	const char *title; /* as notes call the engine */
	bool has_transactional_ddl;

	/* If not, a generated column becomes a plain one, and a table needs at least one column. */
	bool is_postgresql;

	const char *(*quote_name)(EtlDdlWriter *writer, const char *name);
	const char *(*quote_text)(const char *text);

	/* Spells a field's type, and notes what that cannot hold. */
	const char *(*type_name)(EtlDdlWriter *writer, const EtlField *field);

	/* Spells a column as CREATE TABLE lists it. */
	const char *(*define_column)(EtlDdlWriter *writer, const EtlField *column);

	/* Spells a constraint as CREATE TABLE lists it, or notes that it is left out and gives NULL. */
	const char *(*define_constraint)(EtlDdlWriter *writer, const EtlConstraint *constraint);

	/* NULL where the engine has nothing to do. */
	EtlSpellOperation spell[ETL_OPERATION_KINDS];
} EtlDdlDialect;

extern const EtlDdlDialect etl_postgresql_dialect;
extern const EtlDdlDialect etl_duckdb_dialect;
extern const EtlDdlDialect etl_mysql_dialect;
extern const EtlDdlDialect etl_clickhouse_dialect;
extern const EtlDdlDialect etl_snowflake_dialect;
extern const EtlDdlDialect etl_bigquery_dialect;

/* dialects.c */
extern const EtlVocabulary etl_ddl_dialect_names;
extern const EtlDdlDialect *etl_ddl_dialect(const char *name);

/* writer.c */
extern EtlDdlWriter *etl_ddl_writer(const EtlOperation *operation);
extern const char *etl_ddl_name(EtlDdlWriter *writer, const char *name);
extern const char *etl_ddl_table_name(EtlDdlWriter *writer, const EtlDdlTable *table);
extern const char *etl_ddl_column_list(EtlDdlWriter *writer, const List *columns);
extern const char *etl_ddl_table_elements(EtlDdlWriter *writer);
extern void etl_ddl_note(EtlDdlWriter *writer, const char *format, ...) pg_attribute_printf(2, 3);
extern void etl_ddl_omit(EtlDdlWriter *writer, const char *format, ...) pg_attribute_printf(2, 3);
extern void etl_ddl_needs_rebuild(EtlDdlWriter *writer, const char *format, ...)
	pg_attribute_printf(2, 3);
extern EtlDdlStep *etl_ddl_emit(EtlDdlWriter *writer, const char *format, ...)
	pg_attribute_printf(2, 3);
extern EtlDdlStep *etl_ddl_emit_alter(EtlDdlWriter *writer, const char *format, ...)
	pg_attribute_printf(2, 3);
extern const char *etl_constraint_label(const EtlConstraint *constraint);
extern List *etl_ddl_finish(EtlDdlWriter *writer);
extern List *etl_operation_steps(const EtlOperation *operation);

/* script.c */
extern List *etl_table_steps(const EtlTableChange *change);
extern List *etl_combined_statements(const List *operations);
extern List *etl_with_search_paths(const List *steps);
extern char *etl_step_sql(const EtlDdlStep *step);

#endif
