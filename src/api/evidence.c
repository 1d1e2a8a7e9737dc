/*
 * The SQL functions that verify and seal evidence and rotate its key, and the triggers that
 * guard our tables.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "exchange/imported.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "store/keys.h"
#include "store/rights.h"
#include "store/signing.h"
#include "store/verify.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/rel.h"

/*
 * etl_history_verify(seal) returns a row for each problem in this database's evidence, and
 * in the history that it imported.
 */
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

/* etl_history_seal() returns a seal over all of this database's own evidence. */
PG_FUNCTION_INFO_V1(etl_history_seal);
Datum
etl_history_seal(PG_FUNCTION_ARGS)
{
	etl_require_right_over(ETL_RIGHT_READ, "*");
	return CStringGetTextDatum(etl_evidence_seal());
}

/* etl_key_rotate() creates the key that signs all later rows, and returns its id. */
PG_FUNCTION_INFO_V1(etl_key_rotate);
Datum
etl_key_rotate(PG_FUNCTION_ARGS)
{
	int32 id;

	etl_require_superuser("etl_key_rotate");
	etl_prepare_to_write("etl_key_rotate");
	id = etl_key_create();
	etl_audit("key_rotated", NULL, 0, NULL, etl_detail("key_id", psprintf("%d", id), NULL));
	PG_RETURN_INT32(id);
}

/* Returns the call's trigger data, or raises an error if no trigger made the call. */
static TriggerData *
trigger_of(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called by a trigger"));
	return (TriggerData *) fcinfo->context;
}

/*
 * The statement trigger that keeps SQL from writing our tables.  A superuser may insert, as
 * a restore does, and may do more with session_replication_role = replica.  Such a write
 * empties our caches.
 */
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

/*
 * The row trigger that discards what a subscription brings.  One to all tables copies the
 * publisher's evidence, which is not ours.
 */
PG_FUNCTION_INFO_V1(etl_discard_replicated);
Datum
etl_discard_replicated(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_of(fcinfo);

	return PointerGetDatum(IsLogicalWorker() ? NULL : trigger->tg_trigtuple);
}
