/* Telling the routine removal of a table's oldest partitions from any other. */
#ifndef ETL_CAPTURE_PARTITION_EXPIRY_H
#define ETL_CAPTURE_PARTITION_EXPIRY_H

#include "capture/plan.h"
#include "model/partition.h"

extern bool etl_time_partition_has_expired(const EtlPartition *partition, const List *kept);
extern bool etl_partition_has_expired(EtlPlan *plan, const char *root, Oid parent,
									  const EtlPartition *partition);

#endif
