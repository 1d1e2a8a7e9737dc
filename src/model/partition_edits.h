/*
 * Edits to a set of partitions, which is how history keeps them.  An edit gives a name its
 * partition, or takes that away.  One with the name ETL_ALL_PARTITIONS empties the set, and comes
 * before the partitions of a table that are recorded whole.
 */
#ifndef ETL_PARTITION_EDITS_H
#define ETL_PARTITION_EDITS_H

#include "model/partition.h"

#define ETL_ALL_PARTITIONS ""

typedef struct EtlPartitionEdit
{
	const char *name;
	EtlBytes content; /* of etl_partition_bytes(); empty for a removal */
} EtlPartitionEdit;

extern List *etl_add_partition_edit(List *edits, const char *name, EtlBytes content);
extern void etl_put_partition_edit(StringInfo out, const char *name, const EtlPartition *partition);
extern List *etl_partition_edits_decode(EtlBytes bytes);
extern EtlPartition *etl_partition_of_edit(const EtlPartitionEdit *edit);
extern List *etl_partitions_after_edits(const List *edits);

/* Returns whether an edit empties the set. */
static inline bool
etl_edit_starts_anew(const EtlPartitionEdit *edit)
{
	return strcmp(edit->name, ETL_ALL_PARTITIONS) == 0;
}

#endif
