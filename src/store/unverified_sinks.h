/*
 * Why a replicated sink's rows may differ from its source's, in unverified_sinks.
 *
 * Each transaction that writes to the sink, other than its stream's, adds a row and takes no
 * lock.  A verification replaces the rows that it saw when it began with one for its finding, if
 * it has one.  This is not evidence.
 */
#ifndef ETL_STORE_UNVERIFIED_SINKS_H
#define ETL_STORE_UNVERIFIED_SINKS_H

#include "model/map.h"

/* What a verification found. */
typedef struct EtlRowFinding
{
	const char *text;  /* NULL if the rows are right */
	bool has_own_rows; /* which the source lacks, or has with other values */
} EtlRowFinding;

/* A sink's rows of the table, as they were at one time. */
typedef struct EtlUnverified
{
	bool was_written;
	EtlIdMap *writers;	   /* their transaction ids */
	EtlRowFinding finding; /* of the last verification */
} EtlUnverified;

extern EtlUnverified etl_unverified(const char *sink);
extern void etl_store_local_write(const char *sink);
extern void etl_store_verification(const char *sink, const EtlUnverified *before,
								   EtlRowFinding finding);
extern bool etl_sink_may_have_own_rows(const char *sink);

#endif
