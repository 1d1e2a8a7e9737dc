/*
 * Splitting, starting and merging a feed's streams.
 *
 * Nothing is lost or applied twice, because a table changes streams only where
 * both stand still at one position.  A split copies the slot of a stream that
 * has stopped.  A merge waits until the streams have each applied the same
 * barrier, which is a transaction that holds nothing else.
 *
 * A pass is one transaction.  All that it does at the source is safe to do
 * again, and a slot that no stream came to own is dropped by the next.
 */
#include "postgres.h"

#include "capture/isolate.h"
#include "miscadmin.h"
#include "sink/follow.h"
#include "sink/naming.h"
#include "sink/replication/remote.h"
#include "sink/replication/replica.h"
#include "sink/replication/tend.h"
#include "store/locks.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

/* The others wait at a barrier, so only a stream that is about to reach it takes part. */
#define MERGE_LAG_BYTES INT64CONST(16 * 1024 * 1024)
#define BARRIER_PATIENCE_MS 5000

typedef struct Slot
{
	const char *name;
	bool active;
	int64 retained;
	int64 lag;
	int64 allowance;
	bool lost;
} Slot;

typedef struct Tending
{
	EtlPass *pass;
	const EtlFeed *feed;
	List *sinks;
	List *streams;
	List *slots;
} Tending;

static List *
members_of(const Tending *tending, const EtlStream *stream)
{
	List *members = NIL;
	ListCell *cell;

	foreach(cell, tending->sinks)
	{
		if (etl_same_text(((EtlSink *) lfirst(cell))->replica.stream, stream->name))
			members = lappend(members, lfirst(cell));
	}
	return members;
}

/* Our copy may be older than a decision or an announcement.  False if it has left its stream. */
static bool
lock_sink(Tending *tending, EtlSink *sink)
{
	const char *stream = sink->replica.stream;
	const EtlSink *fresh;

	etl_sink_lock(sink->name);
	tending->pass->changed = true;
	if ((fresh = etl_sink_find(sink->name)) == NULL)
	{
		sink->replica.stream = NULL;
		return false;
	}
	*sink = *fresh;
	return etl_same_text(stream, sink->replica.stream);
}

static void
strand(Tending *tending, EtlSink *sink, const char *reason)
{
	if (lock_sink(tending, sink))
		etl_replica_strand(sink, etl_replica_proposal(sink, NULL), reason,
						   sink->options.auto_resync);
}

static void
move_sink(Tending *tending, EtlSink *sink, const EtlStream *stream)
{
	if (!lock_sink(tending, sink))
		return;
	sink->replica.stream = stream->name;
	etl_sink_store(sink, NULL);
}

static void
set_state(Tending *tending, EtlStream *stream, EtlStreamState state)
{
	stream->state = state;
	stream->barrier = 0;
	etl_stream_store(stream);
	tending->pass->changed = true;
}

static void
read_slots(Tending *tending)
{
	ListCell *cell;

	etl_remote_query(1, "SELECT etlantic.drop_overdue_slots()");
	foreach(cell, etl_remote_query(6, psprintf("SELECT * FROM etlantic.sink_slots('%s') "
											   "WHERE starts_with(slot_name, '%s')",
											   tending->feed->publication,
											   etl_slot_prefix(tending->feed))))
	{
		const List *row = lfirst(cell);
		Slot *slot = palloc(sizeof(Slot));

		*slot = (Slot){linitial(row),
					   etl_same_text(lsecond(row), "t"),
					   pg_strtoint64(lthird(row)),
					   pg_strtoint64(lfourth(row)),
					   pg_strtoint64(list_nth(row, 4)),
					   etl_same_text(list_nth(row, 5), "t")};
		if (etl_stream_find(slot->name) != NULL)
			tending->slots = lappend(tending->slots, slot);
		else if (!slot->active)
			etl_remote_try(
				psprintf("SELECT pg_drop_replication_slot(%s)", quote_literal_cstr(slot->name)), 1,
				NULL);
	}
}

static const Slot *
slot_of(const Tending *tending, const EtlStream *stream)
{
	ListCell *cell;

	foreach(cell, tending->slots)
	{
		const Slot *slot = lfirst(cell);

		if (strcmp(slot->name, stream->name) == 0 && !slot->lost)
			return slot;
	}
	return NULL;
}

static void
add_sink(Tending *tending, const char *name)
{
	EtlSink sink = {.name = name,
					.subject = name,
					.options = etl_sink_options_parse(tending->feed->options),
					.owner = etl_role(GetUserId()),
					.replica = {.feed = tending->feed->name, .phase = ETL_REPLICA_WANTED}};

	if (etl_sink_find(name) == NULL)
		etl_sink_lock(name);
	if (etl_sink_find(name) != NULL)
	{
		if (tending->pass->retry)
			ereport(WARNING, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("subscription \"%s\" leaves out %s, which is another sink here",
						   tending->feed->name, name));
		return;
	}
	sink.sponsor = (EtlActor){sink.owner, sink.owner};
	etl_sink_store(&sink, NULL);
	etl_audit("sink_added", name, 0, NULL,
			  etl_detail("sink", name, "feed", sink.replica.feed, NULL));
	tending->pass->changed = true;
}

