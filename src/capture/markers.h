/* Leaving work for the next capture, and taking up the work that others left. */
#ifndef ETL_CAPTURE_MARKERS_H
#define ETL_CAPTURE_MARKERS_H

#include "capture/plan.h"

extern void etl_mark_failure(const char *failure);
extern void etl_mark_baseline(void);
extern void etl_mark_notes(void);
extern void etl_mark_notification(EtlBytes notification);
extern void etl_update_markers(const EtlPlan *plan);
extern void etl_store_pending(const EtlPlan *plan);
extern void etl_plan_refresh_pending(EtlPlan *plan);
extern void etl_plan_add_markers(EtlPlan *plan, bool monitors_all);
extern bool etl_markers_need_exclusive_lock(void);
extern List *etl_notification_markers(void);

#endif
