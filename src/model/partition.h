/*
 * The partitions of a table, at every level.
 *
 * A partition is no subject, but a part of its root's observation.  It is in neither of the root's
 * hashes, so that one can be stored or compared without the others.
 *
 * A partition's shape has only what the partition does not inherit:
 * - the columns that it says something about, by name and without a type.  NOT NULL, a default and
 *   a generation are there only where they differ from the parent's.  The default NULL stands for
 *   none, where the parent has one;
 * - its own constraints, indexes, partition key and replica identity;
 * - its properties.  A column's storage and compression are there only where they differ from the
 *   parent's, as DEFAULT if only the parent has one.  A trigger that has the name of a row trigger
 *   of an ancestor is that one's copy, in another state.  etl_inherited_index_property marks the
 *   copy of a parent's index that has a name or settings of its own.
 *
 * Whatever is in the root's schema is not qualified, in names and in the shape, also where the
 * partition is in another schema.
 */
#ifndef ETL_PARTITION_H
#define ETL_PARTITION_H

#include "model/property.h"

typedef struct EtlPartition
{
	const char *name;	/* spelled as a subject is */
	const char *parent; /* the name of another partition, or NULL for the root */
	const char *bound;	/* "FOR VALUES ..." or "DEFAULT" */
	EtlBytes content;	/* the stored form of its shape */
	EtlBytes identity;
} EtlPartition;

extern EtlPartition *etl_partition_create(const char *name, const char *parent, const char *bound,
										  EtlShape *shape);
extern EtlShape *etl_partition_shape(const EtlPartition *partition);
extern bool etl_partitions_equal(const EtlPartition *a, const EtlPartition *b);
extern const char *etl_partition_name(const char *root, const char *subject);
extern const char *etl_partition_subject(const char *root, const char *name);
extern const EtlValue *etl_value_of_partition(const EtlPartition *partition);
extern EtlBytes etl_partition_bytes(const EtlPartition *partition);
extern EtlPartition *etl_partition_from_bytes(const char *name, EtlBytes bytes);
extern bool etl_shape_is_partitioned(const EtlShape *shape);
extern void etl_observation_set_partitions(EtlObservation *observation, List *partitions);
extern List *etl_observation_partitions(const EtlObservation *observation);
extern void etl_partitions_validate(const List *partitions);

/*
 * Returns whether an observation says which partitions its table has.  Only that of a partitioned
 * table can.  One from release 0.1.0 or from an outside source does not.
 */
static inline bool
etl_observation_states_partitions(const EtlObservation *observation)
{
	return observation != NULL && observation->partitions.data != NULL;
}

#endif
