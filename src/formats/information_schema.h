/*
 * Rows of information_schema.columns.  Private to information_schema_rows.c, which parses and
 * groups them, and information_schema.c, which turns them into shapes.
 *
 * Every row has a column name.  A column that the query did not select differs from one that is
 * null: the first states nothing.
 */
#ifndef ETL_INFORMATION_SCHEMA_H
#define ETL_INFORMATION_SCHEMA_H

#include "formats/schema_parts.h"
#include "formats/tables.h"

/* PostgreSQL shows a negative scale as the 11 bits that hold it. */
#define SCALE_SIGN_BIT 1024

/* The columns of the view that are read.  Those before FIRST_TEXT_KEY hold numbers. */
typedef enum Key
{
	ORDINAL_POSITION,
	MAXIMUM_LENGTH,
	NUMERIC_PRECISION,
	NUMERIC_SCALE,
	DATETIME_PRECISION,
	FIRST_TEXT_KEY,
	TABLE_CATALOG = FIRST_TEXT_KEY,
	TABLE_SCHEMA,
	TABLE_NAME,
	COLUMN_NAME,
	COLUMN_DEFAULT,
	IS_NULLABLE,
	DATA_TYPE,
	COLUMN_TYPE,
	UDT_NAME,
	INTERVAL_TYPE,
	COLLATION_NAME,
	IS_IDENTITY,
	IDENTITY_GENERATION,
	GENERATION_EXPRESSION,
	EXTRA,
	COLUMN_KEY,
	COLUMN_COMMENT,
	SNOWFLAKE_COMMENT,
	KEY_COUNT
} Key;

/* One row of the view, which describes one column of a table. */
typedef struct Row
{
	const char *values[KEY_COUNT]; /* NULL for null; "" for a number, which is in "numbers" */
	int32 numbers[FIRST_TEXT_KEY];
	uint32 present; /* the keys that the row has, null or not */
	EtlJson place;	/* for errors; it has no value */
} Row;

StaticAssertDecl(KEY_COUNT <= 32, "Row.present needs a bit for each key");

/* A table and its rows, which are a list for etl_in_rank_order(). */
typedef struct Table
{
	EtlTableNames names;
	List *rows;
} Table;

StaticAssertDecl(offsetof(Table, names) == 0, "etl_choose_tables() needs the names first");

/* Returns true if the row has this column, even if it is null. */
static inline bool
row_has(const Row *row, Key key)
{
	return (row->present & (1U << key)) != 0;
}

/* Returns true if the row's value in this column is the word, in any letter case. */
static inline bool
row_value_is(const Row *row, Key key, const char *word)
{
	return etl_is_word(row->values[key], word);
}

/* Returns true if the row's value in this column contains the words, in the same letter case. */
static inline bool
row_value_contains(const Row *row, Key key, const char *words)
{
	return row->values[key] != NULL && strstr(row->values[key], words) != NULL;
}

/* information_schema_rows.c */
extern List *etl_information_schema_tables(EtlBytes text, EtlDialect *dialect);

#endif
