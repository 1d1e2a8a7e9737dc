/*
 * Resolves SQL type names into logical types.  The catalog is never consulted, so the result
 * depends only on the text, the dialect and the way of reading, and is the same on every
 * server.
 */
#ifndef ETL_SQL_TYPES_H
#define ETL_SQL_TYPES_H

#include "model/shape.h"

typedef enum EtlDialect
{
	ETL_ANY_DIALECT, /* what dialects disagree on is left unstated */
	ETL_POSTGRES,
	ETL_MYSQL,
	ETL_SNOWFLAKE,
	ETL_SQLSERVER,
	ETL_BIGQUERY,
	ETL_SPARK,
	ETL_DUCKDB
} EtlDialect;

typedef enum EtlTypeReading
{
	/* As CREATE TABLE reads it: a size left out is the default, and an unknown name is opaque. */
	ETL_AS_DEFINED,

	/* As a contract means it: a size left out is unstated, as is an unknown name's type. */
	ETL_AS_PROMISED
} EtlTypeReading;

/* sql_names.c */
extern EtlDialect etl_dialect_named(const char *name);

/* sql_types.c */
extern bool etl_sql_type_resolve(EtlShape *shape, EtlField *field, const char *text,
								 EtlDialect dialect, EtlTypeReading reading);

#endif
