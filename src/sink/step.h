/* The way from the version that a sink has followed to a later one. */
#ifndef ETL_SINK_STEP_H
#define ETL_SINK_STEP_H

#include "sink/sink.h"

typedef struct EtlStep
{
	const EtlVersion *to;
	const struct EtlAnnouncement *announced; /* in its place, over replication */
	int32 from_version;
	EtlSinkOptions options; /* as they are at "to" */
	EtlProjection *before;	/* NULL for a new sink */
	EtlProjection *after;	/* NULL if the subject is absent */
	List *changes;			/* NIL if nothing concerns the sink */
} EtlStep;

/* The subject's schema, as the sink has last followed it. */
extern EtlObservation *etl_followed_schema(const EtlSink *sink);

/* The latest version that the subject's own gate lets through. */
extern int32 etl_followable_version(const EtlVersion *head);

/* The next version up to "limit", or NULL.  A removal is skipped if the subject has returned. */
extern EtlStep *etl_next_step(const EtlSink *sink, int32 limit);

/* Straight to a later version. */
extern EtlStep *etl_step_to(const EtlSink *sink, const EtlVersion *to);

/* To a schema that is not in the history.  It may be NULL. */
extern List *etl_changes_ahead(const EtlSink *sink, EtlObservation *schema);

/* Moves the sink past the step, in memory. */
extern void etl_take_step(EtlSink *sink, const EtlStep *step);

/* The first change that a person has to decide, whatever the sink's table is like; or NULL. */
extern const EtlChange *etl_unsafe_change(const List *changes);

#endif
