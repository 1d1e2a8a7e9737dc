/*
 * The parts of PostgreSQL's DDL: the one spelling of its types, casts, enums and expressions.
 * The dialect, sinks and adapters all write theirs with these.
 */
#ifndef ETL_DDL_POSTGRESQL_H
#define ETL_DDL_POSTGRESQL_H

#include "ddl/dialect.h"

typedef enum EtlTypeNameStyle
{
	ETL_SHORT_TYPE_NAME,   /* varchar(40), timestamptz */
	ETL_STANDARD_TYPE_NAME /* character varying(40), timestamp(6) with time zone */
} EtlTypeNameStyle;

/* postgresql.c */
extern const char *etl_postgresql_key_name(const char *table, const EtlConstraint *key);

/* postgresql_types.c */
extern bool etl_postgresql_holder(const EtlType *type, EtlType *holder);
extern EtlTypeKind etl_postgresql_stand_in(const EtlField *field);
extern const char *etl_postgresql_type_name(const EtlType *type, EtlTypeNameStyle style);
extern const char *etl_postgresql_builtin(const EtlField *field, EtlTypeNameStyle style);
extern bool etl_is_type_modifier(const char *text);
extern bool etl_types_are_akin(const EtlType *a, const EtlType *b);
extern const char *etl_postgresql_cast(const char *value, const EtlType *from, const EtlType *to,
									   const char *type_sql, bool of_arrays);
extern const char *etl_postgresql_literal(const char *value);
extern const char *etl_postgresql_create_enum(const char *type_sql, const List *labels);
extern const char *etl_postgresql_create_composite(const char *type_sql, const List *members);
extern const char *etl_postgresql_rename_type(const char *type_sql, const char *name);
extern const char *etl_postgresql_comment_type(const char *type_sql, const char *comment);
extern const char *etl_postgresql_drop_type(const char *type_sql);
extern const char *etl_postgresql_rename_label(const char *type_sql, const char *from,
											   const char *to);
extern List *etl_postgresql_add_labels(const char *type_sql, const List *labels,
									   const List *wanted);

/* postgresql_text.c */
extern const char *etl_postgresql_expression(const EtlExpression *expression);
extern const char *etl_postgresql_constraint(const EtlConstraint *constraint,
											 const char *table_sql);
extern const char *etl_postgresql_named_type(const char *physical_type, bool *is_qualified);

/* postgresql_columns.c */
extern bool etl_postgresql_is_builtin(const EtlField *field);
extern const char *etl_postgresql_column_type(EtlDdlWriter *writer, const EtlField *field);
extern const char *etl_postgresql_define_column(EtlDdlWriter *writer, const EtlField *column);
extern const char *etl_postgresql_collation(EtlDdlWriter *writer, const EtlField *column);
extern const char *etl_postgresql_own_expression(EtlDdlWriter *writer, const EtlField *column);
extern const char *etl_postgresql_conversion(const char *name, const EtlField *old,
											 const EtlField *wanted, const char *type_sql);
extern void etl_postgresql_create_types(EtlDdlWriter *writer, const EtlField *field);
extern void etl_postgresql_create_sequence(EtlDdlWriter *writer, const EtlExpression *expression);
extern void etl_postgresql_alter_named_type(EtlDdlWriter *writer, const EtlField *old,
											const EtlField *wanted);
extern void etl_postgresql_prepare_column(EtlDdlWriter *writer, const EtlField *column);
extern void etl_postgresql_set_type(EtlDdlWriter *writer, const EtlOperation *operation);
extern void etl_postgresql_set_default(EtlDdlWriter *writer, const EtlOperation *operation);
extern void etl_postgresql_set_generation(EtlDdlWriter *writer, const EtlOperation *operation);

#endif
