/* What a sink sees of a subject's schema. */
#ifndef ETL_SINK_PROJECTION_H
#define ETL_SINK_PROJECTION_H

#include "model/observation.h"
#include "sink/options.h"

/*
 * The columns that are not excluded, under the sink's names, and the primary
 * key if all of it is among them.  Nothing else in a schema concerns a sink.
 */
typedef struct EtlProjection
{
	EtlObservation *observation;
	const EtlShape *shape;
	const EtlShape *source;
	List *origins;	   /* the source's field for each column */
	List *key;		   /* columns */
	const char *clash; /* a name that the options would give to two columns */
	bool is_local;
} EtlProjection;

/* Pure.  NULL gives NULL. */
extern EtlProjection *etl_project(EtlObservation *source, const EtlSinkOptions *options);

static inline const EtlField *
etl_origin(const EtlProjection *projection, const EtlField *column)
{
	return list_nth(projection->origins, column->position - 1);
}

extern List *etl_shape_key(const EtlShape *shape);

#endif
