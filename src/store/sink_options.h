/* A sink's options, as docs/sinks.md lists them and sink_log stores them. */
#ifndef ETL_STORE_SINK_OPTIONS_H
#define ETL_STORE_SINK_OPTIONS_H

#include "nodes/pg_list.h"

/* A copy of the struct can be changed without changing the original. */
typedef struct EtlSinkOptions
{
	List *exclude;
	List *rename_from; /* the source's names */
	List *rename_to;   /* the sink's, in the same order */
	bool auto_apply;
	bool auto_resync;
	bool enums_as_text;
	bool load_generated;
	int lock_timeout; /* milliseconds */
	bool replicated;  /* values arrive as the source prints them; never stored */
} EtlSinkOptions;

extern EtlSinkOptions etl_sink_options_parse(const char *json);
extern const char *etl_sink_options_json(const EtlSinkOptions *options);

#endif
