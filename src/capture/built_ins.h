/* The changes of privileges that are a subject only while they differ from the built-in ones. */
#ifndef ETL_CAPTURE_BUILT_INS_H
#define ETL_CAPTURE_BUILT_INS_H

#include "capture/plan.h"

extern List *etl_changes_from_built_in(EtlPlan *plan, const EtlObject *object, EtlShape *shape);
extern List *etl_changes_to_built_in(const EtlVersion *head);

#endif
