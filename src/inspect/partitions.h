/*
 * Reading a table's partitions from the catalogs.  One whose DETACH CONCURRENTLY has not finished
 * is still a partition.
 */
#ifndef ETL_INSPECT_PARTITIONS_H
#define ETL_INSPECT_PARTITIONS_H

#include "inspect/catalog.h"
#include "model/partition.h"

/* What is read once for all the partitions of a root.  It lives in the context that made it. */
typedef struct EtlPartitionReader EtlPartitionReader;

extern Oid etl_partition_parent(Oid relid, Snapshot snapshot);
extern const EtlRelation *etl_partition_root(const EtlRelation *relation, Snapshot snapshot);
extern List *etl_partitions_below(Oid relid);
extern Oid etl_partition_key_type(Oid relid);
extern EtlPartition *etl_inspect_partition_place(const char *root, Oid relid, Snapshot snapshot);
extern EtlPartitionReader *etl_partition_reader(const EtlRelation *root, const EtlShape *shape,
												bool may_wait);
extern EtlPartition *etl_inspect_partition(EtlPartitionReader *reader, Oid relid);
extern List *etl_inspect_partitions_below(EtlPartitionReader *reader, Oid relid);
extern void etl_observe_partitions(EtlObservation *observation, const EtlRelation *relation);

#endif
