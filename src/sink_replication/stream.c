/* Streams: their rows, and the subscriptions that read them. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_subscription_rel.h"
#include "nodes/value.h"
#include "replication/origin.h"
#include "replication/worker_internal.h"
#include "sink/owner.h"
#include "sink/sync.h"
#include "sink_replication/publication.h"
#include "sink_replication/stream.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "store/announcements.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/pg_lsn.h"
#include "utils/snapmgr.h"

#define STREAM_ID_BYTES 5

EtlStream *
etl_stream_create(const EtlSubscription *subscription, EtlStreamState state)
{
	EtlStream *stream = palloc(sizeof(EtlStream));
	char id[STREAM_ID_BYTES];

	if (!pg_strong_random(id, sizeof(id)))
		elog(ERROR, "could not generate a stream's name");
	*stream = (EtlStream){psprintf("%s%s", etl_slot_prefix(subscription), etl_hex(id, sizeof(id))),
						  subscription->name, state};
	return stream;
}

/* In the order of the sinks' names. */
static const char *
publication_list(const EtlSubscription *subscription, const List *sinks)
{
	List *names = etl_append_text(NIL, etl_control_publication(subscription->publication));
	ListCell *cell;

	foreach(cell, sinks)
		names = etl_append_text(names, etl_table_publication(subscription->publication,
															 ((EtlSink *) lfirst(cell))->name));
	return etl_join(names, ", ");
}

bool
etl_stream_lists(const EtlSubscription *subscription, const EtlStream *stream, const List *sinks)
{
	Oid oid = get_subscription_oid(stream->name, true);
	List *names = NIL;
	ListCell *cell;

	foreach(cell, OidIsValid(oid) ? GetSubscription(oid, false)->publications : NIL)
		names = lappend(names, strVal(lfirst(cell)));
	return strcmp(etl_join(names, ", "), publication_list(subscription, sinks)) == 0;
}

/* A refresh would do the same, but needs a transaction of its own. */
void
etl_stream_configure(const EtlSubscription *subscription, const EtlStream *stream,
					 const List *sinks)
{
	ListCell *cell;
	Oid oid;

	if (!OidIsValid(get_subscription_oid(stream->name, true)))
		etl_create_pg_subscription(
			stream->name, etl_connection_subscription(subscription)->conninfo, subscription, true);
	etl_execute(list_make1(psprintf("ALTER SUBSCRIPTION %s SET PUBLICATION %s WITH (refresh = off)",
									stream->name, publication_list(subscription, sinks))));
	oid = get_subscription_oid(stream->name, false);
	RemoveSubscriptionRel(oid, InvalidOid);
	CommandCounterIncrement();
	etl_subscribe_relation(oid, etl_announcements_table());
	foreach(cell, sinks)
		etl_subscribe_relation(oid, etl_relation_by_subject(((EtlSink *) lfirst(cell))->name));
	CommandCounterIncrement();
}

bool
etl_stream_applies_to(const EtlStream *stream, const EtlSink *sink)
{
	XLogRecPtr lsn;

	return GetSubscriptionRelState(get_subscription_oid(stream->name, true),
								   etl_relation_by_subject(sink->name), &lsn) == SUBREL_STATE_READY;
}

bool
etl_stream_has_worker(const EtlStream *stream)
{
	Oid subscription = get_subscription_oid(stream->name, true);
	bool has_worker;

	LWLockAcquire(LogicalRepWorkerLock, LW_SHARED);
	has_worker = logicalrep_worker_find(subscription, InvalidOid, true) != NULL;
	LWLockRelease(LogicalRepWorkerLock);
	return has_worker;
}

static char *
origin_of(const EtlStream *stream)
{
	return psprintf("pg_%u", get_subscription_oid(stream->name, false));
}

static XLogRecPtr
origin_progress(const EtlStream *stream)
{
	return replorigin_get_progress(replorigin_by_name(origin_of(stream), false), true);
}

XLogRecPtr
etl_stream_position(const EtlStream *stream)
{
	XLogRecPtr progress = origin_progress(stream);

	return Max(progress, stream->start);
}

/* No rollback undoes the advance, so the subscription must have committed before this. */
void
etl_stream_enable(const EtlStream *stream)
{
	if (origin_progress(stream) < stream->start)
		DirectFunctionCall2(pg_replication_origin_advance, CStringGetTextDatum(origin_of(stream)),
							LSNGetDatum(stream->start));
	etl_execute(list_make1(psprintf("ALTER SUBSCRIPTION %s ENABLE", stream->name)));
}

/* NULL if it has been removed. */
static EtlStream *
lock_own_stream(void)
{
	const EtlStream *stream = etl_stream_find(MySubscription->name);
	const EtlSubscription *subscription =
		stream != NULL ? etl_subscription_find(stream->subscription) : NULL;

	if (subscription == NULL)
		return NULL;
	etl_lock_streams(subscription->publication);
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
