/* The triggers that keep SQL and replication from writing the extension's tables. */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "store/installation.h"
#include "utils/inval.h"
#include "utils/rel.h"

static TriggerData *
trigger_of(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called by a trigger"));
	return (TriggerData *) fcinfo->context;
}

/* A superuser may insert, as a restore does.  Anything more takes a deliberate step. */
PG_FUNCTION_INFO_V1(etl_guard_table);
Datum
etl_guard_table(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_of(fcinfo);

	if (!superuser() || (!TRIGGER_FIRED_BY_INSERT(trigger->tg_event) &&
						 SessionReplicationRole != SESSION_REPLICATION_ROLE_REPLICA))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("table \"" ETL_SCHEMA ".%s\" is append-only, and only etlantic writes it",
					   RelationGetRelationName(trigger->tg_relation)));
	CacheInvalidateRelcache(trigger->tg_relation);
	return PointerGetDatum(NULL);
}

/* A subscription to all tables copies the publisher's evidence, which is not ours. */
PG_FUNCTION_INFO_V1(etl_discard_replicated);
Datum
etl_discard_replicated(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_of(fcinfo);

	return PointerGetDatum(IsLogicalWorker() ? NULL : trigger->tg_trigtuple);
}
