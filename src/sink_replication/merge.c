/*
 * Merging streams.  They each stop after the same barrier, which is a
 * transaction that holds nothing else, and then one takes the others' tables.
 */
#include "postgres.h"

#include "sink_replication/remote.h"
#include "sink_replication/stream_set.h"
#include "utils/timestamp.h"

/* The others wait at a barrier, so only a stream that is about to reach it takes part. */
#define MERGE_LAG_BYTES INT64CONST(16 * 1024 * 1024)
#define BARRIER_PATIENCE_MS 5000

/*
 * Returns whether the stream's slot has not gone past the barrier.  Its slot is to deliver the
 * others' rows too, from the barrier on.
 */
static bool
can_take_over(const EtlStream *target)
{
	bool stands_still =
		etl_remote_query(1, psprintf("SELECT 1 FROM pg_replication_slots WHERE slot_name = '%s' "
									 "AND confirmed_flush_lsn <= '%X/%X'",
									 target->name, LSN_FORMAT_ARGS(etl_stream_position(target)))) !=
		NIL;

	if (!stands_still)
		ereport(LOG, errmsg("slot \"%s\" has passed its barrier, and takes no tables over",
							target->name));
	return stands_still;
}

/*
 * Moves the tables of the streams that stand at the barrier to the one that has most, retires
 * the others, and has the rest start again.
 */
static void
merge(EtlStreamSet *set, const List *arrived)
{
	EtlStream *target = linitial(arrived);
	bool is_safe;
	ListCell *cell;
	ListCell *member;

	Assert(arrived != NIL);
	foreach(cell, arrived)
	{
		if (list_length(etl_stream_members(set, lfirst(cell))) >
			list_length(etl_stream_members(set, target)))
			target = lfirst(cell);
	}
	is_safe = can_take_over(target);
	foreach(cell, arrived)
	{
		EtlStream *stream = lfirst(cell);
		bool joins = is_safe && stream != target &&
					 etl_stream_position(stream) == etl_stream_position(target);

		if (joins)
		{
			foreach(member, etl_stream_members(set, stream))
				etl_move_member(set, lfirst(member), target);
		}
		etl_set_stream_state(set, stream, joins ? ETL_STREAM_RETIRED : ETL_STREAM_STARTING);
	}
	etl_stream_configure(set->subscription, target, etl_stream_members(set, target));
}

/*
 * Merges the streams that have reached their barrier, once all have or the time is up.  Returns
 * true if any stream had a barrier, whether it is still waited for or not.
 */
bool
etl_merge_at_barrier(EtlStreamSet *set)
{
	List *arrived = NIL;
	List *coming = NIL;
	ListCell *cell;

	foreach(cell, set->streams)
	{
		EtlStream *stream = lfirst(cell);

		if (stream->state == ETL_STREAM_AT_BARRIER)
			arrived = lappend(arrived, stream);
		else if (stream->barrier != 0)
			coming = lappend(coming, stream);
	}
	set->round->awaits_barrier =
		coming != NIL && !TimestampDifferenceExceeds(((EtlStream *) linitial(coming))->barrier,
													 GetCurrentTimestamp(), BARRIER_PATIENCE_MS);
	if (set->round->awaits_barrier)
		return true;
	foreach(cell, coming)
		etl_set_stream_state(set, lfirst(cell), ETL_STREAM_FLOWING);
	if (arrived != NIL)
		merge(set, arrived);
	return arrived != NIL || coming != NIL;
}

/*
 * Returns whether the stream flows and is close enough to the source to be given a barrier.
 * One that is trying a transaction again may well stop before the barrier.
 */
static bool
is_ready(const EtlStreamSet *set, const EtlStream *stream)
{
	const EtlSlot *slot = etl_slot_of(set, stream);
	ListCell *cell;

	foreach(cell, etl_stream_members(set, stream))
	{
		const EtlSink *sink = lfirst(cell);

		if (sink->pending != 0 || sink->replica.choices != NIL)
			return false;
	}
	return stream->state == ETL_STREAM_FLOWING && !stream->failing && slot != NULL &&
		   slot->active && slot->lag < MERGE_LAG_BYTES;
}

/*
 * Gives a new barrier to the streams that are ready to merge, if there are two or more.  The
 * caller has the source write it after this transaction commits.
 */
void
etl_set_barrier(EtlStreamSet *set)
{
	List *ready = NIL;
	ListCell *cell;

	foreach(cell, set->streams)
	{
		if (is_ready(set, lfirst(cell)))
			ready = lappend(ready, lfirst(cell));
	}
	if (list_length(ready) < 2)
		return;
	set->round->new_barrier = GetCurrentTimestamp();
	foreach(cell, ready)
	{
		((EtlStream *) lfirst(cell))->barrier = set->round->new_barrier;
		etl_stream_store(lfirst(cell));
	}
}
