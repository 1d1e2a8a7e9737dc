/*
 * What a shadow table takes over from its sink besides what LIKE copies.
 *
 * Its properties are the grants, policies, triggers, rules, foreign keys and so on; its parts
 * are the columns, indexes and checks.  The functions of sql/install/71_sink_swap.sql write the
 * statements.  Call all of these as the sink's owner.
 */
#ifndef ETL_SINK_PROPERTIES_H
#define ETL_SINK_PROPERTIES_H

#include "sink/sink.h"

/* What has to be read before the tables change their names. */
typedef struct EtlSwapPlan
{
	List *views;	  /* statements that define them again */
	List *view_roles; /* the OID, as text, of the role that defines each again */
	List *dependents; /* statements for whatever else refers to the table */
	List *naming;	  /* statements that rename indexes and sequences */
} EtlSwapPlan;

extern List *etl_shadow_copy_properties(EtlSink *sink);
extern List *etl_shadow_initialize(EtlSink *sink);
extern List *etl_shadow_missing_parts(const EtlSink *sink);
extern EtlSwapPlan etl_plan_swap(const EtlSink *sink);
extern void etl_redefine_dependents(const EtlSink *sink, const EtlSwapPlan *plan);
extern void etl_restore_names(const EtlSwapPlan *plan);
extern const char *etl_deparse_policy(Oid policy_id, const char *alias);

#endif
