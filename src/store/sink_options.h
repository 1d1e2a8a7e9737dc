/* A sink's options, as docs/sinks.md lists them and sink_log stores them. */
#ifndef ETL_STORE_SINK_OPTIONS_H
#define ETL_STORE_SINK_OPTIONS_H

#include "nodes/pg_list.h"

/* Standing decisions.  The first of each leaves the decision to a person. */
typedef enum EtlOnDrop
{
	ETL_ON_DROP_PAUSE,
	ETL_ON_DROP_KEEP,
	ETL_ON_DROP_FOLLOW
} EtlOnDrop;

typedef enum EtlOnRename
{
	ETL_ON_RENAME_PAUSE,
	ETL_ON_RENAME_FOLLOW
} EtlOnRename;

/* A copy of the struct can be changed without changing the original. */
typedef struct EtlSinkOptions
{
	List *exclude;
	List *uncomputed;  /* generated columns that replication can neither send nor compute */
	List *rename_from; /* the source's names */
	List *rename_to;   /* the sink's, in the same order */
	bool auto_apply;
	bool auto_resync;
	bool enums_as_text;
	bool load_generated;
	EtlOnDrop on_column_drop;
	EtlOnDrop on_partition_drop;
	EtlOnRename on_rename;
	int lock_timeout; /* milliseconds */
	bool replicated;  /* values arrive as the source prints them; never stored */
} EtlSinkOptions;

extern EtlSinkOptions etl_sink_options_parse(const char *json);
extern const char *etl_sink_options_json(const EtlSinkOptions *options);

#endif