static void
tend_wanted(Tending *tending, EtlSink *sink, bool exists, const char *obstacle)
{
	if (exists && obstacle == NULL)
		tending->pass->wanted = etl_append_text(tending->pass->wanted, sink->name);
	if ((etl_same_text(obstacle, sink->replica.note) && (exists || sink->resync != 0)) ||
		!lock_sink(tending, sink) || sink->replica.phase != ETL_REPLICA_WANTED)
		return;
	sink->replica.note = obstacle;
	sink->removed = !exists && sink->resync == 0;
	etl_sink_store(sink, NULL);
}

static void
read_tables(Tending *tending)
{
	EtlMap *sinks = etl_map_create(list_length(tending->sinks));
	ListCell *cell;

	foreach(cell, tending->sinks)
		*etl_map_slot(sinks, ((EtlSink *) lfirst(cell))->name) = lfirst(cell);
	foreach(cell,
			etl_remote_query(4, psprintf("SELECT subject, relation IS NOT NULL, obstacle, missed "
										 "FROM etlantic.published_tables "
										 "WHERE publication = '%s' ORDER BY 1",
										 tending->feed->publication)))
	{
		const List *row = lfirst(cell);
		const char *name = etl_subject_canonical(linitial(row));
		bool exists = etl_same_text(lsecond(row), "t");
		EtlSink *sink = etl_map_get(sinks, name);

		if (sink == NULL && exists && !etl_subject_is_uri(name))
			add_sink(tending, name);
		else if (sink != NULL && sink->replica.phase == ETL_REPLICA_WANTED)
			tend_wanted(tending, sink, exists, lthird(row));

		/* The stream may be failing on rows that come before the late announcement. */
		else if (sink != NULL && sink->replica.stream != NULL &&
				 pg_strtoint32(lfourth(row)) > sink->version)
			strand(tending, sink,
				   lthird(row) != NULL ? lthird(row) : "it changed while nothing announced it");
	}
}

static void
split_off(Tending *tending, const EtlStream *parent, EtlSink *sink)
{
	EtlStream *hold = etl_stream_create(tending->feed, ETL_STREAM_HELD);
	const char *error =
		etl_remote_try(psprintf("SELECT FROM pg_copy_logical_replication_slot('%s', '%s', false)",
								parent->name, hold->name),
					   0, NULL);

	if (error != NULL)
	{
		strand(tending, sink, psprintf("the source has no slot to hold its rows in: %s", error));
		return;
	}
	hold->start = etl_stream_position(parent);
	hold->retained = parent->retained;
	hold->allowance = parent->allowance;
	etl_stream_store(hold);
	move_sink(tending, sink, hold);
	etl_stream_configure(tending->feed, hold, members_of(tending, hold));
}

static void
drop_unfit_members(Tending *tending, const EtlStream *stream)
{
	bool has_slot = slot_of(tending, stream) != NULL;
	ListCell *cell;

	foreach(cell, members_of(tending, stream))
	{
		EtlSink *sink = lfirst(cell);
		const char *problem = etl_sink_table_problem(sink);

		if (!has_slot)
			strand(
				tending, sink,
				"its slot at the source is gone, as happens when it keeps more WAL than allowed");
		else if (problem != NULL)
			strand(tending, sink, problem);
		else if (stream->state != ETL_STREAM_COPYING && !etl_stream_feeds(stream, sink))
			strand(tending, sink, "its subscription no longer has its table");
	}
}

static bool
may_try_again(const Tending *tending, const EtlSink *sink)
{
	return tending->pass->retry && sink->replica.phase == ETL_REPLICA_HELD &&
		   strcmp(etl_proposal_find(sink->pending)->reason, ETL_REASON_FAILED) == 0;
}

static void
tend_hold(Tending *tending, EtlStream *stream, EtlSink *sink)
{
	if (may_try_again(tending, sink) && lock_sink(tending, sink) && may_try_again(tending, sink))
	{
		sink->replica.phase = ETL_REPLICA_FLOWING;
		etl_sink_store(sink, NULL);
	}
	if (sink->replica.phase == ETL_REPLICA_FLOWING)
		set_state(tending, stream, ETL_STREAM_STARTING);
}

static void
note_slot(EtlStream *stream, const Slot *slot)
{
	if (slot == NULL || (stream->active == slot->active && stream->retained == slot->retained &&
						 stream->allowance == slot->allowance))
		return;
	stream->active = slot->active;
	stream->retained = slot->retained;
	stream->allowance = slot->allowance;
	etl_stream_store(stream);
}

static void
enable(void *stream)
{
	etl_stream_enable(stream);
}

/* If it lacks an origin, the other streams have to go on, because their merging frees one. */
static void
start_stream(Tending *tending, EtlStream *stream)
{
	const ErrorData *error = etl_isolate(enable, stream);

	if (error != NULL)
	{
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("could not start subscription \"%s\"", stream->name),
				errdetail("%s", error->message));
		return;
	}
	stream->active = true;
	set_state(tending, stream, ETL_STREAM_FLOWING);
}

