/* A plan that shows what a commit would do. */
#ifndef ETL_DRY_RUN_H
#define ETL_DRY_RUN_H

#include "capture/plan.h"

/*
 * Drafts what this transaction touched, what markers name, and the subjects
 * that match "patterns" or are "subject"; either may be empty.
 */
extern EtlPlan *etl_dry_run(const List *patterns, const char *subject);

/* Whether the commit of this transaction can record anything. */
extern bool etl_can_record(void);

#endif
