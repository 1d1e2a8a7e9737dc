/* The queue of work that functions leave for their transaction's commit. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/commit_queue.h"
#include "utils/memutils.h"

/* In TopTransactionContext. */
static List *queue;

static EtlQueuedWork *
add_work(void)
{
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
	EtlQueuedWork *work = palloc0(sizeof(EtlQueuedWork));

	work->subtransaction = GetCurrentSubTransactionId();
	queue = lappend(queue, work);
	MemoryContextSwitchTo(outer);
	return work;
}

/* Has the commit store a notification and send its id. */
void
etl_notify_at_commit(const EtlNotification *notification)
{
	StringInfoData out;
	char *copy;

	initStringInfo(&out);
	etl_notification_encode(&out, notification);
	copy = memcpy(MemoryContextAlloc(TopTransactionContext, out.len), out.data, out.len);
	add_work()->notification = (EtlBytes){copy, out.len};
	pfree(out.data);
}

/*
 * Has the commit compare these subjects with their history, and record what the markers name.  With
 * "all", the subjects are those in which a look at the whole database found a change.
 */
void
etl_monitor_at_commit(const List *subjects, bool all)
{
	EtlQueuedWork *work = add_work();
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
	ListCell *cell;

	work->all = all;
	foreach(cell, subjects)
		work->subjects = lappend(work->subjects, pstrdup(lfirst(cell)));
	MemoryContextSwitchTo(outer);
}

/* Has the commit compare every subject, and record those without a history as they are. */
void
etl_baseline_at_commit(void)
{
	add_work()->baseline = true;
}

/* Returns this transaction's EtlQueuedWork, oldest first.  Later calls above may extend the list.
 */
const List *
etl_commit_queue(void)
{
	return queue;
}

/* Forgets what a subtransaction and its children queued.  TopSubTransactionId forgets it all. */
void
etl_commit_queue_discard(SubTransactionId id)
{
	while (queue != NIL && ((EtlQueuedWork *) llast(queue))->subtransaction >= id)
		queue = list_delete_last(queue);
}
