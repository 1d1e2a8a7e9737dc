/*
 * Plans between the schemas that references name, with the rest of the database around them.
 *
 * These functions check the right to read.  Each takes a request without sides, and returns
 * EtlDdlSteps.
 */
#ifndef ETL_MIGRATION_H
#define ETL_MIGRATION_H

#include "datatype/timestamp.h"
#include "ddl/planner.h"

extern List *etl_migration(EtlPlanRequest request, const char *baseline, const char *candidate);
extern List *etl_version_migration(EtlPlanRequest request, const char *reference, bool reverts);
extern List *etl_subject_migration(EtlPlanRequest request, EtlObservation *baseline,
								   EtlObservation *candidate, TimestampTz context);

#endif
