/* The changes of a role's default privileges when their subject comes or goes. */
#ifndef ETL_CAPTURE_ROLE_DEFAULTS_H
#define ETL_CAPTURE_ROLE_DEFAULTS_H

#include "capture/plan.h"

extern bool etl_is_role_defaults(const char *subject);
extern List *etl_first_role_defaults(EtlPlan *plan, const EtlObject *object, EtlShape *shape);
extern List *etl_last_role_defaults(const EtlVersion *head);

#endif
