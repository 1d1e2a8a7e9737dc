/* The second step of a plan: inspecting a local subject, and comparing it with its history. */
#ifndef ETL_CAPTURE_COMPARE_H
#define ETL_CAPTURE_COMPARE_H

#include "capture/plan.h"

extern List *etl_note_losses(EtlChange *rename, const List *changes);
extern EtlObservation *etl_observe_in_history(EtlPlan *plan, const EtlObject *object,
											  EtlObservation *previous, bool may_wait);
extern EtlDraft *etl_draft_subject(EtlPlan *plan, EtlTarget *target);

#endif
