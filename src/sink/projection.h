/*
 * What a sink sees of a subject's schema, and changes to the options that decide that.
 *
 * All of this is pure: it reads no catalog and no table.
 */
#ifndef ETL_SINK_PROJECTION_H
#define ETL_SINK_PROJECTION_H

#include "model/observation.h"
#include "store/sink_options.h"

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

/* Returns the projection as an observation, or NULL for NULL. */
static inline EtlObservation *
etl_projected_schema(const EtlProjection *projection)
{
	return projection != NULL ? projection->observation : NULL;
}

/* Returns the source's field that a column of the projection comes from. */
static inline const EtlField *
etl_origin(const EtlProjection *projection, const EtlField *column)
{
	return list_nth(projection->origins, column->position - 1);
}

extern List *etl_shape_key(const EtlShape *shape);
extern EtlField *etl_copy_field(EtlShape *shape, EtlField *parent, const EtlField *from,
								const char *name);
extern EtlProjection *etl_project(EtlObservation *source, const EtlSinkOptions *options);
extern void etl_sink_exclude(EtlSinkOptions *options, const char *column);
extern void etl_sink_rename(EtlSinkOptions *options, const char *from, const char *to);
extern void etl_sink_carry_exclusions(EtlSinkOptions *options, const EtlShape *before,
									  const EtlShape *after);

#endif
