/* Calling pg_event_trigger_ddl_commands(). */
#include "postgres.h"

#include "executor/executor.h"
#include "funcapi.h"
#include "server/collected_commands.h"
#include "utils/fmgroids.h"

/* The column of pg_event_trigger_ddl_commands() that holds the CollectedCommand. */
#define COMMAND_COLUMN 9

/* Returns the CollectedCommands of the ending statement.  Only ddl_command_end may call it. */
List *
etl_collected_commands(void)
{
	ReturnSetInfo result = {.type = T_ReturnSetInfo,
							.econtext = CreateStandaloneExprContext(),
							.allowedModes = SFRM_Materialize};
	LOCAL_FCINFO(fcinfo, 0);
	TupleTableSlot *slot;
	FmgrInfo function;
	List *commands = NIL;

	fmgr_info(F_PG_EVENT_TRIGGER_DDL_COMMANDS, &function);
	InitFunctionCallInfoData(*fcinfo, &function, 0, InvalidOid, NULL, (Node *) &result);
	FunctionCallInvoke(fcinfo);

	slot = MakeSingleTupleTableSlot(result.setDesc, &TTSOpsMinimalTuple);
	while (tuplestore_gettupleslot(result.setResult, true, false, slot))
	{
		bool isnull;

		commands = lappend(commands, DatumGetPointer(slot_getattr(slot, COMMAND_COLUMN, &isnull)));
	}
	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(result.setResult);
	FreeExprContext(result.econtext, true);
	return commands;
}
