/* Configuring, starting and watching the subscriptions that read streams. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_subscription_rel.h"
#include "nodes/value.h"
#include "replication/logicallauncher.h"
#include "replication/origin.h"
#include "replication/worker_internal.h"
#include "sink/owner.h"
#include "sink_replication/fit.h"
#include "sink_replication/publication.h"
#include "sink_replication/replica.h"
#include "sink_replication/stream.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "store/announcements.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/pg_lsn.h"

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
															 ((EtlSink *) lfirst(cell))->subject));
	return etl_join(names, ", ");
}

/*
 * Returns the slot's name as the subscription of a stream with these sinks has it.  A choice that
 * is still to be carried out may be a rejection, which excludes or renames.
 */
static const char *
slot_name(const EtlStream *stream, const List *sinks)
{
	ListCell *cell;

	foreach(cell, sinks)
	{
		const EtlSink *sink = lfirst(cell);

		if (etl_is_preloaded() &&
			(etl_replica_has_choice(sink, ETL_CHOICE_REJECT) ||
			 etl_replica_needs_mapping(sink, etl_project(sink->replica.schema, &sink->options))))
			return psprintf("%s" ETL_HOOKED_SLOT_SUFFIX, stream->name);
	}
	return stream->name;
}

/*
 * Returns whether the stream's subscription exists and lists the publications of exactly these
 * sinks.
 */
bool
etl_stream_lists(const EtlSubscription *subscription, const EtlStream *stream, const List *sinks)
{
	Oid oid = get_subscription_oid(stream->name, true);
	const Subscription *reader = OidIsValid(oid) ? GetSubscription(oid, false) : NULL;
	List *names = NIL;
	ListCell *cell;

	if (reader == NULL || !etl_same_text(reader->slotname, slot_name(stream, sinks)))
		return false;
	foreach(cell, reader->publications)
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
	etl_execute(list_make2(psprintf("ALTER SUBSCRIPTION %s SET PUBLICATION %s WITH (refresh = off)",
									stream->name, publication_list(subscription, sinks)),
						   psprintf("ALTER SUBSCRIPTION %s SET (slot_name = '%s')", stream->name,
									slot_name(stream, sinks))));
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

/*
 * Returns what the stream's apply worker is doing now.  The worker takes no lock to change any of
 * it, so its transaction is read before the time of the message that began that.
 */
EtlApplyWorker
etl_stream_worker(const EtlStream *stream)
{
	Oid subscription = get_subscription_oid(stream->name, true);
	const volatile LogicalRepWorker *worker;
	EtlApplyWorker state = {0};

	LWLockAcquire(LogicalRepWorkerLock, LW_SHARED);
	if ((worker = logicalrep_worker_find(subscription, InvalidOid, true)) != NULL)
	{
		const volatile PGPROC *process = worker->proc;
		const LOCK *lock = process->waitLock;

		state.pid = process->pid;
		state.waits_for_lock = lock != NULL;
		if (lock != NULL && lock->tag.locktag_type == LOCKTAG_RELATION)
			state.awaited_table = lock->tag.locktag_field2;
		state.is_applying = lock != NULL || TransactionIdIsValid(process->xid);
		pg_read_barrier();
		state.received = worker->last_lsn;
		state.heard_at = worker->last_recv_time;
	}
	LWLockRelease(LogicalRepWorkerLock);
	if (TIMESTAMP_IS_NOBEGIN(state.heard_at))
	{
		state.heard_at = 0;
		state.is_applying = false;
	}
	return state;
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

	/* Its last worker did not fail, so the next need not wait for wal_retrieve_retry_interval. */
	etl_forget_worker_start(get_subscription_oid(stream->name, false));
}

/*
 * Returns the sink that this apply worker's subscription has for the source's table, or NULL.  A
 * stream gains tables only while it has no worker, so their names are read once.
 */
EtlSink *
etl_worker_sink(const char *subject)
{
	static EtlMap *names;
	const char *name;

	if (names == NULL)
	{
		const EtlStream *stream = etl_stream_find(MySubscription->name);
		const List *sinks =
			stream != NULL ? etl_subscription_sinks(&(EtlSubscription){stream->subscription}) : NIL;
		MemoryContext outer = MemoryContextSwitchTo(ApplyContext);
		ListCell *cell;

		names = etl_map_create(list_length(sinks));
		foreach(cell, sinks)
		{
			const EtlSink *sink = lfirst(cell);

			*etl_map_slot(names, pstrdup(sink->subject)) = pstrdup(sink->name);
		}
		MemoryContextSwitchTo(outer);
	}
	return (name = etl_map_get(names, subject)) != NULL ? etl_sink_find(name) : NULL;
}
