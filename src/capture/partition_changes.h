/*
 * What became of a table's partitions since its latest version.
 *
 * A commit looks only at the partitions that its transaction touched, and at those that a change to
 * their parents can alter.  The monitor, a baseline and a first version look at all.
 */
#ifndef ETL_CAPTURE_PARTITION_CHANGES_H
#define ETL_CAPTURE_PARTITION_CHANGES_H

#include "capture/plan.h"

extern EtlBytes etl_compare_partitions(EtlPlan *plan, const EtlTarget *target,
									   const EtlVersion *head, EtlObservation *recorded,
									   const EtlObject *object, const EtlShape *shape,
									   List **changes);
extern List *etl_partitions_lost(EtlPlan *plan, const EtlTarget *target, const EtlObject *object);

#endif
