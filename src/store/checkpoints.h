/*
 * Checkpoints.  Each is a signed row that stands for a run of pruned versions of
 * one subject, and keeps just enough of them for chains and seals to verify.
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

extern void etl_checkpoint_store(const char *subject, int32 last, const List *versions);

extern List *etl_pruned_through(const char *subject, int32 last, Snapshot snapshot);

extern bool etl_pruned_signature(const char *subject, int32 version, EtlHash *signature);

extern bool etl_has_checkpoints(void);

extern void etl_drop_unused_shapes(const char *shapes, const List *users);

#endif
