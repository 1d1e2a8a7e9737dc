/* SQL type names, resolved into logical types without the catalog. */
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

	/* As a contract means it: a size left out is unstated, and so is the type of an unknown name.
	 */
	ETL_AS_PROMISED
} EtlTypeReading;

/* The dialect of a server type or dbt adapter, such as "postgresql"; the name may be NULL. */
extern EtlDialect etl_dialect_named(const char *name);

/*
 * Sets a childless field's type and physical type, and adds the fields that the
 * type holds.  Returns false for text that names no type known here, such as a
 * domain's name.  Only the model's limits raise an error.
 */
extern bool etl_sql_type_resolve(EtlShape *shape, EtlField *field, const char *text,
								 EtlDialect dialect, EtlTypeReading reading);

#endif
