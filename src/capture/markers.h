/* Work that a transaction leaves for the next capture. */
#ifndef ETL_MARKERS_H
#define ETL_MARKERS_H

#include "capture/plan.h"
#include "store/notifications.h"

/*
 * Adds what the markers name, after the plan's other subjects.  A plan that is
 * not dry first records what prepared transactions left.  Subjects that failed
 * before come in only if they are in the plan already.
 */
extern void etl_plan_add_markers(EtlPlan *plan, bool surveys_all);

/* Removes the markers that the plan took, and marks the subjects that it could not draft. */
extern void etl_update_markers(const EtlPlan *plan);

/* Keeps a prepared transaction's drafts, and marks all that it touched. */
extern void etl_mark_prepared(const EtlPlan *plan);
extern void etl_mark_notification(const EtlNotification *notification);

/* For a failure that left no plan: the next monitor run has to look at everything. */
extern void etl_mark_failure(const char *failure);

#endif
