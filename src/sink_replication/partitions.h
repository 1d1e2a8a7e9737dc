/* The partitions of a published table, whose rows travel under its name. */
#ifndef ETL_REPLICATION_PARTITIONS_H
#define ETL_REPLICATION_PARTITIONS_H

#include "sink_replication/announce.h"

/* Lists of OIDs. */
typedef struct EtlPartitionMoves
{
	List *came;
	List *went;
} EtlPartitionMoves;

/* The OIDs of the tables that have its rows: itself, unless it is partitioned. */
extern List *etl_leaves_of(const EtlRelation *table);

/* Since they were last stored.  NULL is a table that is not published. */
extern EtlPartitionMoves etl_partition_moves(const char *name, const char *subject,
											 const EtlRelation *table, EtlOccasion occasion);

/* Adds what they did to the rows. */
extern void etl_describe_moves(EtlAnnouncement *next, const EtlPartitionMoves *moves,
							   EtlOccasion occasion);
extern void etl_store_moves(const char *name, const char *subject, const EtlPartitionMoves *moves);

/* After any DDL statement. */
extern void etl_keep_trigger_enabled(const Node *statement);

/* After a publication is gone. */
extern void etl_forget_partitions(const char *name);

#endif
