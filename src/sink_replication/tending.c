/* Changing a pass's sinks and streams. */
#include "postgres.h"

#include "sink_replication/replica.h"
#include "sink_replication/tending.h"

List *
etl_stream_members(const EtlTending *tending, const EtlStream *stream)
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

bool
etl_lock_member(EtlTending *tending, EtlSink *sink)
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

void
etl_strand_member(EtlTending *tending, EtlSink *sink, const char *reason)
{
	if (etl_lock_member(tending, sink))
		etl_replica_strand(sink, etl_replica_proposal(sink, NULL), reason,
						   sink->options.auto_resync);
}

void
etl_move_member(EtlTending *tending, EtlSink *sink, const EtlStream *stream)
{
	if (!etl_lock_member(tending, sink))
		return;
	sink->replica.stream = stream->name;
	etl_sink_store(sink, NULL);
}

void
etl_set_stream_state(EtlTending *tending, EtlStream *stream, EtlStreamState state)
{
	stream->state = state;
	stream->barrier = 0;
	etl_stream_store(stream);
	tending->pass->changed = true;
}
