/*
 * A round over a subscription, which takes each stream to its next state.
 *
 * Nothing is lost or applied twice, because a table changes streams only where both stand still
 * at one position.  So the tables that one transaction pauses share a copy of the slot of
 * the stream that has stopped before it.
 *
 * A round is one transaction.  All that it does at the source is safe to do again, and a slot
 * that no stream came to own is dropped by the next.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "server/subtransaction.h"
#include "sink/follow.h"
#include "sink_replication/fit.h"
#include "sink_replication/remote.h"
#include "sink_replication/replica.h"
#include "sink_replication/stream_set.h"
#include "store/locks.h"
#include "utils/builtins.h"

/* Returns the stream's members that are in this phase. */
static List *
members_in(const EtlStreamSet *set, const EtlStream *stream, EtlReplicaPhase phase)
{
	List *members = NIL;
	ListCell *cell;

	foreach(cell, etl_stream_members(set, stream))
	{
		if (((EtlSink *) lfirst(cell))->replica.phase == phase)
			members = lappend(members, lfirst(cell));
	}
	return members;
}

/*
 * Moves sinks from a stream that stands still to a new, held one, whose slot is a copy.  Returns
 * NULL, or why the source has no slot for that if so many must stay free.
 */
static const char *
split_off(EtlStreamSet *set, const EtlStream *parent, const List *sinks, int slots_left_free)
{
	EtlStream *hold = etl_stream_create(set->subscription, ETL_STREAM_HELD);
	const char *error;
	ListCell *cell;

	Assert(parent->state == ETL_STREAM_STOPPED || parent->state == ETL_STREAM_HELD);
	if (set->free_slots <= slots_left_free)
		return psprintf("%d are free, and %d must stay so", set->free_slots, slots_left_free);
	error =
		etl_remote_try(psprintf("SELECT FROM pg_copy_logical_replication_slot('%s', '%s', false)",
								parent->name, hold->name),
					   0, NULL);
	if (error != NULL)
		return error;
	set->free_slots--;
	hold->start = etl_stream_position(parent);
	hold->retained = parent->retained;
	hold->allowance = parent->allowance;
	hold->synced_at = parent->synced_at;
	hold->marks = parent->marks;
	etl_stream_store(hold);
	foreach(cell, sinks)
		etl_move_member(set, lfirst(cell), hold);
	etl_stream_configure(set->subscription, hold, etl_stream_members(set, hold));
	return NULL;
}

/* Gives the sinks that have paused in a stopped stream one hold, if it has others too. */
static void
hold_paused_members(EtlStreamSet *set, const EtlStream *stream)
{
	const List *paused = members_in(set, stream, ETL_REPLICA_HELD);
	const char *error;
	ListCell *cell;

	if (paused == NIL || members_in(set, stream, ETL_REPLICA_FLOWING) == NIL ||
		(error = split_off(set, stream, paused, ETL_SLOTS_LEFT_BY_HOLDS)) == NULL)
		return;
	foreach(cell, paused)
		etl_require_member_resync(
			set, lfirst(cell), psprintf("the source has no slot to hold its rows in: %s", error));
}

/* Returns why only a resync can keep the sink equal to its source, or NULL. */
static const char *
resync_reason(const EtlStreamSet *set, const EtlStream *stream, const EtlSink *sink)
{
	const EtlSlot *slot = etl_slot_of(set, stream);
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
	if (stream->state != ETL_STREAM_COPYING && !etl_stream_applies_to(stream, sink))
		return "its subscription no longer has its table";
	return etl_replica_table_problem(sink, etl_project(sink->replica.schema, &sink->options));
}

/*
 * Takes the sinks that need a resync out of the stream.  Each is checked again under its lock,
 * because its table may be an announcement ahead of our copy.
 */
static void
drop_unfit_members(EtlStreamSet *set, const EtlStream *stream)
{
	ListCell *cell;

	foreach(cell, etl_stream_members(set, stream))
	{
		EtlSink *sink = lfirst(cell);
		const char *reason;

		if (resync_reason(set, stream, sink) != NULL && etl_lock_member(set, sink) &&
			(reason = resync_reason(set, stream, sink)) != NULL)
			etl_require_member_resync(set, sink, reason);
	}
}

/*
 * Returns whether a sink that paused for a failed row has since applied it.  A held stream
 * starts just before that row's transaction, so any progress is past it.
 */
static bool
got_past_failed_row(const EtlStream *stream, const EtlSink *sink)
{
	return sink->replica.phase == ETL_REPLICA_FLOWING &&
		   etl_replica_waits_because(sink, ETL_REASON_FAILED_ROW) &&
		   etl_stream_position(stream) > stream->start;
}

static void
close_failed_row_proposals(EtlStreamSet *set, const EtlStream *stream)
{
	ListCell *cell;

	foreach(cell, etl_stream_members(set, stream))
	{
		EtlSink *sink = lfirst(cell);

		if (!got_past_failed_row(stream, sink) || !etl_lock_member(set, sink) ||
			!got_past_failed_row(stream, sink))
			continue;
		etl_proposal_close(sink->pending, ETL_PROPOSAL_SUPERSEDED);
		sink->pending = 0;
		etl_sink_store(sink, NULL);
	}
}

static bool
may_try_again(const EtlStreamSet *set, const EtlSink *sink)
{
	return set->round->retry && sink->replica.phase == ETL_REPLICA_HELD &&
		   (etl_replica_waits_because(sink, ETL_REASON_FAILED_ROW) ||
			etl_replica_waits_because(sink, ETL_REASON_FAILED));
}

/*
 * Returns whether a sink that is held for a closed gate may go on.  The stream can carry a commit
 * before the source's queries see it, so an open gate counts only once they see its announcement.
 */
