/* Rows of information_schema.columns.  Private to the two files that read them. */
#ifndef ETL_INFORMATION_SCHEMA_H
#define ETL_INFORMATION_SCHEMA_H

#include "formats/schema_parts.h"
#include "formats/tables.h"

/* PostgreSQL shows a negative scale as the 11 bits that hold it. */
#define SCALE_SIGN_BIT 1024

/* The columns of the view that are read.  A row keeps them as text. */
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

typedef struct Row
{
	const char *values[KEY_COUNT]; /* of a number, only whether there is one */
	int32 numbers[FIRST_TEXT_KEY];
	uint32 present; /* the keys that the row has, null or not */
	EtlJson place;	/* for errors; it has no value */
} Row;

typedef struct Table
{
	EtlTableNames names;
	List *rows;
} Table;

static inline bool
has(const Row *row, Key key)
{
	return (row->present & (1U << key)) != 0;
}

static inline bool
says(const Row *row, Key key, const char *word)
{
	return etl_is_word(row->values[key], word);
}

static inline bool
mentions(const Row *row, Key key, const char *words)
{
	return row->values[key] != NULL && strstr(row->values[key], words) != NULL;
}

/* The Tables of a JSON array or of JSON Lines, and the dialect that their rows show. */
extern List *etl_information_schema_tables(EtlBytes text, EtlDialect *dialect);

#endif
