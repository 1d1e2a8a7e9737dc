/* A feed's slots, as the source shows them. */
#include "postgres.h"

#include "pgstat.h"
#include "sink_replication/remote.h"
#include "sink_replication/tending.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/*
 * A slot skips what it has delivered once, even to a destination that has since been
 * restored from a backup.  So the source keeps a position that we have stored for good.
 */
static void
compare_receipt(const EtlFeed *feed, const EtlStream *stream, EtlSlot *slot)
{
	slot->is_ahead = slot->receipt > stream->applied;
	if (slot->receipt < stream->applied)
		etl_remote_query(
			1, psprintf("SELECT etlantic.publication_receipt('%s', '%s', " UINT64_FORMAT ")",
						feed->publication, stream->name, stream->applied));
}

void
etl_read_slots(EtlTending *tending)
{
	ListCell *cell;

	etl_remote_query(1, "SELECT etlantic.guard_slots()");
	foreach(cell, etl_remote_query(8, psprintf("SELECT * FROM etlantic.sink_slots('%s') "
											   "WHERE starts_with(slot_name, '%s')",
											   tending->feed->publication,
											   etl_slot_prefix(tending->feed))))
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
			compare_receipt(tending->feed, stream, slot);
			tending->slots = lappend(tending->slots, slot);
		}
		else if (!slot->active)
			etl_remote_try(
				psprintf("SELECT pg_drop_replication_slot(%s)", quote_literal_cstr(slot->name)), 1,
				NULL);
	}
}

const EtlSlot *
etl_slot_of(const EtlTending *tending, const EtlStream *stream)
{
	ListCell *cell;

	foreach(cell, tending->slots)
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

/* A stream is failing if its worker has had an error since its slot last advanced. */
void
etl_note_slot(EtlStream *stream, const EtlSlot *slot)
{
	Oid subscription = get_subscription_oid(stream->name, true);
	XLogRecPtr applied = OidIsValid(subscription) ? etl_stream_position(stream) : stream->applied;
	int64 errors = count_errors(subscription);
	bool failing;

	if (slot == NULL)
		return;
	failing = slot->confirmed == stream->confirmed && errors > stream->errors;
	if (stream->active == slot->active && stream->retained == slot->retained &&
		stream->allowance == slot->allowance && stream->confirmed == slot->confirmed &&
		stream->applied >= applied && stream->failing == failing)
		return;
	if (!failing)
		stream->errors = errors;
	stream->failing = failing;
	stream->applied = Max(stream->applied, applied);
	stream->confirmed = slot->confirmed;
	stream->active = slot->active;
	stream->retained = slot->retained;
	stream->allowance = slot->allowance;
	etl_stream_store(stream);
}
