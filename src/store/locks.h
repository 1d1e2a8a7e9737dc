/*
 * The extension's locks.  Each belongs to this database and, unless it is
 * released, lasts until the transaction ends.
 *
 * The capture lock orders commits that change schemas.  It comes last, and its
 * holder waits for nothing that a user's transaction can hold, so it takes part
 * in no deadlock.
 */
#ifndef ETL_LOCKS_H
#define ETL_LOCKS_H

#include "storage/lockdefs.h"

typedef enum EtlLockKind
{
	ETL_LOCK_CAPTURE,
	ETL_LOCK_ADMINISTRATION, /* settings, policies, grants and keys */
	ETL_LOCK_SUBJECT,		 /* one subject's outside observations, reviews or contracts */
	ETL_LOCK_LANE,			 /* the right to extend one chain of each table */
	ETL_LOCK_NEXT_ID,		 /* held only while one row is inserted */
	ETL_LOCK_ALL_SUBJECTS,	 /* shared by all who lock a subject */
	ETL_LOCK_APPROVAL,
	ETL_LOCK_STREAMS,
	ETL_LOCK_BACKFILL,
	ETL_LOCK_HELPER,
	ETL_LOCK_WAL_GUARD,
	ETL_LOCK_SINK,
	ETL_LOCK_ORIGIN, /* one origin's imported history */
	ETL_LOCK_FEED,	 /* after the capture lock, and by the same rule */
	ETL_LOCK_PRUNING
} EtlLockKind;

extern void etl_lock(EtlLockKind kind, uint32 key);
extern bool etl_try_lock(EtlLockKind kind, uint32 key);
extern void etl_unlock(EtlLockKind kind, uint32 key);
extern bool etl_holds_lock(EtlLockKind kind, uint32 key);

extern bool etl_try_session_lock(EtlLockKind kind, uint32 key);
extern void etl_session_unlock(EtlLockKind kind, uint32 key);

extern void etl_lock_subject(const char *subject);

extern void etl_lock_own_relation(Oid relid, Oid table, LOCKMODE mode);

extern void etl_lock_capture(bool patient);
extern void etl_unlock_capture(void);
extern bool etl_has_capture_lock(void);

#endif
