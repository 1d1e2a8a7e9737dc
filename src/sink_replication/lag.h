/*
 * How far a stream is behind its source.
 *
 * Each sync leaves a mark: where the source's WAL ended, and when.  A stream lags by the age of
 * the oldest mark that it has not passed.  Between syncs, the apply worker's state tells of a
 * wait, a death or a silent source.  Only this server's clock is used.
 */
#ifndef ETL_SINK_REPLICATION_LAG_H
#define ETL_SINK_REPLICATION_LAG_H

#include "sink/replication.h"

extern bool etl_mark_stream(EtlStream *stream, XLogRecPtr source_end);
extern EtlLag etl_stream_lag(const EtlSubscription *subscription, const EtlStream *stream);

#endif
