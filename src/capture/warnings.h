/* Warnings for the client whose transaction records something. */
#ifndef ETL_CAPTURE_WARNINGS_H
#define ETL_CAPTURE_WARNINGS_H

#include "capture/plan.h"

extern void etl_warn_of_version(const EtlVersion *version, EtlAction action, const List *lines);
extern void etl_warn_of_drift(const List *drafts);
extern bool etl_may_be_told_of(const char *subject, EtlCause cause);
extern void etl_warn_of_plan(const EtlPlan *plan);

#endif
