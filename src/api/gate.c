/*
 * The SQL function etl_schema_gate(), which a job calls before it reads a subject or loads a
 * sink.
 */
#include "postgres.h"

#include "capture/gate.h"
#include "capture/reference.h"
#include "server/call.h"
#include "sink/status.h"
#include "store/rights.h"

/*
 * etl_schema_gate(subject, run) raises an error if the subject's gate is closed.  For a sink or
 * a shadow table it first applies the safe changes that are outstanding, and raises an error
 * unless the table is then live.
 */
PG_FUNCTION_INFO_V1(etl_schema_gate);
Datum
etl_schema_gate(PG_FUNCTION_ARGS)
{
	const char *subject = etl_reference_subject(etl_text_arg(fcinfo, 0, "subject"));
	const char *run = etl_optional_text_arg(fcinfo, 1);

	if (!etl_check_sink_gate(subject))
		etl_require_right(ETL_RIGHT_READ, subject);
	etl_check_gate(subject, run);
	PG_RETURN_VOID();
}
