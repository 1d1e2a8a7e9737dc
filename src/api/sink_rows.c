/* The SQL functions that check a sink's rows and put them right, and the trigger on its table. */
#include "postgres.h"

#include "capture/reference.h"
#include "miscadmin.h"
#include "server/call.h"
#include "sink/decisions.h"
#include "sink/local_writes.h"
#include "sink/replication.h"
#include "store/rights.h"
#include "store/signing.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

/* Returns the name of the sink in the first argument, if the caller may decide for that sink. */
static const char *
reviewed_sink_arg(FunctionCallInfo fcinfo)
{
	const EtlSink *sink = etl_sink_require(etl_subject_resolve(etl_text_arg(fcinfo, 0, "sink")));

	if (!etl_has_right(GetUserId(), ETL_RIGHT_REVIEW, sink->subject))
		etl_require_right(ETL_RIGHT_REVIEW, sink->name);
	return sink->name;
}

/* etl_sink_verify(sink) returns the ranges of keys in which a sink differs from its source. */
PG_FUNCTION_INFO_V1(etl_sink_verify);
Datum
etl_sink_verify(PG_FUNCTION_ARGS)
{
	const char *name = reviewed_sink_arg(fcinfo);

	/* A standby cannot see how far its primary's stream has got. */
	PreventCommandDuringRecovery("etl_sink_verify()");
	etl_replication()->verify(name, etl_rows_begin(fcinfo));
	return (Datum) 0;
}

/* etl_sink_repair(sink, delete_extra) copies the rows that differ again, and counts them. */
PG_FUNCTION_INFO_V1(etl_sink_repair);
Datum
etl_sink_repair(PG_FUNCTION_ARGS)
{
	const char *name = reviewed_sink_arg(fcinfo);

	etl_require_arg(fcinfo, 1, "delete_extra");
	etl_prepare_to_write("etl_sink_repair");
	PG_RETURN_INT64(etl_replication()->repair(name, PG_GETARG_BOOL(1)));
}

/* etl_sink_recopy(sink) starts a resync even if no proposal waits, and returns as that does. */
PG_FUNCTION_INFO_V1(etl_sink_recopy);
Datum
etl_sink_recopy(PG_FUNCTION_ARGS)
{
	const char *name = reviewed_sink_arg(fcinfo);
	const char *shadow;

	etl_prepare_to_write("etl_sink_recopy");
	if ((shadow = etl_request_recopy(name)) == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(shadow));
}

/* The trigger before each statement that writes to a replicated sink. */
PG_FUNCTION_INFO_V1(etl_on_local_write);
Datum
etl_on_local_write(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo) || !((TriggerData *) fcinfo->context)->tg_trigger->tgisinternal)
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called by a sink's own trigger"));
	etl_note_local_write((TriggerData *) fcinfo->context);
	return PointerGetDatum(NULL);
}
