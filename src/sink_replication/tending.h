/* What the files that make up one pass over a feed share. */
#ifndef ETL_REPLICATION_TENDING_H
#define ETL_REPLICATION_TENDING_H

#include "sink_replication/stream.h"
#include "sink_replication/tend.h"

typedef struct EtlSlot
{
	const char *name;
	bool active;
	int64 retained;
	int64 lag;
	int64 allowance;
	bool lost;
	XLogRecPtr confirmed;
	XLogRecPtr receipt;
	bool is_ahead; /* of this database, which has been restored to an earlier time */
} EtlSlot;

typedef struct EtlTending
{
	EtlPass *pass;
	const EtlFeed *feed;
	List *sinks;
	List *streams;
	List *slots;
} EtlTending;

/* tending.c */
extern List *etl_stream_members(const EtlTending *tending, const EtlStream *stream);

/* Reads it again, as a decision or an announcement may have come.  False if it left its stream. */
extern bool etl_lock_member(EtlTending *tending, EtlSink *sink);
extern void etl_strand_member(EtlTending *tending, EtlSink *sink, const char *reason);
extern void etl_move_member(EtlTending *tending, EtlSink *sink, const EtlStream *stream);
extern void etl_set_stream_state(EtlTending *tending, EtlStream *stream, EtlStreamState state);

/* slots.c.  Reading them also drops the orphans. */
extern void etl_read_slots(EtlTending *tending);
extern const EtlSlot *etl_slot_of(const EtlTending *tending, const EtlStream *stream);
extern void etl_note_slot(EtlStream *stream, const EtlSlot *slot);

/* roster.c */
extern void etl_read_roster(EtlTending *tending);

/* merge.c.  Tending gives whether there is a barrier. */
extern bool etl_tend_barrier(EtlTending *tending);
extern void etl_set_barrier(EtlTending *tending);

#endif
