/*
 * Arguments and results of SQL-callable functions.  A result must have exactly the columns that the
 * installed SQL declares; otherwise the error names the update command.
 */
#ifndef ETL_CALL_H
#define ETL_CALL_H

#include "funcapi.h"
#include "model/change.h"

#define ETL_MAX_COLUMNS 32

/*
 * A function's result, filled a column at a time.  A set of rows is
 * materialized; a function with OUT arguments returns etl_row_datum().
 */
typedef struct EtlRows
{
	Tuplestorestate *store;
	TupleDesc columns;
	int next;
	Datum values[ETL_MAX_COLUMNS];
	bool nulls[ETL_MAX_COLUMNS];
} EtlRows;

extern EtlRows *etl_rows_begin(FunctionCallInfo fcinfo);
extern EtlRows *etl_row_begin(FunctionCallInfo fcinfo);
extern void etl_rows_emit(EtlRows *rows);
extern Datum etl_row_datum(EtlRows *row);
extern void etl_rows_add(EtlRows *rows, Datum value, bool isnull);
extern void etl_rows_add_text(EtlRows *rows, const char *text);
extern void etl_rows_add_change(EtlRows *rows, const EtlChange *change);

/* Sets the next column, which must be an integer. */
static inline void
etl_rows_add_int(EtlRows *rows, int32 value)
{
	etl_rows_add(rows, Int32GetDatum(value), false);
}

/* Sets the next column, which must be a boolean. */
static inline void
etl_rows_add_bool(EtlRows *rows, bool value)
{
	etl_rows_add(rows, BoolGetDatum(value), false);
}

extern const char *etl_impact_word(EtlImpact impact);
extern Datum etl_text_array(const List *strings);
extern List *etl_text_list(Datum array);
extern Datum etl_bytea(EtlBytes bytes);
extern Datum etl_jsonb(const char *json);
extern const char *etl_optional_text_arg(FunctionCallInfo fcinfo, int n);
extern const char *etl_text_arg(FunctionCallInfo fcinfo, int n, const char *name);
extern void etl_require_arg(FunctionCallInfo fcinfo, int n, const char *name);

#endif
