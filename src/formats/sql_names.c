/* The type names of each dialect. */
#include "postgres.h"

#include "formats/sql_names.h"

/* Whether the size is part of the name's meaning, or only its default. */
#define FIXED false
#define DEFAULT true

/* The dialects that an entry is for.  OTHERS is all that have no earlier entry for the name. */
#define OTHERS 0
#define UNKNOWN (1U << ETL_ANY_DIALECT)
#define MYSQL (1U << ETL_MYSQL)
#define SNOWFLAKE (1U << ETL_SNOWFLAKE)
#define SQLSERVER (1U << ETL_SQLSERVER)
#define BIGQUERY (1U << ETL_BIGQUERY)
#define SPARK (1U << ETL_SPARK)
#define DUCKDB (1U << ETL_DUCKDB)

/* The first entry that applies wins. */
static const EtlSqlName names[] = {
	/* Integers */
	{"int", ETL_TYPE_DECIMAL, 38, FIXED, SNOWFLAKE},
	{"integer", ETL_TYPE_DECIMAL, 38, FIXED, SNOWFLAKE},
	{"smallint", ETL_TYPE_DECIMAL, 38, FIXED, SNOWFLAKE},
	{"bigint", ETL_TYPE_DECIMAL, 38, FIXED, SNOWFLAKE},
	{"tinyint", ETL_TYPE_DECIMAL, 38, FIXED, SNOWFLAKE},
	{"byteint", ETL_TYPE_DECIMAL, 38, FIXED, SNOWFLAKE},
	{"int", ETL_TYPE_INT, 64, FIXED, BIGQUERY},
	{"integer", ETL_TYPE_INT, 64, FIXED, BIGQUERY},
	{"smallint", ETL_TYPE_INT, 64, FIXED, BIGQUERY},
	{"tinyint", ETL_TYPE_INT, 64, FIXED, BIGQUERY},
	{"byteint", ETL_TYPE_INT, 64, FIXED, BIGQUERY},
	{"tinyint", ETL_TYPE_UINT, 8, FIXED, SQLSERVER},
	{"serial", ETL_TYPE_UINT, 64, FIXED, MYSQL},
	{"tinyint", ETL_TYPE_INT, 8, FIXED, OTHERS},
	{"int1", ETL_TYPE_INT, 8, FIXED, OTHERS},
	{"byte", ETL_TYPE_INT, 8, FIXED, OTHERS},
	{"smallint", ETL_TYPE_INT, 16, FIXED, OTHERS},
	{"int2", ETL_TYPE_INT, 16, FIXED, OTHERS},
	{"int16", ETL_TYPE_INT, 16, FIXED, OTHERS},
	{"short", ETL_TYPE_INT, 16, FIXED, OTHERS},
	{"smallserial", ETL_TYPE_INT, 16, FIXED, OTHERS},
	{"serial2", ETL_TYPE_INT, 16, FIXED, OTHERS},
	{"mediumint", ETL_TYPE_INT, 24, FIXED, OTHERS},
	{"int", ETL_TYPE_INT, 32, FIXED, OTHERS},
	{"integer", ETL_TYPE_INT, 32, FIXED, OTHERS},
	{"int4", ETL_TYPE_INT, 32, FIXED, OTHERS},
	{"int32", ETL_TYPE_INT, 32, FIXED, OTHERS},
	{"serial", ETL_TYPE_INT, 32, FIXED, OTHERS},
	{"serial4", ETL_TYPE_INT, 32, FIXED, OTHERS},
	{"bigint", ETL_TYPE_INT, 64, FIXED, OTHERS},
	{"int8", ETL_TYPE_INT, 64, FIXED, OTHERS},
	{"int64", ETL_TYPE_INT, 64, FIXED, OTHERS},
	{"long", ETL_TYPE_INT, 64, FIXED, OTHERS},
	{"bigserial", ETL_TYPE_INT, 64, FIXED, OTHERS},
	{"serial8", ETL_TYPE_INT, 64, FIXED, OTHERS},
	{"hugeint", ETL_TYPE_INT, 128, FIXED, OTHERS},
	{"utinyint", ETL_TYPE_UINT, 8, FIXED, OTHERS},
	{"uint8", ETL_TYPE_UINT, 8, FIXED, OTHERS},
	{"usmallint", ETL_TYPE_UINT, 16, FIXED, OTHERS},
	{"uint16", ETL_TYPE_UINT, 16, FIXED, OTHERS},
	{"uinteger", ETL_TYPE_UINT, 32, FIXED, OTHERS},
	{"uint32", ETL_TYPE_UINT, 32, FIXED, OTHERS},
	{"ubigint", ETL_TYPE_UINT, 64, FIXED, OTHERS},
	{"uint64", ETL_TYPE_UINT, 64, FIXED, OTHERS},

	/* Other numbers */
	{"float", ETL_TYPE_FLOAT, 32, FIXED, MYSQL | SPARK | DUCKDB},
	{"float", ETL_TYPE_FLOAT, ETL_UNSTATED, FIXED, UNKNOWN},
	{"real", ETL_TYPE_FLOAT, 64, FIXED, MYSQL | SNOWFLAKE},
	{"float4", ETL_TYPE_FLOAT, 64, FIXED, SNOWFLAKE},
	{"real", ETL_TYPE_FLOAT, 32, FIXED, OTHERS},
	{"float4", ETL_TYPE_FLOAT, 32, FIXED, OTHERS},
	{"float32", ETL_TYPE_FLOAT, 32, FIXED, OTHERS},
	{"float", ETL_TYPE_FLOAT, 64, FIXED, OTHERS},
	{"double", ETL_TYPE_FLOAT, 64, FIXED, OTHERS},
	{"double precision", ETL_TYPE_FLOAT, 64, FIXED, OTHERS},
	{"float8", ETL_TYPE_FLOAT, 64, FIXED, OTHERS},
	{"float64", ETL_TYPE_FLOAT, 64, FIXED, OTHERS},
	{"decimal", ETL_TYPE_DECIMAL, 10, DEFAULT, MYSQL | SPARK},
	{"numeric", ETL_TYPE_DECIMAL, 10, DEFAULT, MYSQL | SPARK},
	{"decimal", ETL_TYPE_DECIMAL, 18, DEFAULT, SQLSERVER},
	{"numeric", ETL_TYPE_DECIMAL, 18, DEFAULT, SQLSERVER},
	{"decimal", ETL_TYPE_DECIMAL, 18, DEFAULT, DUCKDB, 3},
	{"numeric", ETL_TYPE_DECIMAL, 18, DEFAULT, DUCKDB, 3},
	{"decimal", ETL_TYPE_DECIMAL, 38, DEFAULT, SNOWFLAKE},
	{"numeric", ETL_TYPE_DECIMAL, 38, DEFAULT, SNOWFLAKE},
	{"number", ETL_TYPE_DECIMAL, 38, DEFAULT, SNOWFLAKE},
	{"decimal", ETL_TYPE_DECIMAL, 38, DEFAULT, BIGQUERY, 9},
	{"numeric", ETL_TYPE_DECIMAL, 38, DEFAULT, BIGQUERY, 9},
	{"decimal", ETL_TYPE_DECIMAL, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"numeric", ETL_TYPE_DECIMAL, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"number", ETL_TYPE_DECIMAL, ETL_UNSTATED, DEFAULT, OTHERS},
	{"bignumeric", ETL_TYPE_DECIMAL, 76, DEFAULT, OTHERS, 38},
	{"bigdecimal", ETL_TYPE_DECIMAL, 76, DEFAULT, OTHERS, 38},
	{"money", ETL_TYPE_DECIMAL, 19, FIXED, SQLSERVER, 4},
	{"smallmoney", ETL_TYPE_DECIMAL, 10, FIXED, OTHERS, 4},

	/* Text, bytes and bits */
	{"char", ETL_TYPE_STRING, 1, DEFAULT, SNOWFLAKE},
	{"text", ETL_TYPE_STRING, ETL_UNBOUNDED, DEFAULT, SNOWFLAKE},
	{"varchar", ETL_TYPE_STRING, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"character varying", ETL_TYPE_STRING, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"char varying", ETL_TYPE_STRING, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"nvarchar", ETL_TYPE_STRING, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"national character varying", ETL_TYPE_STRING, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"varchar2", ETL_TYPE_STRING, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"nvarchar2", ETL_TYPE_STRING, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"string", ETL_TYPE_STRING, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"text", ETL_TYPE_STRING, ETL_UNBOUNDED, FIXED, OTHERS},
	{"tinytext", ETL_TYPE_STRING, ETL_UNBOUNDED, FIXED, OTHERS},
	{"mediumtext", ETL_TYPE_STRING, ETL_UNBOUNDED, FIXED, OTHERS},
	{"longtext", ETL_TYPE_STRING, ETL_UNBOUNDED, FIXED, OTHERS},
	{"ntext", ETL_TYPE_STRING, ETL_UNBOUNDED, FIXED, OTHERS},
	{"clob", ETL_TYPE_STRING, ETL_UNBOUNDED, FIXED, OTHERS},
	{"char", ETL_TYPE_CHAR, 1, DEFAULT, OTHERS},
	{"character", ETL_TYPE_CHAR, 1, DEFAULT, OTHERS},
	{"nchar", ETL_TYPE_CHAR, 1, DEFAULT, OTHERS},
	{"national character", ETL_TYPE_CHAR, 1, DEFAULT, OTHERS},
	{"bpchar", ETL_TYPE_CHAR, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"binary", ETL_TYPE_FIXED_BINARY, 1, DEFAULT, MYSQL | SQLSERVER},
	{"timestamp", ETL_TYPE_FIXED_BINARY, 8, FIXED, SQLSERVER},
	{"rowversion", ETL_TYPE_FIXED_BINARY, 8, FIXED, SQLSERVER},
	{"binary", ETL_TYPE_BINARY, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"varbinary", ETL_TYPE_BINARY, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"bytes", ETL_TYPE_BINARY, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"bytea", ETL_TYPE_BINARY, ETL_UNBOUNDED, FIXED, OTHERS},
	{"blob", ETL_TYPE_BINARY, ETL_UNBOUNDED, FIXED, OTHERS},
	{"tinyblob", ETL_TYPE_BINARY, ETL_UNBOUNDED, FIXED, OTHERS},
	{"mediumblob", ETL_TYPE_BINARY, ETL_UNBOUNDED, FIXED, OTHERS},
	{"longblob", ETL_TYPE_BINARY, ETL_UNBOUNDED, FIXED, OTHERS},
	{"image", ETL_TYPE_BINARY, ETL_UNBOUNDED, FIXED, OTHERS},
	{"bit", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED, FIXED, SQLSERVER},
	{"bit", ETL_TYPE_FIXED_BITS, 1, DEFAULT, OTHERS},
	{"varbit", ETL_TYPE_BITS, ETL_UNBOUNDED, DEFAULT, OTHERS},
	{"bit varying", ETL_TYPE_BITS, ETL_UNBOUNDED, DEFAULT, OTHERS},

	/* Dates and times */
	{"date", ETL_TYPE_DATE, ETL_UNBOUNDED, FIXED, OTHERS},
	{"time", ETL_TYPE_TIME, 0, DEFAULT, MYSQL},
	{"time", ETL_TYPE_TIME, 7, DEFAULT, SQLSERVER},
	{"time", ETL_TYPE_TIME, 9, DEFAULT, SNOWFLAKE},
	{"time", ETL_TYPE_TIME, 6, DEFAULT, OTHERS},
	{"time without time zone", ETL_TYPE_TIME, 6, DEFAULT, OTHERS},
	{"timetz", ETL_TYPE_TIMETZ, 6, DEFAULT, OTHERS},
	{"time with time zone", ETL_TYPE_TIMETZ, 6, DEFAULT, OTHERS},
	{"timestamp", ETL_TYPE_TIMESTAMPTZ, 0, DEFAULT, MYSQL},
	{"timestamp", ETL_TYPE_TIMESTAMPTZ, 6, DEFAULT, BIGQUERY | SPARK},
	{"timestamp", ETL_TYPE_DATETIME, ETL_UNSTATED, DEFAULT, UNKNOWN},
	{"datetime", ETL_TYPE_TIMESTAMP, 0, DEFAULT, MYSQL},
	{"datetime", ETL_TYPE_TIMESTAMP, 3, FIXED, SQLSERVER},
	{"timestamp", ETL_TYPE_TIMESTAMP, 9, DEFAULT, SNOWFLAKE},
	{"datetime", ETL_TYPE_TIMESTAMP, 9, DEFAULT, SNOWFLAKE},
	{"timestamp_ntz", ETL_TYPE_TIMESTAMP, 9, DEFAULT, SNOWFLAKE},
	{"timestamp_tz", ETL_TYPE_TIMESTAMPTZ, 9, DEFAULT, SNOWFLAKE},
	{"timestamp_ltz", ETL_TYPE_TIMESTAMPTZ, 9, DEFAULT, SNOWFLAKE},
	{"timestamptz", ETL_TYPE_TIMESTAMPTZ, 9, DEFAULT, SNOWFLAKE},
	{"timestamp", ETL_TYPE_TIMESTAMP, 6, DEFAULT, OTHERS},
	{"datetime", ETL_TYPE_TIMESTAMP, 6, DEFAULT, OTHERS},
	{"timestamp_ntz", ETL_TYPE_TIMESTAMP, 6, DEFAULT, OTHERS},
	{"timestamp without time zone", ETL_TYPE_TIMESTAMP, 6, DEFAULT, OTHERS},
	{"timestamptz", ETL_TYPE_TIMESTAMPTZ, 6, DEFAULT, OTHERS},
	{"timestamp_tz", ETL_TYPE_TIMESTAMPTZ, 6, DEFAULT, OTHERS},
	{"timestamp_ltz", ETL_TYPE_TIMESTAMPTZ, 6, DEFAULT, OTHERS},
	{"timestamp with time zone", ETL_TYPE_TIMESTAMPTZ, 6, DEFAULT, OTHERS},
	{"timestamp with local time zone", ETL_TYPE_TIMESTAMPTZ, 6, DEFAULT, OTHERS},
	{"datetime2", ETL_TYPE_TIMESTAMP, 7, DEFAULT, OTHERS},
	{"smalldatetime", ETL_TYPE_TIMESTAMP, 0, FIXED, OTHERS},
	{"datetimeoffset", ETL_TYPE_TIMESTAMPTZ, 7, DEFAULT, OTHERS},
	{"interval", ETL_TYPE_INTERVAL, 6, DEFAULT, OTHERS},

	/* The rest */
	{"boolean", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED, FIXED, OTHERS},
	{"bool", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED, FIXED, OTHERS},
	{"uuid", ETL_TYPE_UUID, ETL_UNBOUNDED, FIXED, OTHERS},
	{"uniqueidentifier", ETL_TYPE_UUID, ETL_UNBOUNDED, FIXED, OTHERS},
	{"object", ETL_TYPE_JSON, ETL_UNBOUNDED, FIXED, SNOWFLAKE},
	{"array", ETL_TYPE_JSON, ETL_UNBOUNDED, FIXED, SNOWFLAKE},
	{"json", ETL_TYPE_JSON, ETL_UNBOUNDED, FIXED, OTHERS},
	{"jsonb", ETL_TYPE_JSON, ETL_UNBOUNDED, FIXED, OTHERS},
	{"variant", ETL_TYPE_JSON, ETL_UNBOUNDED, FIXED, OTHERS},
	{"super", ETL_TYPE_JSON, ETL_UNBOUNDED, FIXED, OTHERS},
	{"void", ETL_TYPE_NULL, ETL_UNBOUNDED, FIXED, OTHERS},
	{"enum", ETL_TYPE_ENUM, ETL_UNBOUNDED, FIXED, OTHERS},
	{"array", ETL_TYPE_LIST, ETL_UNBOUNDED, FIXED, OTHERS},
	{"list", ETL_TYPE_LIST, ETL_UNBOUNDED, FIXED, OTHERS},
	{"map", ETL_TYPE_MAP, ETL_UNBOUNDED, FIXED, OTHERS},
	{"struct", ETL_TYPE_STRUCT, ETL_UNBOUNDED, FIXED, OTHERS},
	{"record", ETL_TYPE_STRUCT, ETL_UNBOUNDED, FIXED, OTHERS},
	{"row", ETL_TYPE_STRUCT, ETL_UNBOUNDED, FIXED, OTHERS},
	{"object", ETL_TYPE_STRUCT, ETL_UNBOUNDED, FIXED, OTHERS},
	{"range", ETL_TYPE_RANGE, ETL_UNBOUNDED, FIXED, OTHERS},
};

