/* etl_history_verify(): this database's evidence, and the history that it imported. */
#include "postgres.h"

#include "exchange/imported.h"
#include "store/rights.h"
#include "store/verify.h"

PG_FUNCTION_INFO_V1(etl_history_verify);
Datum
etl_history_verify(PG_FUNCTION_ARGS)
{
	EtlRows *problems;

	etl_require_right_over(ETL_RIGHT_READ, "*");
	problems = etl_rows_begin(fcinfo);
	etl_evidence_verify(problems, etl_optional_text_arg(fcinfo, 0));
	etl_imported_verify(problems);
	return (Datum) 0;
}
