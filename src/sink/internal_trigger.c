/* Finding and creating our triggers on users' tables. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "inspect/scan.h"
#include "sink/internal_trigger.h"
#include "storage/lmgr.h"
#include "store/installation.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

/* Returns the OID of one of our trigger functions, whatever the current role may use. */
Oid
etl_trigger_function(const char *name)
{
	Oid function = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
								   PointerGetDatum(buildoidvector(NULL, 0)),
								   ObjectIdGetDatum(get_namespace_oid(ETL_SCHEMA, false)));

	if (!OidIsValid(function))
		elog(ERROR, "function " ETL_SCHEMA ".%s() does not exist", name);
	return function;
}

/* Returns the table's trigger that calls the function.  Its OID is invalid if there is none. */
EtlInternalTrigger
etl_find_trigger(Oid relid, Oid function)
{
	EtlScan scan =
		etl_scan(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, relid);
	Form_pg_trigger trigger;
	EtlInternalTrigger found = {InvalidOid};

	while ((trigger = etl_scan_next(&scan)) != NULL)
	{
		if (trigger->tgfoid == function)
			found = (EtlInternalTrigger){trigger->oid, trigger->tgenabled != TRIGGER_FIRES_ALWAYS};
	}
	return found;
}

/* Gives the table a trigger that calls the function before these events, unless it has one. */
void
etl_add_internal_trigger(Oid relid, Oid function, int16 events)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);
	ObjectAddress trigger;

	if (OidIsValid(etl_find_trigger(relid, function).oid))
		return;
	statement->trigname = psprintf("etlantic_%s", get_func_name(function));
	statement->timing = TRIGGER_TYPE_BEFORE;
	statement->events = events;
	trigger = CreateTriggerFiringOn(statement, NULL, relid, InvalidOid, InvalidOid, InvalidOid,
									function, InvalidOid, NULL, true, false, TRIGGER_FIRES_ALWAYS);
	recordDependencyOn(&trigger, &(ObjectAddress){ProcedureRelationId, function}, DEPENDENCY_AUTO);
	CommandCounterIncrement();
}

/* Has the table's trigger that calls the function always fire again.  The table must be locked. */
void
etl_enable_internal_trigger(Oid relid, Oid function)
{
	EtlScan scan =
		etl_scan(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, relid);
	Form_pg_trigger trigger;

	while ((trigger = etl_scan_next(&scan)) != NULL)
	{
		HeapTuple copy;

		if (trigger->tgfoid != function || trigger->tgenabled == TRIGGER_FIRES_ALWAYS)
			continue;
		copy = heap_copytuple(scan.tuple);
		((Form_pg_trigger) GETSTRUCT(copy))->tgenabled = TRIGGER_FIRES_ALWAYS;
		LockRelationOid(TriggerRelationId, RowExclusiveLock);
		CatalogTupleUpdate(scan.catalog, &copy->t_self, copy);
		CacheInvalidateRelcacheByRelid(relid);
	}
	CommandCounterIncrement();
}
