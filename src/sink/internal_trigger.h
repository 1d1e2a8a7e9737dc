/*
 * Statement triggers of ours on users' tables.  They are internal, so no dump or shape has them,
 * and they go with the extension.
 */
#ifndef ETL_SINK_INTERNAL_TRIGGER_H
#define ETL_SINK_INTERNAL_TRIGGER_H

extern Oid etl_trigger_function(const char *name);
extern Oid etl_find_trigger(Oid relid, Oid function);
extern void etl_add_internal_trigger(Oid relid, Oid function, int16 events, char firing);

#endif
