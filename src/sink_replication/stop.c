/* Stopping a stream from inside its apply worker, as that itself does for disable_on_error. */
#include "postgres.h"

#include "access/xact.h"
#include "replication/origin.h"
#include "replication/worker_internal.h"
#include "sink_replication/apply.h"
#include "sink_replication/stream.h"
#include "sink/sync.h"
#include "storage/ipc.h"
#include "utils/snapmgr.h"

/* NULL if it has been removed. */
static EtlStream *
lock_own_stream(void)
{
	const EtlStream *stream = etl_stream_find(MySubscription->name);
	const EtlFeed *feed = stream != NULL ? etl_feed_find(stream->feed) : NULL;

	if (feed == NULL)
		return NULL;
	etl_feed_lock(feed->publication);
	return etl_stream_find(MySubscription->name);
}

void
etl_stop_stream(const char *name, void (*pause)(EtlSink *sink, void *argument), void *argument)
{
	MemoryContext memory = CurrentMemoryContext;
	EtlStream *stream;
	EtlSink *sink;

	error_context_stack = NULL;
	replorigin_session_origin = InvalidRepOriginId;
	AbortOutOfAnyTransaction();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(memory);
	stream = lock_own_stream();
	etl_sink_lock(name);
	sink = etl_sink_find(name);
	if (stream != NULL && stream->state == ETL_STREAM_FLOWING && sink != NULL &&
		etl_same_text(sink->replica.stream, stream->name))
	{
		pause(sink, argument);
		stream->state = ETL_STREAM_STOPPED;
		stream->barrier = 0;
		etl_stream_store(stream);
		DisableSubscription(MySubscription->oid);
		ereport(LOG, errmsg("etlantic pauses sink %s", name));
	}
	else if (stream != NULL && stream->state != ETL_STREAM_FLOWING)
		DisableSubscription(MySubscription->oid); /* someone enabled it by hand */
	PopActiveSnapshot();
	CommitTransactionCommand();
	etl_start_sink_helper();
	proc_exit(0);
}
