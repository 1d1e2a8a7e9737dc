/* A feed's slots, as the source shows them. */
#include "postgres.h"

#include "sink/replication/remote.h"
#include "sink/replication/tending.h"
#include "utils/builtins.h"

void
etl_read_slots(EtlTending *tending)
{
	ListCell *cell;

	etl_remote_query(1, "SELECT etlantic.drop_overdue_slots()");
	foreach(cell, etl_remote_query(6, psprintf("SELECT * FROM etlantic.sink_slots('%s') "
											   "WHERE starts_with(slot_name, '%s')",
											   tending->feed->publication,
											   etl_slot_prefix(tending->feed))))
	{
		const List *row = lfirst(cell);
		EtlSlot *slot = palloc(sizeof(EtlSlot));

		*slot = (EtlSlot){linitial(row),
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

void
etl_note_slot(EtlStream *stream, const EtlSlot *slot)
{
	if (slot == NULL || (stream->active == slot->active && stream->retained == slot->retained &&
						 stream->allowance == slot->allowance))
		return;
	stream->active = slot->active;
	stream->retained = slot->retained;
	stream->allowance = slot->allowance;
	etl_stream_store(stream);
}
