/*
 * The partitions that versions record, in etlantic.partition_log.
 *
 * A version adds a row for each of its edits (model/partition_edits.h), so storing or finding one
 * partition takes the same work however many there are.  Until a version is appended, its edits are
 * in EtlVersion.partitions.  Nothing here checks a right.
 */
#ifndef ETL_STORE_PARTITIONS_H
#define ETL_STORE_PARTITIONS_H

#include "model/partition_edits.h"
#include "store/versions.h"

#define ETL_PARTITION_EVIDENCE "partition_log"

/* The partitions of one version, which are read as they are asked for. */
typedef struct EtlRecordedPartitions EtlRecordedPartitions;

extern bool etl_can_store_partitions(void);
extern void etl_partitions_append(const EtlVersion *version);
extern EtlRecordedPartitions *etl_partitions_of_version(const EtlVersion *version,
														const List *pending);
extern EtlPartition *etl_recorded_partition(const EtlRecordedPartitions *recorded,
											const char *name);
extern List *etl_recorded_partitions(const EtlRecordedPartitions *recorded);
extern EtlObservation *etl_version_whole_observation(const EtlVersion *version);
extern bool etl_partition_row_is_obsolete(EtlRecord *record);

#endif
