/*
 * What a change means for access, where its two shapes do not tell: that also depends on the
 * policy, on the subject's age, and on other objects.
 */
#ifndef ETL_CAPTURE_ACCESS_H
#define ETL_CAPTURE_ACCESS_H

#include "capture/plan.h"

#define ETL_PAST_ROW_SECURITY_NOTE                                                                 \
	"Others can read a table through it, past that table's row security."

extern void etl_classify_public_roles(const EtlPolicy *policy, const List *changes);
extern void etl_classify_in_database(EtlPlan *plan, const EtlTarget *target, const EtlVersion *head,
									 const EtlObject *object, const List *changes);

#endif
