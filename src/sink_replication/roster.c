/* Keeping one sink for each table that the source publishes. */
#include "postgres.h"

#include "miscadmin.h"
#include "model/map.h"
#include "sink_replication/remote.h"
#include "sink_replication/tending.h"
#include "store/signing.h"
#include "utils/builtins.h"

static void
add_sink(EtlTending *tending, const char *name)
{
	EtlSink sink = {.name = name,
					.subject = name,
					.options = etl_feed_options(tending->feed, name),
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
tend_wanted(EtlTending *tending, EtlSink *sink, bool exists, const char *obstacle)
{
	if (exists && obstacle == NULL)
		tending->pass->wanted = etl_append_text(tending->pass->wanted, sink->name);
	if ((etl_same_text(obstacle, sink->replica.note) && (exists || sink->resync != 0)) ||
		!etl_lock_member(tending, sink) || sink->replica.phase != ETL_REPLICA_WANTED)
		return;
	sink->replica.note = obstacle;
	sink->removed = !exists && sink->resync == 0;
	etl_sink_store(sink, NULL);
}

void
etl_read_roster(EtlTending *tending)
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
			etl_strand_member(tending, sink,
							  lthird(row) != NULL ? lthird(row)
												  : "it changed while nothing announced it");
	}
}
