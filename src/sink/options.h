/* A sink's options. */
#ifndef ETL_SINK_OPTIONS_H
#define ETL_SINK_OPTIONS_H

#include "model/shape.h"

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

extern void etl_sink_exclude(EtlSinkOptions *options, const char *column);
extern void etl_sink_rename(EtlSinkOptions *options, const char *from, const char *to);

/* Keeps an excluded column excluded when the source gives it another name. */
extern void etl_sink_carry_exclusions(EtlSinkOptions *options, const EtlShape *before,
									  const EtlShape *after);

#endif
