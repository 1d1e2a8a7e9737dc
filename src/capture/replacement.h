/* What is lost when a subject is removed, or when another object or column takes its name. */
#ifndef ETL_CAPTURE_REPLACEMENT_H
#define ETL_CAPTURE_REPLACEMENT_H

#include "capture/plan.h"

extern void etl_note_lost_rows(const EtlTarget *target, EtlChange *removal);
extern EtlChange *etl_change_of_emptying(const EtlTarget *target, const EtlVersion *head,
										 const EtlObject *holder);
extern void etl_classify_refilled_columns(const EtlObject *table, const EtlShape *shape,
										  const List *changes);
extern bool etl_awaits_grants(const EtlObject *holder, const List *changes);

#endif
