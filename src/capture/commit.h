/* What happens just before a transaction commits or is prepared. */
#ifndef ETL_COMMIT_H
#define ETL_COMMIT_H

#include "store/notifications.h"

extern void etl_commit_init(void);

/* Both are forgotten if the current subtransaction is rolled back. */
extern void etl_notify_at_commit(const EtlNotification *notification);

/*
 * Has the commit compare these subjects with their history, and record what the
 * markers name.  With "all", they are what a look at every subject found.
 */
extern void etl_monitor_at_commit(const List *subjects, bool all);

/* Has the commit compare every subject, and take those without a history as they are. */
extern void etl_baseline_at_commit(void);

/* The same at once, for the first etl_watch().  It keeps the capture lock. */
extern void etl_baseline_now(void);

#endif
