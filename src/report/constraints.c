/* An observation's constraints as people read them, with field names in place of $1 and $2. */
#include "postgres.h"

#include "server/call.h"
#include "model/observation.h"

PG_FUNCTION_INFO_V1(etl_constraints);
Datum
etl_constraints(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	foreach(cell, etl_observation_shape(ETL_GETARG_OBSERVATION(0))->constraints)
	{
		const EtlConstraint *constraint = lfirst(cell);

		etl_rows_add_text(rows, etl_constraint_kinds.words[constraint->kind]);
		etl_rows_add_text(rows, constraint->name);
		etl_rows_add_text(rows, etl_expression_text(&constraint->body));
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}
