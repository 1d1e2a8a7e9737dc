/*
 * A subscription's sinks, streams and slots, as one round of reconciling has read them.
 *
 * The round holds etl_lock_streams(), so the streams change only through it.  A sink can change
 * at any time until etl_lock_member() has locked it.
 */
#ifndef ETL_SINK_REPLICATION_STREAM_SET_H
#define ETL_SINK_REPLICATION_STREAM_SET_H

#include "sink_replication/reconcile.h"
#include "sink_replication/stream.h"

/*
 * How many of the source's slots stay free, for its other users.  A hold lasts until a person
 * decides, so it also leaves one for the backfills and releases that end holds.
 */
#define ETL_SLOTS_LEFT_FREE 1
#define ETL_SLOTS_LEFT_BY_HOLDS 2

/* A row of the source's etlantic.sink_slots().  Sizes are in bytes. */
typedef struct EtlSlot
{
	const char *name;
	bool active;
	int64 retained;	 /* the WAL that it keeps */
	int64 lag;		 /* how far its reader is behind */
	int64 allowance; /* the most that it may keep */
	bool lost;
	XLogRecPtr confirmed;
	XLogRecPtr receipt; /* the last position that we told the source we had applied */
	bool is_ahead;		/* of this database, which has been restored to an earlier time */
} EtlSlot;

/* The lists are of EtlSink, EtlStream and EtlSlot. */
typedef struct EtlStreamSet
{
	EtlReconcileRound *round;
	const EtlSubscription *subscription;
	List *sinks;
	List *streams;
	List *slots;
	int free_slots; /* at the source */
} EtlStreamSet;

/* stream_set.c */
extern List *etl_stream_members(const EtlStreamSet *set, const EtlStream *stream);
extern bool etl_lock_member(EtlStreamSet *set, EtlSink *sink);
extern void etl_require_member_resync(EtlStreamSet *set, EtlSink *sink, const char *reason);
extern void etl_move_member(EtlStreamSet *set, EtlSink *sink, const EtlStream *stream);
extern void etl_set_stream_state(EtlStreamSet *set, EtlStream *stream, EtlStreamState state);
extern void etl_read_slots(EtlStreamSet *set);
extern const EtlSlot *etl_slot_of(const EtlStreamSet *set, const EtlStream *stream);
extern void etl_record_slot_state(EtlStream *stream, const EtlSlot *slot);

/* reconcile_sinks.c */
extern void etl_reconcile_sinks(EtlStreamSet *set);

/* merge.c */
extern bool etl_merge_at_barrier(EtlStreamSet *set);
extern void etl_set_barrier(EtlStreamSet *set);

#endif
