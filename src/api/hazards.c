/* The function that shows the open transaction's hazards. */
#include "postgres.h"

#include "capture/triggers.h"
#include "hazard/hazard.h"
#include "server/call.h"
#include "storage/lock.h"

/*
 * etl_schema_hazards(): returns the hazards of the open transaction on watched tables.  It needs no
 * right, because it tells only of what the transaction itself did.
 */
PG_FUNCTION_INFO_V1(etl_schema_hazards);
Datum
etl_schema_hazards(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	/* No rows would say that the transaction is safe. */
	if (!etl_capture_is_on())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("hazards are not known while capture is off"),
				errhint("etl_status() tells why it is off."));
	foreach(cell, etl_hazards(PG_UINT64_MAX, 0))
	{
		const EtlHazard *hazard = lfirst(cell);

		if (!etl_name_is_watched(etl_settings(), hazard->subject))
			continue;
		etl_rows_add_text(rows, psprintf("%d: %s", hazard->statement.number,
										 GetCommandTagName(hazard->statement.command)));
		etl_rows_add_text(rows, hazard->subject);
		etl_rows_add_text(rows, etl_hazard_kinds.words[hazard->kind]);
		etl_rows_add_text(rows, GetLockmodeName(DEFAULT_LOCKMETHOD, hazard->lock));
		etl_rows_add(rows, Int64GetDatum(hazard->bytes), false);
		etl_rows_add_text(rows, hazard->advice);
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}
