/*
 * Taking each of a feed's streams to its next state.
 *
 * Nothing is lost or applied twice, because a table changes streams only where
 * both stand still at one position.  So a hold is a copy of the slot of a
 * stream that has stopped.
 *
 * A pass is one transaction.  All that it does at the source is safe to do
 * again, and a slot that no stream came to own is dropped by the next.
 */
#include "postgres.h"

#include "server/subtransaction.h"
#include "sink/follow.h"
#include "sink_replication/fit.h"
#include "sink_replication/remote.h"
#include "sink_replication/replica.h"
#include "sink_replication/tending.h"
#include "store/locks.h"
#include "utils/builtins.h"

static void
split_off(EtlTending *tending, const EtlStream *parent, EtlSink *sink)
{
	EtlStream *hold = etl_stream_create(tending->feed, ETL_STREAM_HELD);
	const char *error =
		etl_remote_try(psprintf("SELECT FROM pg_copy_logical_replication_slot('%s', '%s', false)",
								parent->name, hold->name),
					   0, NULL);

	if (error != NULL)
	{
		etl_strand_member(tending, sink,
						  psprintf("the source has no slot to hold its rows in: %s", error));
		return;
	}
	hold->start = etl_stream_position(parent);
	hold->retained = parent->retained;
	hold->allowance = parent->allowance;
	etl_stream_store(hold);
	etl_move_member(tending, sink, hold);
	etl_stream_configure(tending->feed, hold, etl_stream_members(tending, hold));
}

/* Why only a resync can keep it equal to its source; or NULL. */
static const char *
unfitness(const EtlTending *tending, const EtlStream *stream, const EtlSink *sink)
{
	const EtlSlot *slot = etl_slot_of(tending, stream);
	const char *problem = etl_sink_table_problem(sink);

	if (slot == NULL)
		return "its slot at the source is gone, as happens when it keeps more WAL than allowed";
	if (slot->is_ahead)
		return "this database was restored to an earlier time, and has missed rows since";
	if (sink->replica.phase == ETL_REPLICA_HELD && stream->state == ETL_STREAM_HELD &&
		slot->retained > slot->allowance)
		return "its hold keeps more WAL than allowed";
	if (problem != NULL)
		return problem;
	if (stream->state != ETL_STREAM_COPYING && !etl_stream_feeds(stream, sink))
		return "its subscription no longer has its table";
	return etl_table_misfit(sink->name, etl_project(sink->replica.schema, &sink->options));
}

/* Without the sink's lock, its table may be an announcement ahead of our copy. */
static void
drop_unfit_members(EtlTending *tending, const EtlStream *stream)
{
	ListCell *cell;

	foreach(cell, etl_stream_members(tending, stream))
	{
		EtlSink *sink = lfirst(cell);
		const char *reason;

		if (unfitness(tending, stream, sink) != NULL && etl_lock_member(tending, sink) &&
			(reason = unfitness(tending, stream, sink)) != NULL)
			etl_strand_member(tending, sink, reason);
	}
}

/* A hold starts just before the transaction that was refused, so any progress is past it. */
static bool
got_past_refusal(const EtlStream *stream, const EtlSink *sink)
{
	return sink->replica.phase == ETL_REPLICA_FLOWING &&
		   etl_replica_waits_because(sink, ETL_REASON_REFUSED_ROW) &&
		   etl_stream_position(stream) > stream->start;
}

static void
close_refusals(EtlTending *tending, const EtlStream *stream)
{
	ListCell *cell;

	foreach(cell, etl_stream_members(tending, stream))
	{
		EtlSink *sink = lfirst(cell);

		if (!got_past_refusal(stream, sink) || !etl_lock_member(tending, sink) ||
			!got_past_refusal(stream, sink))
			continue;
		etl_proposal_close(sink->pending, ETL_PROPOSAL_SUPERSEDED);
		sink->pending = 0;
		etl_sink_store(sink, NULL);
	}
}

static bool
may_try_again(const EtlTending *tending, const EtlSink *sink)
{
	return tending->pass->retry && sink->replica.phase == ETL_REPLICA_HELD &&
		   (etl_replica_waits_because(sink, ETL_REASON_REFUSED_ROW) ||
			etl_replica_waits_because(sink, ETL_REASON_FAILED));
}

static bool
gate_has_opened(const EtlTending *tending, const EtlSink *sink)
{
	return etl_replica_waits_because(sink, ETL_REASON_CLOSED_GATE) &&
		   etl_remote_query(
			   1, psprintf("SELECT 1 WHERE etlantic.publication_gate_is_open('%s', %s)",
						   tending->feed->publication, quote_literal_cstr(sink->subject))) != NIL;
}

