/*
 * Checkpoints.  Each is a signed row that stands for a run of pruned versions of
 * one subject, and keeps just enough of them for chains and seals to verify.
 *
 * A subject is forgotten when checkpoints stand for all its versions.  The last of them says so,
 * and since when the subject was absent.
 *
 * A row checkpoint stands for a run of consecutive rows in one lane of another signed table.  Runs
 * never overlap, and a stored row always follows them in the lane.
 */
#ifndef ETL_CHECKPOINTS_H
#define ETL_CHECKPOINTS_H

#include "model/map.h"
#include "store/record.h"

#define ETL_ROWS_PER_CHECKPOINT 1000

/* What is left of a pruned version, or of another pruned row. */
typedef struct EtlPrunedVersion
{
	int64 id;
	int64 lane;
	EtlHash signature;
} EtlPrunedVersion;

/* What is left of the removal with which a subject was forgotten. */
typedef struct EtlForgotten
{
	int32 version;
	TimestampTz absent_since;
	EtlPrunedVersion last;
} EtlForgotten;

extern void etl_checkpoint_store(const char *subject, int32 last, const List *versions,
								 TimestampTz absent_since);

extern TimestampTz etl_checkpoint_absent_since(EtlRecord *record);

extern bool etl_find_forgotten(const char *subject, int32 version, EtlForgotten *forgotten);

extern List *etl_pruned_through(const char *subject, int32 last, Snapshot snapshot);

extern bool etl_pruned_signature(const char *subject, int32 version, EtlHash *signature);

extern bool etl_has_checkpoints(void);

extern EtlMap *etl_forgotten_subjects(const char *pattern);

extern void etl_row_checkpoint_store(const char *table, const EtlPrunedVersion *rows, int count);

extern List *etl_pruned_rows(const char *table, int64 lane, int64 after, int64 before,
							 Snapshot snapshot);

extern bool etl_has_pruned_rows(const char *table);

extern EtlHash etl_signature_before(EtlRecord *record, const EtlPrunedVersion *stored,
									bool *is_pruned);

#endif
