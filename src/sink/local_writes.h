/*
 * Noticing that a replicated sink is written to by anything but its stream.
 *
 * A trigger on its table sees the statements that write rows, and a hook those that alter columns.
 * The change goes ahead, and the sink is not live again until it has been verified.
 */
#ifndef ETL_SINK_LOCAL_WRITES_H
#define ETL_SINK_LOCAL_WRITES_H

#include "commands/trigger.h"
#include "sink/sink.h"

extern void etl_local_writes_init(void);
extern bool etl_may_miss_local_writes(const EtlSink *sink);
extern void etl_notice_local_writes(const EtlSink *sink);
extern void etl_ignore_local_writes(const EtlSink *sink);
extern void etl_forget_local_writes(const EtlSink *sink);
extern void etl_write_as_stream(void);
extern void etl_note_local_write(const TriggerData *trigger);

#endif
