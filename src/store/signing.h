/*
 * Signed, chained rows.
 *
 * A table is evidence if its name ends in "_log".  It starts with the columns of the type
 * etlantic.evidence, and etlantic.adopt_table() gives it the rest.  Verification and seals
 * then cover it. schemes.c must list its columns.
 *
 * A chain can have one writer at a time, until that writer commits.  So that no writer
 * waits, each table has several chains, numbered by the column "lane".  A transaction locks
 * the lowest free number, and appends to that chain in every table.  Versions are chained by
 * subject instead.
 */
#ifndef ETL_STORE_SIGNING_H
#define ETL_STORE_SIGNING_H

#include "store/signature.h"

/* Set when a row is appended, and cleared by the feed when the transaction ends. */
extern bool etl_wrote_evidence;

extern void etl_set_actor(EtlRecord *record, const EtlActor *actor);
extern int64 etl_evidence_append_after(EtlRecord *record, const EtlHash *previous,
									   EtlHash *signature);
extern int64 etl_evidence_append(EtlRecord *record);
extern void etl_prepare_to_write(const char *function);
extern int64 etl_audit(const char *event, const char *subject, int32 version, const char *request,
					   const char *detail);
extern const char *etl_detail(const char *key, ...);

#endif
