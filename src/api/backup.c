/* The function that pg_dump reads our tables through, and the trigger that restores their rows. */
#include "postgres.h"

#include "capture/watch.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "replication/logicalworker.h"
#include "store/backup.h"
#include "store/rights.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#define BACKUP_COLUMNS 3

static void
end_backup(Datum backup)
{
	etl_backup_end((EtlBackup *) DatumGetPointer(backup));
}

/* Raises an error unless these are the columns of an EtlBackupRow. */
static void
require_backup_columns(TupleDesc columns)
{
	if (columns == NULL || columns->natts != BACKUP_COLUMNS ||
		TupleDescAttr(columns, 0)->atttypid != TEXTOID ||
		TupleDescAttr(columns, 1)->atttypid != TEXTARRAYOID ||
		TupleDescAttr(columns, 2)->atttypid != TEXTARRAYOID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the columns of a dumped row are not as the library expects"));
}

/*
 * etlantic.backup(keys, only_policy) returns the rows that the current role's dump gets.  It gives
 * one for each call, so in a select list it needs neither memory nor a temporary file for the rest.
 */
PG_FUNCTION_INFO_V1(etl_backup);
Datum
etl_backup(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	FuncCallContext *call;
	EtlBackupRow row;

	if (SRF_IS_FIRSTCALL())
	{
		MemoryContext outer;
		TupleDesc columns;

		call = SRF_FIRSTCALL_INIT();
		outer = MemoryContextSwitchTo(call->multi_call_memory_ctx);
		get_call_result_type(fcinfo, NULL, &columns);
		require_backup_columns(columns);
		call->tuple_desc = BlessTupleDesc(columns);
		call->user_fctx = etl_backup_begin(PG_GETARG_BOOL(0), PG_GETARG_BOOL(1));
		RegisterExprContextCallback(result->econtext, end_backup, PointerGetDatum(call->user_fctx));
		MemoryContextSwitchTo(outer);
	}
	call = SRF_PERCALL_SETUP();
	if (etl_backup_next(call->user_fctx, &row))
	{
		Datum values[BACKUP_COLUMNS] = {CStringGetTextDatum(row.table), row.columns, row.texts};
		bool nulls[BACKUP_COLUMNS] = {0};

		SRF_RETURN_NEXT(call, HeapTupleGetDatum(heap_form_tuple(call->tuple_desc, values, nulls)));
	}
	UnregisterExprContextCallback(result->econtext, end_backup, PointerGetDatum(call->user_fctx));
	SRF_RETURN_DONE(call);
}

/*
 * The row trigger of the tables in a dump.  It puts a superuser's row into the table that
 * the row names, and discards what a subscription brings.  Either way its own table stays empty.
 */
PG_FUNCTION_INFO_V1(etl_restore_row);
Datum
etl_restore_row(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;
	Datum values[BACKUP_COLUMNS];
	bool nulls[BACKUP_COLUMNS];

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called by a row trigger"));
	if (IsLogicalWorker())
		return PointerGetDatum(NULL);
	etl_require_superuser("etlantic.restore_row");
	require_backup_columns(RelationGetDescr(trigger->tg_relation));
	heap_deform_tuple(trigger->tg_trigtuple, RelationGetDescr(trigger->tg_relation), values, nulls);
	if (nulls[0] || nulls[1] || nulls[2])
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("a dumped row needs a table, columns and their texts"));
	etl_note_restore();
	etl_backup_restore(&(EtlBackupRow){TextDatumGetCString(values[0]), values[1], values[2]});
	return PointerGetDatum(NULL);
}
