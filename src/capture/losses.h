/* What breaks or is lost in a subject, where only the catalogs and the stored values tell. */
#ifndef ETL_CAPTURE_LOSSES_H
#define ETL_CAPTURE_LOSSES_H

#include "capture/plan.h"

extern List *etl_add_losses(EtlPlan *plan, const EtlTarget *target, const EtlVersion *head,
							const EtlObject *object, List *changes);

#endif