static void
tend_hold(EtlTending *tending, EtlStream *stream, EtlSink *sink)
{
	if (may_try_again(tending, sink) && etl_lock_member(tending, sink) &&
		may_try_again(tending, sink))
	{
		sink->replica.phase = ETL_REPLICA_FLOWING;
		etl_sink_store(sink, NULL);
	}
	if (gate_has_opened(tending, sink) && etl_lock_member(tending, sink) &&
		gate_has_opened(tending, sink))
		etl_replica_pass_gate(sink);
	if (sink->replica.phase == ETL_REPLICA_FLOWING)
		etl_set_stream_state(tending, stream, ETL_STREAM_STARTING);
}

static void
enable(void *stream)
{
	etl_stream_enable(stream);
}

/* If it lacks an origin, the other streams have to go on, because their merging frees one. */
static void
start_stream(EtlTending *tending, EtlStream *stream)
{
	const ErrorData *error = etl_try_subtransaction(enable, stream);

	if (error != NULL)
	{
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("could not start subscription \"%s\"", stream->name),
				errdetail("%s", error->message));
		return;
	}
	stream->active = true;
	stream->confirmed = InvalidXLogRecPtr;
	etl_set_stream_state(tending, stream, ETL_STREAM_FLOWING);
}

static void
tend_stream(EtlTending *tending, EtlStream *stream)
{
	List *members;
	ListCell *cell;

	etl_note_slot(stream, etl_slot_of(tending, stream));
	if (stream->state == ETL_STREAM_COPYING &&
		!etl_try_lock(ETL_LOCK_BACKFILL, etl_backfill_lock_key(tending->feed)))
		return;

	/* A backfill that has just ended may have added to it since we read the sinks. */
	if (stream->state == ETL_STREAM_COPYING)
		tending->sinks = etl_feed_sinks(tending->feed);

	/* Dropping resets its position for good, so the merge that retired it has to commit first. */
	if (stream->state == ETL_STREAM_RETIRED)
	{
		etl_drop_subscription(stream->name);
		etl_stream_delete(stream);
		tending->pass->changed = true;
		return;
	}
	drop_unfit_members(tending, stream);
	close_refusals(tending, stream);
	foreach(cell, stream->state == ETL_STREAM_STOPPED ? etl_stream_members(tending, stream) : NIL)
	{
		if (((EtlSink *) lfirst(cell))->replica.phase == ETL_REPLICA_HELD &&
			list_length(etl_stream_members(tending, stream)) > 1)
			split_off(tending, stream, lfirst(cell));
	}
	if ((members = etl_stream_members(tending, stream)) == NIL)
	{
		etl_set_stream_state(tending, stream, ETL_STREAM_RETIRED);
		return;
	}
	if (!etl_stream_lists(tending->feed, stream, members))
		etl_stream_configure(tending->feed, stream, members);
	switch (stream->state)
	{
		case ETL_STREAM_COPYING:
			etl_set_stream_state(tending, stream, ETL_STREAM_STARTING);
			break;
		case ETL_STREAM_STOPPED:
			stream->start = etl_stream_position(stream);
			etl_set_stream_state(tending, stream,
								 ((EtlSink *) linitial(members))->replica.phase == ETL_REPLICA_HELD
									 ? ETL_STREAM_HELD
									 : ETL_STREAM_STARTING);
			break;
		case ETL_STREAM_HELD:
			tend_hold(tending, stream, linitial(members));
			break;
		case ETL_STREAM_STARTING:
			start_stream(tending, stream);
			break;
		default:
			break;
	}
}

void
etl_tend_streams(void *argument)
{
	EtlPass *pass = argument;
	EtlTending tending = {pass, etl_feed_find(pass->feed_name)};
	EtlImpersonation impersonation;
	EtlSinkOptions options;
	ListCell *cell;

	if (tending.feed == NULL)
		return;
	etl_feed_lock(tending.feed->publication);
	if ((tending.feed = etl_feed_find(pass->feed_name)) == NULL)
		return;
	options = etl_feed_options(tending.feed, NULL);
	impersonation = etl_become(etl_feed_anchor(tending.feed)->owner, &options);
	tending.streams = etl_streams(tending.feed->name);
	tending.sinks = etl_feed_sinks(tending.feed);
	etl_read_slots(&tending);
	etl_read_roster(&tending);
	foreach(cell, tending.streams)
		tend_stream(&tending, lfirst(cell));
	if (!etl_tend_barrier(&tending) && !pass->changed && pass->may_merge)
		etl_set_barrier(&tending);
	pass->is_settled = tending.streams == NIL ||
					   (list_length(tending.streams) == 1 &&
						((EtlStream *) linitial(tending.streams))->state == ETL_STREAM_FLOWING);
	etl_unbecome(impersonation);
}