static bool
gate_has_opened(const EtlStreamSet *set, const EtlSink *sink)
{
	const char *arguments;

	if (!etl_replica_waits_because(sink, ETL_REASON_CLOSED_GATE))
		return false;
	arguments =
		psprintf("'%s', %s", set->subscription->publication, quote_literal_cstr(sink->subject));
	return etl_remote_query(1,
							psprintf("SELECT 1 WHERE CASE WHEN etlantic.publication_number(%s) > %d"
									 " THEN etlantic.publication_gate_is_open(%s) END",
									 arguments, sink->version, arguments)) != NIL;
}

/*
 * Lets a held sink flow again if it is due another try, or its gate at the source has opened.
 */
static void
resume_member(EtlStreamSet *set, EtlSink *sink)
{
	if (may_try_again(set, sink) && etl_lock_member(set, sink) && may_try_again(set, sink))
	{
		sink->replica.phase = ETL_REPLICA_FLOWING;
		etl_sink_store(sink, NULL);
	}
	if (gate_has_opened(set, sink) && etl_lock_member(set, sink) && gate_has_opened(set, sink))
		etl_replica_resume_after_gate(sink);
}

/*
 * Starts a held stream again once all its sinks may flow.  If only some may, they get a stream
 * of their own, or wait until the source has a slot for one.
 */
static void
resume_held_stream(EtlStreamSet *set, EtlStream *stream)
{
	const List *released;
	ListCell *cell;

	foreach(cell, etl_stream_members(set, stream))
		resume_member(set, lfirst(cell));
	if ((released = members_in(set, stream, ETL_REPLICA_FLOWING)) == NIL)
		return;
	if (members_in(set, stream, ETL_REPLICA_HELD) != NIL)
		split_off(set, stream, released, ETL_SLOTS_LEFT_FREE);
	else
		etl_set_stream_state(set, stream, ETL_STREAM_STARTING);
}

static void
enable(void *stream)
{
	etl_stream_enable(stream);
}

/*
 * Enables a stream's subscription.  A failure is only a warning.  If it lacks an origin, the
 * other streams have to go on, because their merging frees one.
 */
static void
start_stream(EtlStreamSet *set, EtlStream *stream)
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
	etl_set_stream_state(set, stream, ETL_STREAM_FLOWING);
}

/* Takes one stream to its next state, if it can move. */
static void
reconcile_stream(EtlStreamSet *set, EtlStream *stream)
{
	List *members;

	etl_record_slot_state(stream, etl_slot_of(set, stream));
	if (stream->state == ETL_STREAM_COPYING &&
		!etl_try_lock(ETL_LOCK_BACKFILL, etl_backfill_lock_key(set->subscription)))
		return;

	/* A backfill that has just ended may have added to it since we read the sinks. */
	if (stream->state == ETL_STREAM_COPYING)
		set->sinks = etl_subscription_sinks(set->subscription);

	/* Dropping resets its position for good, so the merge that retired it has to commit first. */
	if (stream->state == ETL_STREAM_RETIRED)
	{
		etl_drop_pg_subscription(stream->name);
		etl_stream_delete(stream);
		set->round->changed = true;
		return;
	}
	drop_unfit_members(set, stream);
	close_failed_row_proposals(set, stream);
	if (stream->state == ETL_STREAM_STOPPED)
		hold_paused_members(set, stream);
	if ((members = etl_stream_members(set, stream)) == NIL)
	{
		etl_set_stream_state(set, stream, ETL_STREAM_RETIRED);
		return;
	}
	if (!etl_stream_lists(set->subscription, stream, members))
		etl_stream_configure(set->subscription, stream, members);
	switch (stream->state)
	{
		case ETL_STREAM_COPYING:
			etl_set_stream_state(set, stream, ETL_STREAM_STARTING);
			break;
		case ETL_STREAM_STOPPED:
			stream->start = etl_stream_position(stream);
			etl_set_stream_state(set, stream,
								 members_in(set, stream, ETL_REPLICA_HELD) != NIL
									 ? ETL_STREAM_HELD
									 : ETL_STREAM_STARTING);
			break;
		case ETL_STREAM_HELD:
			resume_held_stream(set, stream);
			break;
		case ETL_STREAM_STARTING:
			start_stream(set, stream);
			break;
		default:
			break;
	}
}

/*
 * Runs one round over a subscription, and fills in its results.  The argument is an
 * EtlReconcileRound.  It takes the streams' lock, and needs a transaction of its own.
 */
void
etl_reconcile_streams(void *argument)
{
	EtlReconcileRound *round = argument;
	EtlStreamSet set = {round, etl_subscription_find(round->subscription_name)};
	EtlSavedRole saved_role;
	EtlSinkOptions options;
	ListCell *cell;

	if (set.subscription == NULL)
		return;
	etl_lock_streams(set.subscription->publication);
	if ((set.subscription = etl_subscription_find(round->subscription_name)) == NULL)
		return;
	options = etl_subscription_options(set.subscription, NULL);
	saved_role = etl_switch_role(etl_connection_subscription(set.subscription)->owner, &options);
	set.streams = etl_streams(set.subscription->name);
	set.sinks = etl_subscription_sinks(set.subscription);
	etl_read_slots(&set);
	etl_reconcile_sinks(&set);
	foreach(cell, set.streams)
		reconcile_stream(&set, lfirst(cell));
	if (!etl_merge_at_barrier(&set) && !round->changed && round->may_merge)
		etl_set_barrier(&set);
	round->is_single_stream =
		set.streams == NIL || (list_length(set.streams) == 1 &&
							   ((EtlStream *) linitial(set.streams))->state == ETL_STREAM_FLOWING);
	etl_restore_role(saved_role);
}
