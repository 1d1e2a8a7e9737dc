/* Reading a subscription's slots at the source, and changing the sinks and streams of a round. */
#include "postgres.h"

#include "pgstat.h"
#include "sink_replication/lag.h"
#include "sink_replication/remote.h"
#include "sink_replication/replica.h"
#include "sink_replication/stream_set.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* Returns the round's sinks that belong to the stream. */
List *
etl_stream_members(const EtlStreamSet *set, const EtlStream *stream)
{
	List *members = NIL;
	ListCell *cell;

	foreach(cell, set->sinks)
	{
		if (etl_same_text(((EtlSink *) lfirst(cell))->replica.stream, stream->name))
			members = lappend(members, lfirst(cell));
	}
	return members;
}

/*
 * Locks one of the round's sinks and reads it again in place, because a decision or an
 * announcement may have come.  Returns false if it was removed or has left its stream.
 */
bool
etl_lock_member(EtlStreamSet *set, EtlSink *sink)
{
	const char *stream = sink->replica.stream;
	const EtlSink *fresh;

	etl_sink_lock(sink->name);
	set->round->changed = true;
	if ((fresh = etl_sink_find(sink->name)) == NULL)
	{
		sink->replica.stream = NULL;
		return false;
	}
	*sink = *fresh;
	return etl_same_text(stream, sink->replica.stream);
}

/* Locks the sink, and unless it has left its stream pauses it until a resync. */
void
etl_require_member_resync(EtlStreamSet *set, EtlSink *sink, const char *reason)
{
	if (etl_lock_member(set, sink))
		etl_replica_require_resync(sink, etl_replica_proposal(sink, NULL), reason,
								   sink->options.auto_resync);
}

/* Locks the sink, and unless it has left its stream stores it as a member of this other one. */
void
etl_move_member(EtlStreamSet *set, EtlSink *sink, const EtlStream *stream)
{
	if (!etl_lock_member(set, sink))
		return;
	sink->replica.stream = stream->name;
	etl_sink_store(sink, NULL);
}

/* Stores the stream in a new state, without a barrier. */
void
etl_set_stream_state(EtlStreamSet *set, EtlStream *stream, EtlStreamState state)
{
	stream->state = state;
	stream->barrier = 0;
	etl_stream_store(stream);
	set->round->changed = true;
}

/*
 * Notes whether the slot is ahead of this database, and else brings its receipt up to date.  A
 * slot skips what it has delivered once, even to a destination that has since been restored
 * from a backup.  So the source keeps a position that we have stored for good.
 */
static void
compare_receipt(const EtlSubscription *subscription, const EtlStream *stream, EtlSlot *slot)
{
	slot->is_ahead = slot->receipt > stream->applied;
	if (slot->receipt < stream->applied)
		etl_remote_query(
			1, psprintf("SELECT etlantic.publication_receipt('%s', '%s', " UINT64_FORMAT ")",
						subscription->publication, stream->name, stream->applied));
}

/*
 * Reads the subscription's slots from the source into the set, and drops the idle ones that no
 * stream owns.  It also has the source start its WAL guard.
 */
void
etl_read_slots(EtlStreamSet *set)
{
	ListCell *cell;

	etl_remote_query(1, "SELECT etlantic.guard_slots()");
	foreach(cell, etl_remote_query(8, psprintf("SELECT * FROM etlantic.sink_slots('%s') "
											   "WHERE starts_with(slot_name, '%s')",
											   set->subscription->publication,
											   etl_slot_prefix(set->subscription))))
	{
		const List *row = lfirst(cell);
		EtlSlot *slot = palloc(sizeof(EtlSlot));
		const EtlStream *stream;

		*slot = (EtlSlot){linitial(row),
						  etl_same_text(lsecond(row), "t"),
						  pg_strtoint64(lthird(row)),
						  pg_strtoint64(lfourth(row)),
						  pg_strtoint64(list_nth(row, 4)),
						  etl_same_text(list_nth(row, 5), "t"),
						  pg_strtoint64(list_nth(row, 6)),
						  pg_strtoint64(list_nth(row, 7))};
		if ((stream = etl_stream_find(slot->name)) != NULL)
		{
			compare_receipt(set->subscription, stream, slot);
			set->slots = lappend(set->slots, slot);
		}
		else if (!slot->active)
			etl_remote_try(
				psprintf("SELECT pg_drop_replication_slot(%s)", quote_literal_cstr(slot->name)), 1,
				NULL);
	}
	set->free_slots = pg_strtoint32(linitial((List *) linitial(
		etl_remote_query(1, "SELECT current_setting('max_replication_slots')::int - count(*) "
							"FROM pg_replication_slots"))));
}

/* Returns the stream's slot, or NULL if it is gone or has lost its WAL. */
const EtlSlot *
etl_slot_of(const EtlStreamSet *set, const EtlStream *stream)
{
	ListCell *cell;

	foreach(cell, set->slots)
	{
		const EtlSlot *slot = lfirst(cell);

		if (strcmp(slot->name, stream->name) == 0 && !slot->lost)
			return slot;
	}
	return NULL;
}

static int64
count_errors(Oid subscription)
{
	const PgStat_StatSubEntry *statistics = pgstat_fetch_stat_subscription(subscription);

	return statistics != NULL ? statistics->apply_error_count : 0;
}

/*
 * Stores in the stream what the source says of its slot, if that is news.  The slot may be
 * NULL.  A stream is failing if its worker has had an error since its slot last advanced.
 */
void
etl_record_slot_state(EtlStream *stream, const EtlSlot *slot)
{
	Oid subscription = get_subscription_oid(stream->name, true);
	XLogRecPtr applied = OidIsValid(subscription) ? etl_stream_position(stream) : stream->applied;
	int64 errors = count_errors(subscription);
	bool failing;
	bool is_news;

	if (slot == NULL)
		return;
	failing = slot->confirmed == stream->confirmed && errors > stream->errors;
	is_news = stream->active != slot->active || stream->retained != slot->retained ||
			  stream->allowance != slot->allowance || stream->confirmed != slot->confirmed ||
			  stream->applied < applied || stream->failing != failing;
	if (!failing)
		stream->errors = errors;
	stream->failing = failing;
	stream->applied = Max(stream->applied, applied);
	stream->confirmed = slot->confirmed;
	stream->active = slot->active;
	stream->retained = slot->retained;
	stream->allowance = slot->allowance;
	if (etl_mark_stream(stream, slot->confirmed + slot->lag) || is_news)
		etl_stream_store(stream);
}
