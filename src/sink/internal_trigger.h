/*
 * Statement triggers of ours on users' tables.  They are internal, so no dump or shape has them,
 * and they go with the extension.  They fire whatever session_replication_role is.
 */
#ifndef ETL_SINK_INTERNAL_TRIGGER_H
#define ETL_SINK_INTERNAL_TRIGGER_H

typedef struct EtlInternalTrigger
{
	Oid oid;
	bool was_switched; /* by DISABLE or ENABLE TRIGGER, so it may not have fired */
} EtlInternalTrigger;

extern Oid etl_trigger_function(const char *name);
extern EtlInternalTrigger etl_find_trigger(Oid relid, Oid function);
extern void etl_add_internal_trigger(Oid relid, Oid function, int16 events);
extern void etl_enable_internal_trigger(Oid relid, Oid function);

#endif
