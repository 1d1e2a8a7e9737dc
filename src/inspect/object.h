/* The inspector of the subjects that are not tables or views.  It does not lock them. */
#ifndef ETL_INSPECT_OBJECT_H
#define ETL_INSPECT_OBJECT_H

#include "inspect/subject_kind.h"

extern EtlShape *etl_inspect_other_object(const EtlObject *object, bool may_wait);
extern EtlObservation *etl_observe_other_object(const EtlObject *object, EtlShape *shape);

/* default_privileges.c */
extern EtlShape *etl_built_in_default_privileges(Oid role);

#endif
