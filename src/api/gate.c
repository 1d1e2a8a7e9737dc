/* etl_schema_gate(), which takes a subject or a sink. */
#include "postgres.h"

#include "capture/gate.h"
#include "capture/reference.h"
#include "server/call.h"
#include "sink/status.h"
#include "store/rights.h"

PG_FUNCTION_INFO_V1(etl_schema_gate);
Datum
etl_schema_gate(PG_FUNCTION_ARGS)
{
	const char *subject = etl_subject_resolve(etl_text_arg(fcinfo, 0, "subject"));
	const char *run = etl_optional_text_arg(fcinfo, 1);

	if (!etl_check_sink_gate(subject))
		etl_require_right(ETL_RIGHT_READ, subject);
	etl_check_gate(subject, run);
	PG_RETURN_VOID();
}
