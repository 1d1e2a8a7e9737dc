/* What stops working in one object because of a change that looks harmless, or is to another. */
#ifndef ETL_CAPTURE_SIDE_EFFECTS_H
#define ETL_CAPTURE_SIDE_EFFECTS_H

#include "capture/plan.h"

extern List *etl_add_side_effects(EtlPlan *plan, const EtlTarget *target, const EtlVersion *head,
								  const EtlObject *object, List *changes);

#endif
