/*
 * The changes to a table's partitions.
 *
 * A partition that comes, goes or moves is a change of the table as a whole.  Any other change to
 * one has the path "partition(NAME)", followed by a dot and the column if it concerns one.
 */
#ifndef ETL_DIFF_PARTITIONS_H
#define ETL_DIFF_PARTITIONS_H

#include "diff/match.h"
#include "model/map.h"
#include "model/partition.h"

typedef struct EtlPartitionDiff
{
	const EtlMatch *roots;
	bool root_changed; /* then what only follows from that is not reported */

	/* Partitions of the same names, or all.  Each must come with those below it, if it is gone. */
	const List *before;
	const List *after;

	/* Old partitions, by name, that are gone although a new one has the name.  May be NULL. */
	EtlMap *replaced;
} EtlPartitionDiff;

extern List *etl_diff_partitions(const EtlPartitionDiff *diff);

#endif
