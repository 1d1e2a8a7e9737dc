/* The first step of a plan: finding the subjects to look at.  It takes no lock on any of them. */
#ifndef ETL_CAPTURE_COLLECT_H
#define ETL_CAPTURE_COLLECT_H

#include "capture/plan.h"

extern void etl_plan_add_object(EtlPlan *plan, Oid class, Oid object, EtlReach reach,
								EtlAttribution attribution);
extern void etl_plan_read_notes(EtlPlan *plan);
extern void etl_plan_add_notes(EtlPlan *plan);
extern bool etl_notes_concern_subjects(void);
extern void etl_plan_add_all(EtlPlan *plan, const List *patterns);

#endif
