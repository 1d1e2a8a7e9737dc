/*
 * A step is the way from the version that a sink has followed to a later one.
 *
 * Its changes are those between two projections, so what happens to an excluded column is no
 * change.  Making a step writes nothing.
 */
#ifndef ETL_SINK_STEP_H
#define ETL_SINK_STEP_H

#include "sink/sink.h"

/* One step.  It leads either to a version in the history, or to an announcement. */
typedef struct EtlStep
{
	const EtlVersion *to;
	const struct EtlAnnouncement *announced; /* in its place, over replication */
	int32 from_version;
	EtlSinkOptions options; /* as they are at "to" */
	EtlProjection *before;	/* NULL for a new sink */
	EtlProjection *after;	/* NULL if the subject is absent */
	List *changes;			/* NIL if nothing concerns the sink */
	List *became_ordinary;	/* names of columns that were uncomputed, and now have stored values */
} EtlStep;

extern int32 etl_followable_version(const EtlVersion *head);
extern EtlObservation *etl_followed_schema(const EtlSink *sink);
extern EtlStep *etl_step_to(const EtlSink *sink, const EtlVersion *to);
extern EtlStep *etl_next_step(const EtlSink *sink, int32 limit);
extern List *etl_changes_ahead(const EtlSink *sink, EtlObservation *schema);
extern void etl_take_step(EtlSink *sink, const EtlStep *step);
extern EtlStep *etl_latest_step(const EtlSink *sink);
extern bool etl_step_has_standing_decision(const EtlStep *step);
extern EtlActor etl_standing_decider(const EtlSink *sink);
extern const EtlChange *etl_unsafe_change(const EtlStep *step);
extern void etl_sink_finish_step(EtlSink *sink, const EtlStep *step,
								 const EtlSinkDecision *decision);

#endif
