/*
 * The partitions of a published table, whose rows travel under its name.
 *
 * The stream does not carry rows that come or go with a partition, so the source keeps a list
 * of them and announces the difference.
 */
#ifndef ETL_SINK_REPLICATION_PARTITIONS_H
#define ETL_SINK_REPLICATION_PARTITIONS_H

#include "sink_replication/announce.h"

/* The partitions that a published table has gained and lost, as lists of OIDs. */
typedef struct EtlPartitionMoves
{
	List *came;
	List *went;
} EtlPartitionMoves;

extern List *etl_leaf_partitions(const EtlRelation *table);
extern void etl_keep_truncate_trigger_enabled(Oid relid);
extern EtlPartitionMoves etl_partition_moves(const char *name, const char *subject,
											 const EtlRelation *table, EtlOccasion occasion);
extern void etl_describe_moves(EtlAnnouncement *next, const EtlPartitionMoves *moves,
							   EtlOccasion occasion);
extern void etl_store_moves(const char *name, const char *subject, const EtlPartitionMoves *moves);
extern void etl_drop_truncate_triggers(void);
extern void etl_announce_truncation(Oid partition);

#endif
