/*
 * Objects whose names are not watched, and that open the rows of a table that is.  They have no
 * history, so the change is recorded and judged as one of that table.
 */
#ifndef ETL_CAPTURE_UNWATCHED_H
#define ETL_CAPTURE_UNWATCHED_H

#include "capture/plan.h"

extern void etl_plan_add_opened_tables(EtlPlan *plan);
extern List *etl_changes_of_opening(const EtlTarget *target);

#endif
