/* SQL functions that write DDL.  They execute nothing. */
#include "postgres.h"

#include "ddl/dialect.h"
#include "server/call.h"

/* Returns the table of an argument that is an observation, or NULL if that is NULL. */
static const EtlDdlTable *
table_arg(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NULL : etl_ddl_table(ETL_GETARG_OBSERVATION(n));
}

/* Gives a list of EtlDdlSteps as the function's rows. */
static void
return_steps(FunctionCallInfo fcinfo, const List *steps)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	foreach(cell, steps)
	{
		const EtlDdlStep *step = lfirst(cell);

		etl_rows_add_int(rows, foreach_current_index(cell) + 1);
		etl_rows_add_text(rows, step->subject);
		etl_rows_add_text(rows, etl_step_sql(step));
		etl_rows_add_bool(rows, step->destroys_data);
		etl_rows_add_bool(rows, step->transactional);
		etl_rows_emit(rows);
	}
}

/*
 * etl_schema_ddl(baseline, candidate, dialect) returns the steps that make a table of one
 * observation into one of the other.  It reads no table, so it needs no right.
 */
PG_FUNCTION_INFO_V1(etl_schema_ddl_of_observations);
Datum
etl_schema_ddl_of_observations(PG_FUNCTION_ARGS)
{
	const EtlDdlDialect *dialect = etl_ddl_dialect(etl_text_arg(fcinfo, 2, "dialect"));
	const EtlDdlTable *before = table_arg(fcinfo, 0);
	const EtlDdlTable *after = table_arg(fcinfo, 1);
	List *steps = NIL;

	if (dialect->is_postgresql && before != NULL && before->shape->query != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot alter or drop a view as a table"),
				errdetail("The baseline %s is a view.", before->name));
	if (before != NULL || after != NULL)
		steps = etl_table_steps(etl_table_change(dialect, before, after));
	return_steps(fcinfo, steps);
	return (Datum) 0;
}
