/* Configuring, starting and stopping the subscriptions that read streams. */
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

/* The random end of a stream's name.  The eight digits before it are etl_slot_prefix()'s. */
#define STREAM_ID_BYTES ((ETL_STREAM_NAME_DIGITS - 8) / 2)

/* Returns a stream with a new random name.  It is not stored, and has no slot yet. */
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

/*
 * Returns the publications that carry the announcements and these sinks, in that order, as a
 * list for SQL.
 */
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

/*
 * Returns whether the stream's subscription exists and lists the publications of exactly these
 * sinks.
 */
bool
etl_stream_lists(const EtlSubscription *subscription, const EtlStream *stream, const List *sinks)
{
	Oid oid = get_subscription_oid(stream->name, true);
	List *names = NIL;
	ListCell *cell;

	if (!OidIsValid(oid))
		return false;
	foreach(cell, GetSubscription(oid, false)->publications)
		names = lappend(names, strVal(lfirst(cell)));
	return strcmp(etl_join(names, ", "), publication_list(subscription, sinks)) == 0;
}

/*
 * Makes the stream's subscription carry exactly these sinks, and creates it, disabled, if it is
 * missing.  It writes pg_subscription_rel itself, because a refresh needs a transaction of its
 * own.
 */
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

/* Returns whether the stream's subscription would apply the sink's rows, and not skip them. */
bool
etl_stream_applies_to(const EtlStream *stream, const EtlSink *sink)
{
	XLogRecPtr lsn;

	return GetSubscriptionRelState(get_subscription_oid(stream->name, true),
								   etl_relation_by_subject(sink->name), &lsn) == SUBREL_STATE_READY;
}

/* Returns whether an apply worker runs for the stream now. */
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

/*
 * Returns the end of the last transaction that the stream has applied, or its start if that is
 * later.  Its subscription must exist.
 */
XLogRecPtr
etl_stream_position(const EtlStream *stream)
{
	XLogRecPtr progress = origin_progress(stream);

	return Max(progress, stream->start);
}

/*
 * Enables the stream's subscription, after advancing its origin to the stream's start.  No
 * rollback undoes the advance, so the subscription must have committed before this.
 */
void
etl_stream_enable(const EtlStream *stream)
{
	if (origin_progress(stream) < stream->start)
		DirectFunctionCall2(pg_replication_origin_advance, CStringGetTextDatum(origin_of(stream)),
							LSNGetDatum(stream->start));
	etl_execute(list_make1(psprintf("ALTER SUBSCRIPTION %s ENABLE", stream->name)));
}

/* Locks and returns this apply worker's stream, or NULL if it has been removed. */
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

/*
 * Undoes the replicated transaction, has "pause" store why the named sink cannot take it, stops
 * the stream just before it, and ends the apply worker, much as disable_on_error does.  The
 * current memory context must outlast the transaction.
 *
 * If the pause cannot be stored, the worker ends with that error, and the next one meets the
 * same transaction.
 */
void
etl_stop_stream(const char *name, void (*pause)(EtlSink *sink, void *argument), void *argument)
{
	MemoryContext memory = CurrentMemoryContext;
	EtlStream *stream;
	EtlSink *sink;

	Assert(MySubscription != NULL);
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
