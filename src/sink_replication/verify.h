/* Finding the rows in which a sink differs from its source, and putting them right. */
#ifndef ETL_SINK_REPLICATION_VERIFY_H
#define ETL_SINK_REPLICATION_VERIFY_H

#include "sink_replication/comparison.h"
#include "store/unverified_sinks.h"

typedef enum EtlDifference
{
	ETL_ROW_MISSING, /* from the sink */
	ETL_ROW_CHANGED,
	ETL_ROW_EXTRA,
	ETL_ROW_EQUAL
} EtlDifference;

/*
 * Takes each row that differs.  "continues" says that it comes right after the last one that was
 * given from its table, in the order of their keys.
 */
typedef void (*EtlDifferenceReceiver)(EtlDifference difference, const char *key, bool continues,
									  void *argument);

/* differences.c */
extern void etl_find_differences(const EtlComparison *comparison, EtlDifferenceReceiver receive,
								 void *argument);

/* verify.c */
extern EtlRowFinding etl_describe_differences(const char *sink, const int64 *counts);
extern void etl_verify_sink(const char *name, EtlRows *rows);
extern void etl_verify_written_sink(void *name);

/* repair.c */
extern int64 etl_repair_sink(const char *name, bool delete_extra);

#endif
