/* Warnings for the client whose transaction records something. */
#ifndef ETL_WARNINGS_H
#define ETL_WARNINGS_H

#include "capture/plan.h"

extern bool etl_may_hear_of(const char *subject, EtlCause cause);

/* Of a plan that was carried out; of the drafts that stay open; and of one version. */
extern void etl_warn_of_plan(const EtlPlan *plan);
extern void etl_warn_of_drift(const List *drafts);
extern void etl_warn_of_version(const EtlVersion *version, EtlAction action, const List *lines);

#endif
