/* Arguments and results of SQL-callable functions. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "server/call.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"

static EtlRows *
create_rows(Tuplestorestate *store, TupleDesc columns)
{
	EtlRows *rows = palloc(sizeof(EtlRows));

	if (columns->natts > ETL_MAX_COLUMNS)
		elog(ERROR, "result has more than %d columns", ETL_MAX_COLUMNS);
	rows->store = store;
	rows->columns = columns;
	rows->next = 0;
	return rows;
}

/*
 * Starts the result of a set-returning function.  Add each row's columns in order, and then call
 * etl_rows_emit().
 */
EtlRows *
etl_rows_begin(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *info = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	return create_rows(info->setResult, info->setDesc);
}

/*
 * Starts the result of a function that returns one row.  Add its columns in order, and then return
 * etl_row_datum().
 */
EtlRows *
etl_row_begin(FunctionCallInfo fcinfo)
{
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return create_rows(NULL, BlessTupleDesc(columns));
}

/* The library and the installed SQL can be of different releases. */
static void
check_width(const EtlRows *rows, bool agrees)
{
	if (!agrees)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("function is declared with %d columns, which the etlantic library does not "
					   "expect",
					   rows->columns->natts),
				errhint("Run ALTER EXTENSION etlantic UPDATE."));
}

/* Adds the current row to the set, and starts the next.  Raises an error if it lacks columns. */
void
etl_rows_emit(EtlRows *rows)
{
	CHECK_FOR_INTERRUPTS();
	Assert(rows->store != NULL);
	check_width(rows, rows->next == rows->columns->natts);
	tuplestore_putvalues(rows->store, rows->columns, rows->values, rows->nulls);
	rows->next = 0;
}

/* Returns the row that etl_row_begin() started.  Raises an error if it lacks columns. */
Datum
etl_row_datum(EtlRows *row)
{
	check_width(row, row->next == row->columns->natts);
	return HeapTupleGetDatum(heap_form_tuple(row->columns, row->values, row->nulls));
}

/* Sets the next column of the current row.  The value must be of that column's type. */
void
etl_rows_add(EtlRows *rows, Datum value, bool isnull)
{
	check_width(rows, rows->next < rows->columns->natts);
	rows->values[rows->next] = value;
	rows->nulls[rows->next++] = isnull;
}

/*
 * Sets the next column from text, through the input function if it has another type.  NULL gives a
 * null.
 */
void
etl_rows_add_text(EtlRows *rows, const char *text)
{
	Oid type;
	Oid input;
	Oid parameter;

	check_width(rows, rows->next < rows->columns->natts);
	type = TupleDescAttr(rows->columns, rows->next)->atttypid;
	if (text == NULL || type == TEXTOID)
	{
		etl_rows_add(rows, text != NULL ? CStringGetTextDatum(text) : (Datum) 0, text == NULL);
		return;
	}
	getTypeInputInfo(type, &input, &parameter);
	etl_rows_add(rows, OidInputFunctionCall(input, unconstify(char *, text), parameter, -1), false);
}

/* Returns the word for an impact, or NULL for ETL_NO_IMPACT. */
const char *
etl_impact_word(EtlImpact impact)
{
	return impact == ETL_NO_IMPACT ? NULL : etl_impacts.words[impact];
}

/* Sets the next columns to those that etl_changes() has for a change. */
void
etl_rows_add_change(EtlRows *rows, const EtlChange *change)
{
	etl_rows_add_text(rows, etl_change_kinds.words[change->kind]);
	etl_rows_add_text(rows, change->path);
	etl_rows_add_text(rows, etl_value_display(change->before));
	etl_rows_add_text(rows, etl_value_display(change->after));
	etl_rows_add_text(rows, etl_impact_word(change->impact));
	etl_rows_add_bool(rows, change->breaks_readers);
	etl_rows_add_bool(rows, change->breaks_writers);
	etl_rows_add(rows, etl_text_array(etl_words_of_mask(&etl_risks, change->risks)), false);
	etl_rows_add_text(rows, etl_confidences.words[change->confidence]);
	etl_rows_add_text(rows, change->note);
	etl_rows_add_text(rows, etl_change_remediation(change));
}

/* Returns a list of strings as a text[]. */
Datum
etl_text_array(const List *strings)
{
	Datum *items = palloc(sizeof(Datum) * list_length(strings));
	ListCell *cell;

	foreach(cell, strings)
		items[foreach_current_index(cell)] = CStringGetTextDatum(lfirst(cell));
	return PointerGetDatum(
		construct_array(items, list_length(strings), TEXTOID, -1, false, TYPALIGN_INT));
}

/* Returns the elements of a text[] as a list of strings.  A null element is an error. */
List *
etl_text_list(Datum array)
{
	List *strings = NIL;
	Datum *items;
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &items, NULL,
					  &count);
	for (int i = 0; i < count; i++)
		strings = lappend(strings, TextDatumGetCString(items[i]));
	return strings;
}

/* Returns a copy of some bytes as a bytea. */
Datum
etl_bytea(EtlBytes bytes)
{
	bytea *value = palloc(VARHDRSZ + bytes.length);

	SET_VARSIZE(value, VARHDRSZ + bytes.length);
	if (bytes.length > 0)
		memcpy(VARDATA(value), bytes.data, bytes.length);
	return PointerGetDatum(value);
}

/* Parses JSON text and returns it as a jsonb. */
Datum
etl_jsonb(const char *json)
{
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(json));
}

/* Raises an error that names the argument if it is null. */
void
etl_require_arg(FunctionCallInfo fcinfo, int n, const char *name)
{
	if (PG_ARGISNULL(n))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", name));
}

/* Returns a text argument as a string, or NULL if it is null. */
const char *
etl_optional_text_arg(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(n));
}

/* Returns a text argument as a string.  Raises an error that names it if it is null. */
const char *
etl_text_arg(FunctionCallInfo fcinfo, int n, const char *name)
{
	etl_require_arg(fcinfo, n, name);
	return etl_optional_text_arg(fcinfo, n);
}
