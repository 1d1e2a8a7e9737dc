/*
 * What a shadow table takes over from its sink besides what LIKE copies.  The
 * functions of sql/install/71_sink_swap.sql write the statements.
 *
 * Call these as the sink's owner.  Those that run statements give them.
 */
#ifndef ETL_SINK_BELONGINGS_H
#define ETL_SINK_BELONGINGS_H

#include "sink/sink.h"

/* For a shadow that is still the same as the sink. */
extern List *etl_furnish_shadow(EtlSink *sink);

/* Brings the shadow's grants, policies, triggers and so on up to the sink's. */
extern List *etl_copy_belongings(EtlSink *sink);

/* The columns, indexes and checks that the sink has gained since, and the shadow lacks. */
extern List *etl_parts_left_behind(const EtlSink *sink);

/* What has to be read before the tables change their names. */
typedef struct EtlHandover
{
	List *views;
	List *view_roles; /* the OID, as text, of the role that defines each again */
	List *dependents;
	List *naming;
} EtlHandover;

extern EtlHandover etl_prepare_handover(const EtlSink *sink);

/* Once the shadow has the sink's name; and once the old table is gone. */
extern void etl_repoint_dependents(const EtlSink *sink, const EtlHandover *handover);
extern void etl_restore_names(const EtlHandover *handover);

#endif
