/* Whether a sink can be loaded now, and who may ask. */
#ifndef ETL_SINK_STATUS_H
#define ETL_SINK_STATUS_H

#include "sink/sink.h"

typedef enum EtlSinkStatusKind
{
	ETL_SINK_LIVE,
	ETL_SINK_BEHIND, /* by changes that look safe */
	ETL_SINK_PAUSED,
	ETL_SINK_RESYNCING,
	ETL_SINK_BACKFILLING
} EtlSinkStatusKind;

/* A sink's status.  Unless it is live, the reason and the hint are for the user. */
typedef struct EtlSinkStatus
{
	EtlSinkStatusKind kind;
	const char *reason;
	const char *hint;
	int32 labels_until; /* if ETL_SINK_BEHIND, the last version that adds a label to an enum */
	bool awaits_verification; /* and nothing else keeps it from being live */
} EtlSinkStatus;

extern EtlSinkStatus etl_sink_status(const EtlSink *sink);
extern bool etl_sink_may_read_table(const EtlSink *sink);
extern bool etl_sink_may_read(const EtlSink *sink);
extern bool etl_sink_may_load(const EtlSink *sink);
extern bool etl_check_sink_gate(const char *name);
extern const char *etl_sink_status_word(EtlSinkStatusKind kind);

#endif
