/* The list of dialects. */
#include "postgres.h"

#include "ddl/dialect.h"

static const char *const names[] = {"postgresql", "duckdb",	   "mysql",
									"clickhouse", "snowflake", "bigquery"};
static const EtlDdlDialect *const dialects[lengthof(names)] = {
	&etl_postgresql_dialect, &etl_duckdb_dialect,	 &etl_mysql_dialect,
	&etl_clickhouse_dialect, &etl_snowflake_dialect, &etl_bigquery_dialect};

const EtlVocabulary etl_ddl_dialect_names = ETL_VOCABULARY("dialect", names);

/* Returns the dialect that has this name, or raises an error that lists them. */
const EtlDdlDialect *
etl_ddl_dialect(const char *name)
{
	return dialects[etl_word_require(&etl_ddl_dialect_names, name)];
}
