/*
 * Storing and sending notifications takes two locks that last until the commit is over: ours, which
 * orders the ids, and the cluster-wide one of NOTIFY.  A commit that cannot have them, or may keep
 * them for long, leaves its notifications in markers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "capture/appender.h"
#include "capture/commit_notify.h"
#include "capture/commit_queue.h"
#include "capture/markers.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "store/markers.h"

/* Returns the transaction's EtlQueuedWork that holds a notification. */
static List *
queued_notifications(void)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, etl_commit_queue())
	{
		if (((EtlQueuedWork *) lfirst(cell))->notification.data != NULL)
			found = lappend(found, lfirst(cell));
	}
	return found;
}

/* Leaves the transaction's notifications for a later commit to send. */
void
etl_mark_queued_notifications(void)
{
	ListCell *cell;

	foreach(cell, queued_notifications())
		etl_mark_notification(((EtlQueuedWork *) lfirst(cell))->notification);
}

static void
store_encoded(EtlBytes in)
{
	EtlNotification notification = etl_notification_decode(&in);

	etl_notification_store(&notification);
}

static bool
waits_for_standby(void)
{
	return SyncRepRequested() && SyncRepStandbyNames != NULL && SyncRepStandbyNames[0] != '\0';
}

/* Sends the notifications in markers and then the transaction's own, or has the appender do so. */
void
etl_send_notifications(void)
{
	List *queued = queued_notifications();
	List *markers;
	ListCell *cell;

	if (queued == NIL && etl_notification_markers() == NIL)
		return;
	if (waits_for_standby() && etl_call_appender())
	{
		etl_mark_queued_notifications();
		return;
	}
	if (!etl_notifications_lock())
	{
		etl_call_appender();
		etl_mark_queued_notifications();
		return;
	}

	/* The last holder of the lock may have sent those that we saw. */
	markers = etl_notification_markers();
	foreach(cell, markers)
		store_encoded(((EtlMarker *) lfirst(cell))->notification);
	etl_markers_delete(markers);
	foreach(cell, queued)
		store_encoded(((EtlQueuedWork *) lfirst(cell))->notification);
}