/*
 * Returns what a type's name means in a dialect, or NULL if it is unknown there.  The name must
 * be in lower case, with one blank between words.
 */
const EtlSqlName *
etl_sql_name(const char *name, EtlDialect dialect)
{
	for (size_t i = 0; i < lengthof(names); i++)
	{
		if (names[i].name[0] == name[0] && strcmp(names[i].name, name) == 0 &&
			(names[i].dialects == OTHERS || (names[i].dialects & (1U << dialect))))
			return &names[i];
	}
	return NULL;
}

/*
 * Returns the dialect of a server type or dbt adapter such as "postgresql", in any letter case.
 * Returns ETL_ANY_DIALECT for NULL or an unknown name.
 */
EtlDialect
etl_dialect_named(const char *name)
{
	static const struct
	{
		const char *name;
		EtlDialect dialect;
	} dialects[] = {
		{"postgres", ETL_POSTGRES},	  {"postgresql", ETL_POSTGRES}, {"redshift", ETL_POSTGRES},
		{"mysql", ETL_MYSQL},		  {"mariadb", ETL_MYSQL},		{"snowflake", ETL_SNOWFLAKE},
		{"sqlserver", ETL_SQLSERVER}, {"mssql", ETL_SQLSERVER},		{"synapse", ETL_SQLSERVER},
		{"fabric", ETL_SQLSERVER},	  {"bigquery", ETL_BIGQUERY},	{"spark", ETL_SPARK},
		{"databricks", ETL_SPARK},	  {"duckdb", ETL_DUCKDB},
	};

	for (size_t i = 0; name != NULL && i < lengthof(dialects); i++)
	{
		if (pg_strcasecmp(dialects[i].name, name) == 0)
			return dialects[i].dialect;
	}
	return ETL_ANY_DIALECT;
}
