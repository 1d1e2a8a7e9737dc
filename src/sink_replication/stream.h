/*
 * Running a stream through PostgreSQL's subscription of the same name.
 *
 * store/sink_streams.h says what a stream is.  Whoever changes one holds etl_lock_streams().
 */
#ifndef ETL_SINK_REPLICATION_STREAM_H
#define ETL_SINK_REPLICATION_STREAM_H

#include "sink_replication/subscription.h"

extern EtlStream *etl_stream_create(const EtlSubscription *subscription, EtlStreamState state);
extern bool etl_stream_lists(const EtlSubscription *subscription, const EtlStream *stream,
							 const List *sinks);
extern void etl_stream_configure(const EtlSubscription *subscription, const EtlStream *stream,
								 const List *sinks);
extern bool etl_stream_applies_to(const EtlStream *stream, const EtlSink *sink);
extern bool etl_stream_has_worker(const EtlStream *stream);
extern XLogRecPtr etl_stream_position(const EtlStream *stream);
extern void etl_stream_enable(const EtlStream *stream);
extern void etl_stop_stream(const char *name, void (*pause)(EtlSink *sink, void *argument),
							void *argument) pg_attribute_noreturn();

#endif
