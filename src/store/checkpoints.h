/*
 * Checkpoints.  Each is a signed row that stands for a run of pruned versions of
 * one subject, and keeps just enough of them for chains and seals to verify.
 *
 * A subject is forgotten when checkpoints stand for all its versions.  The last of them says so,
 * and since when the subject was absent.
 */
#ifndef ETL_CHECKPOINTS_H
#define ETL_CHECKPOINTS_H

#include "store/record.h"

/* What is left of a pruned version. */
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

#endif
