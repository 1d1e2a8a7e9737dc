/* Observing a relation that a transaction only added to, without reading all of it again. */
#ifndef ETL_CAPTURE_GAINS_H
#define ETL_CAPTURE_GAINS_H

#include "capture/plan.h"

extern EtlObservation *etl_observe_gains(EtlPlan *plan, const EtlTarget *target,
										 const EtlVersion *head, const EtlObject *object,
										 EtlObservation *recorded, List **changes);

#endif
