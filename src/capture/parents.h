/*
 * Whoever may read a parent reads its children and partitions, whatever their own privileges and
 * policies say.  So a parent that is new must be no way to older rows.
 */
#ifndef ETL_CAPTURE_PARENTS_H
#define ETL_CAPTURE_PARENTS_H

#include "capture/plan.h"

extern bool etl_object_is_older(EtlPlan *plan, Oid role, const EtlObject *object);
extern bool etl_has_older_children(EtlPlan *plan, Oid role, Oid relid);
extern const char *etl_opening_by_parents(EtlPlan *plan, Oid role, Oid relid);
extern List *etl_changes_of_moved_partitions(EtlPlan *plan, const EtlTarget *target,
											 const EtlVersion *head, const EtlObject *root);

#endif
