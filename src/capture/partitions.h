/* Tables that become partitions, or stop being ones. */
#ifndef ETL_CAPTURE_PARTITIONS_H
#define ETL_CAPTURE_PARTITIONS_H

#include "capture/plan.h"

extern void etl_plan_add_partition(EtlPlan *plan, EtlTouch *touch, const EtlRelation *partition,
								   Snapshot snapshot);
extern List *etl_changes_of_detached(EtlPlan *plan, const EtlObject *object, List *changes);
extern const char *etl_root_detached_from(const EtlVersion *head);
extern void etl_excuse_expired(const EtlVersion *head, EtlChange *removal);
extern const EtlRelation *etl_root_of(const EtlRelation *relation);
extern bool etl_was_made_for_root(const EtlVersion *head, const EtlVersion *root);

#endif
