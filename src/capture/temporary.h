/* Subjects that come to depend on a temporary object. */
#ifndef ETL_CAPTURE_TEMPORARY_H
#define ETL_CAPTURE_TEMPORARY_H

#include "capture/plan.h"

extern void etl_plan_add_temporary_dependents(EtlPlan *plan);
extern EtlChange *etl_temporary_dependence(void);

#endif
