/*
 * Working on a sink's table with its owner's rights, and no more.
 *
 * All of a sink's SQL runs between etl_switch_role() and etl_restore_role(), so no code of the
 * owner's runs with the caller's rights.
 */
#ifndef ETL_SINK_OWNER_H
#define ETL_SINK_OWNER_H

#include "inspect/catalog.h"
#include "sink/sink.h"

/* The comment on an enum that a sink made for itself. */
#define ETL_SINK_TYPE_COMMENT "Labels that an etlantic sink follows"

/* The role and settings to return to after etl_switch_role(). */
typedef struct EtlSavedRole
{
	Oid outer_user;
	int outer_context;
	int guc_level;
} EtlSavedRole;

/* A table that etl_table_open() has locked, and its shape at that moment. */
typedef struct EtlTable
{
	const EtlRelation *relation; /* NULL for an outside sink's */
	EtlObservation *observation;
	const EtlShape *shape; /* like the observation, it lacks the properties */
	EtlHash digest;		   /* as capture would record it, so with the properties */
} EtlTable;

extern EtlSavedRole etl_switch_role(Oid owner, const EtlSinkOptions *options);
extern void etl_restore_role(EtlSavedRole saved_role);
extern const char *etl_sink_table_problem(const EtlSink *sink);
extern EtlSavedRole etl_switch_to_sink_owner(EtlSink *sink);
extern EtlTable *etl_table_open(const char *name);
extern EtlTable *etl_working_table_open(const EtlSink *sink);
extern bool etl_has_rows(Oid relid);
extern List *etl_query_texts(const char *query, const List *parameters);
extern void etl_execute(const List *statements);
extern bool etl_is_own_enum(Oid type);
extern List *etl_own_enums(const EtlTable *table);
extern void etl_drop_unused_enums(const List *enums);
extern const char *etl_script(const List *statements);
extern Oid etl_element_type_of(Oid relid, const char *column);
extern EtlSavedRole etl_switch_to_extension_owner(int lock_timeout);

#endif
