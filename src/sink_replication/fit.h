/*
 * Whether a stream's rows alone keep a sink equal to its source.  Nothing here changes the
 * database.
 */
#ifndef ETL_SINK_REPLICATION_FIT_H
#define ETL_SINK_REPLICATION_FIT_H

#include "sink/owner.h"
#include "sink/step.h"

/* Objections that a decision looks for. */
#define ETL_OBJECTION_PRELOAD                                                                      \
	"Leaving out or renaming a column needs etlantic in shared_preload_libraries."
#define ETL_OBJECTION_KEYLESS                                                                      \
	"Without a key, rows are found by all their values, so the sink cannot keep any that the "     \
	"source has lost."

/* Why an announced change needs the rows copied again. */
typedef struct EtlResyncNeed
{
	const char *reason; /* NULL if there is none */
	bool is_safe;		/* it is for new columns' values, or what an option has decided */
} EtlResyncNeed;

extern const char *etl_key_problem(const EtlStep *step);
extern EtlResyncNeed etl_resync_need(const EtlStep *step);
extern const char *etl_reject_step(EtlSink *sink, EtlStep *step, const EtlTable *table);
extern bool etl_replica_needs_mapping(const EtlSink *sink, const EtlProjection *projection);
extern const char *etl_replica_table_problem(const EtlSink *sink, const EtlProjection *projection);

#endif
