/* Plans that show what a commit would do, and write nothing. */
#ifndef ETL_CAPTURE_DRY_RUN_H
#define ETL_CAPTURE_DRY_RUN_H

#include "capture/plan.h"

extern EtlPlan *etl_dry_run(const List *patterns, const char *subject);
extern EtlPlan *etl_unfinished_dry_run(bool (*is_left_out)(const EtlTarget *target));
extern bool etl_can_record(void);

#endif
