/*
 * Checkpoints.  Each is a signed row that stands for a run of pruned versions of
 * one subject, and keeps just enough of them for chains and seals to verify.
 */
#ifndef ETL_CHECKPOINTS_H
#define ETL_CHECKPOINTS_H

#include "store/record.h"

/* What is left of a pruned version. */
typedef struct EtlRemnant
{
	int64 id;
	int64 lane;
	EtlHash signature;
} EtlRemnant;

/* The remnants are of consecutive versions, which end with "last". */
extern void etl_checkpoint_store(const char *subject, int32 last, const List *remnants);

/* The remnants of the pruned versions that end with "last", oldest first.  NIL if it is kept. */
extern List *etl_remnants_through(const char *subject, int32 last, Snapshot snapshot);

/* False unless a checkpoint ends with that version. */
extern bool etl_pruned_signature(const char *subject, int32 version, EtlHash *signature);

extern bool etl_has_checkpoints(void);

/*
 * Deletes the rows of "shapes" whose digest no row of the tables "users" has.
 * The caller has locked out their writers.
 */
extern void etl_drop_unused_shapes(const char *shapes, const List *users);

#endif