static void
tend_stream(Tending *tending, EtlStream *stream)
{
	List *members;
	ListCell *cell;

	note_slot(stream, slot_of(tending, stream));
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
	foreach(cell, stream->state == ETL_STREAM_STOPPED ? members_of(tending, stream) : NIL)
	{
		if (((EtlSink *) lfirst(cell))->replica.phase == ETL_REPLICA_HELD &&
			list_length(members_of(tending, stream)) > 1)
			split_off(tending, stream, lfirst(cell));
	}
	if ((members = members_of(tending, stream)) == NIL)
	{
		set_state(tending, stream, ETL_STREAM_RETIRED);
		return;
	}
	if (!etl_stream_lists(tending->feed, stream, members))
		etl_stream_configure(tending->feed, stream, members);
	switch (stream->state)
	{
		case ETL_STREAM_COPYING:
			set_state(tending, stream, ETL_STREAM_STARTING);
			break;
		case ETL_STREAM_STOPPED:
			set_state(tending, stream,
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

/* Its slot is to deliver the others' rows too, from the barrier on. */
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

static void
merge(Tending *tending, const List *arrived)
{
	EtlStream *target = linitial(arrived);
	bool is_safe;
	ListCell *cell;
	ListCell *member;

	foreach(cell, arrived)
	{
		if (list_length(members_of(tending, lfirst(cell))) >
			list_length(members_of(tending, target)))
			target = lfirst(cell);
	}
	is_safe = can_take_over(target);
	foreach(cell, arrived)
	{
		EtlStream *stream = lfirst(cell);
		bool joins = is_safe && stream != target &&
					 etl_stream_position(stream) == etl_stream_position(target);

		foreach(member, joins ? members_of(tending, stream) : NIL)
			move_sink(tending, lfirst(member), target);
		set_state(tending, stream, joins ? ETL_STREAM_RETIRED : ETL_STREAM_STARTING);
	}
	etl_stream_configure(tending->feed, target, members_of(tending, target));
}

/* Gives whether there is one. */
static bool
tend_barrier(Tending *tending)
{
	List *arrived = NIL;
	List *coming = NIL;
	ListCell *cell;

	foreach(cell, tending->streams)
	{
		EtlStream *stream = lfirst(cell);

		if (stream->state == ETL_STREAM_AT_BARRIER)
			arrived = lappend(arrived, stream);
		else if (stream->barrier != 0)
			coming = lappend(coming, stream);
	}
	tending->pass->awaits_barrier =
		coming != NIL && !TimestampDifferenceExceeds(((EtlStream *) linitial(coming))->barrier,
													 GetCurrentTimestamp(), BARRIER_PATIENCE_MS);
	if (tending->pass->awaits_barrier)
		return true;
	foreach(cell, coming)
		set_state(tending, lfirst(cell), ETL_STREAM_FLOWING);
	if (arrived != NIL)
		merge(tending, arrived);
	return arrived != NIL || coming != NIL;
}

static void
set_barrier(Tending *tending)
{
	List *ready = NIL;
	ListCell *cell;

	foreach(cell, tending->streams)
	{
		EtlStream *stream = lfirst(cell);
		const Slot *slot = slot_of(tending, stream);

		if (stream->state == ETL_STREAM_FLOWING && slot != NULL && slot->active &&
			slot->lag < MERGE_LAG_BYTES)
			ready = lappend(ready, stream);
	}
	if (list_length(ready) < 2)
		return;
	tending->pass->new_barrier = GetCurrentTimestamp();
	foreach(cell, ready)
	{
		((EtlStream *) lfirst(cell))->barrier = tending->pass->new_barrier;
		etl_stream_store(lfirst(cell));
	}
}

void
etl_tend_streams(void *argument)
{
	EtlPass *pass = argument;
	Tending tending = {pass, etl_feed_find(pass->feed_name)};
	EtlImpersonation impersonation;
	EtlSinkOptions options;
	ListCell *cell;

	if (tending.feed == NULL)
		return;
	etl_feed_lock(tending.feed->publication);
	if ((tending.feed = etl_feed_find(pass->feed_name)) == NULL)
		return;
	options = etl_sink_options_parse(tending.feed->options);
	impersonation = etl_become(etl_feed_anchor(tending.feed)->owner, &options);
	tending.streams = etl_streams(tending.feed->name);
	tending.sinks = etl_feed_sinks(tending.feed);
	read_slots(&tending);
	read_tables(&tending);
	foreach(cell, tending.streams)
		tend_stream(&tending, lfirst(cell));
	if (!tend_barrier(&tending) && !pass->changed && pass->may_merge)
		set_barrier(&tending);
	pass->is_settled = tending.streams == NIL ||
					   (list_length(tending.streams) == 1 &&
						((EtlStream *) linitial(tending.streams))->state == ETL_STREAM_FLOWING);
	etl_unbecome(impersonation);
}
