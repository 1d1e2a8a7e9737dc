/* Tables that become partitions, or stop being ones. */
#ifndef ETL_CAPTURE_PARTITIONS_H
#define ETL_CAPTURE_PARTITIONS_H

#include "capture/plan.h"

extern void etl_plan_follow_partition(EtlPlan *plan, const EtlTouch *touch, const EtlObject *before,
									  const EtlObject *now);
extern bool etl_is_former_partition(const EtlPlan *plan, const char *subject);
extern void etl_store_former_partitions(const EtlPlan *plan);
extern const EtlRelation *etl_root_of(const EtlRelation *relation);
extern bool etl_was_made_for_root(const EtlVersion *head, const EtlVersion *root);

#endif
