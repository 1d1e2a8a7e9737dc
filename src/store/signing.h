/*
 * Signed, chained rows.
 *
 * A table is evidence if its name ends in "_log".  It starts with the columns
 * of the type etlantic.evidence, and etlantic.adopt_table() gives it the rest.
 * Verification and seals then cover it.
 *
 * A chain can have one writer at a time, until that writer commits.  So that no
 * writer waits, each table has a chain for each "lane", and a transaction takes
 * the first lane that is free.  Versions are chained by subject instead.
 */
#ifndef ETL_SIGNING_H
#define ETL_SIGNING_H

#include "store/record.h"

#define ETL_EVIDENCE_SUFFIX "_log"

/*
 * Fills the columns of etlantic.evidence, signs the row, inserts it and gives
 * its id.  Unless they are set, the actor is the current one and the time now.
 */
extern int64 etl_evidence_append(EtlRecord *record);

/* The same, after a given signature: all zeros at the start of a chain. */
extern int64 etl_evidence_append_after(EtlRecord *record, const EtlHash *previous,
									   EtlHash *signature);

/* Set by both, and cleared by the feed when the transaction ends. */
extern bool etl_wrote_evidence;

extern void etl_set_actor(EtlRecord *record, const EtlActor *actor);

/* What a row's signature has to be.  False if this database lacks its key. */
extern bool etl_evidence_signature(EtlRecord *record, const EtlHash *previous, EtlHash *signature);

/* The names of all signed tables, in order. */
extern List *etl_evidence_tables(void);

/*
 * Raises an error in a read-only transaction or on a standby.  Before the first
 * etl_watch(), it creates the key.
 */
extern void etl_prepare_to_write(const char *function);

/* An audit event.  All but the event may be NULL or 0; "detail" is a JSON object. */
extern void etl_audit(const char *event, const char *subject, int32 version, const char *request,
					  const char *detail);

/* A JSON object of keys and strings in turn, ended by a NULL key.  It leaves out NULL values. */
extern const char *etl_detail(const char *key, ...);

/* An impact's results are signed by their hash, which can so replace them when they are pruned. */
#define ETL_RESULTS "results"
#define ETL_RESULTS_HASH "results_hash"

extern EtlHash etl_results_hash(EtlRecord *record);

#endif
