/*
 * Work that functions leave for their transaction's commit, where capture takes its locks.
 *
 * The work of a subtransaction that is rolled back is forgotten.
 */
#ifndef ETL_CAPTURE_COMMIT_QUEUE_H
#define ETL_CAPTURE_COMMIT_QUEUE_H

#include "store/notifications.h"

typedef struct EtlQueuedWork
{
	SubTransactionId subtransaction;
	EtlBytes notification; /* encoded; its data is NULL if there is none */
	List *subjects;		   /* to compare with their history */
	bool all;			   /* they are all that a look at every subject found */
	bool baseline;
} EtlQueuedWork;

extern void etl_notify_at_commit(const EtlNotification *notification);
extern void etl_monitor_at_commit(const List *subjects, bool all);
extern void etl_baseline_at_commit(void);
extern const List *etl_commit_queue(void);
extern void etl_commit_queue_discard(SubTransactionId id);

#endif
