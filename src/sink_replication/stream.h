/*
 * Running a stream through PostgreSQL's subscription of the same name.
 *
 * store/sink_streams.h says what a stream is.  Whoever changes one holds etl_lock_streams().
 */
#ifndef ETL_SINK_REPLICATION_STREAM_H
#define ETL_SINK_REPLICATION_STREAM_H

#include "sink_replication/subscription.h"

/*
 * The subscription of a stream whose messages have to be rewritten names its slot with this
 * suffix, which only apply_hooks.c takes off.  So a worker without those hooks cannot start.
 */
#define ETL_HOOKED_SLOT_SUFFIX "_preload"

/* What a stream's apply worker is doing.  All is zero if none runs. */
typedef struct EtlApplyWorker
{
	int pid;
	XLogRecPtr received;  /* it is done with all that committed before this */
	TimestampTz heard_at; /* when it took its last message, or 0 */
	bool is_applying;
	bool waits_for_lock;
	Oid awaited_table;
} EtlApplyWorker;

extern EtlStream *etl_stream_create(const EtlSubscription *subscription, EtlStreamState state);
extern bool etl_stream_lists(const EtlSubscription *subscription, const EtlStream *stream,
							 const List *sinks);
extern void etl_stream_configure(const EtlSubscription *subscription, const EtlStream *stream,
								 const List *sinks);
extern bool etl_stream_applies_to(const EtlStream *stream, const EtlSink *sink);
extern EtlApplyWorker etl_stream_worker(const EtlStream *stream);
extern XLogRecPtr etl_stream_position(const EtlStream *stream);
extern void etl_stream_enable(const EtlStream *stream);
extern EtlSink *etl_worker_sink(const char *subject);

#endif
