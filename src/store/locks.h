/*
 * The extension's locks.  Each belongs to this database and, unless it is
 * released, lasts until the transaction ends.
 *
 * To append a version of a local subject, a commit holds the capture lock exclusively, or holds it
 * shared together with the subject's chain lock.  A commit keeps its locks through the flush and
 * any wait for a standby, so no commit queues for one of them: it polls for a moment, and then does
 * without.  Such a wait is in no deadlock.
 */
#ifndef ETL_LOCKS_H
#define ETL_LOCKS_H

#include "nodes/pg_list.h"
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
	ETL_LOCK_VERIFYING,	 /* held by the sync that verifies a subscription's sinks */
	ETL_LOCK_UNVERIFIED, /* to delete one sink's rows of unverified_sinks */
	ETL_LOCK_HELPER,
	ETL_LOCK_WAL_GUARD,
	ETL_LOCK_SINK,
	ETL_LOCK_ORIGIN, /* one origin's imported history */
	ETL_LOCK_FEED,
	ETL_LOCK_PRUNING,
	ETL_LOCK_CHAIN,			 /* one local subject's versions, pending versions and markers */
	ETL_LOCK_CAPTURE_WANTED, /* held while a commit polls for the exclusive capture lock */
	ETL_LOCK_NOTIFICATIONS,	 /* makes their ids rise in the order of commits */
	ETL_LOCK_APPENDER,		 /* held by the worker that appends what commits deferred */
	ETL_LOCK_DEFERRING,		 /* shared by the transactions that count on that worker */
	ETL_LOCK_AUDIT_COUNTS	 /* only ever tried */
} EtlLockKind;

/* Set during capture at commit, when etl_lock_own_relation() must not wait. */
extern bool etl_commit_is_capturing;

extern void etl_lock(EtlLockKind kind, uint32 key);
extern void etl_lock_next_id(Oid table);
extern bool etl_try_lock(EtlLockKind kind, uint32 key);
extern void etl_unlock(EtlLockKind kind, uint32 key);
extern bool etl_holds_lock(EtlLockKind kind, uint32 key);

extern bool etl_try_session_lock(EtlLockKind kind, uint32 key);
extern void etl_session_unlock(EtlLockKind kind, uint32 key);

extern void etl_lock_subject(const char *subject);

extern void etl_lock_own_relation(Oid relid, Oid table, LOCKMODE mode);
extern void etl_lock_relations_together(const List *relids);

extern bool etl_lock_briefly(EtlLockKind kind, uint32 key);
extern void etl_lock_shared(EtlLockKind kind, uint32 key);
extern bool etl_lock_is_taken(EtlLockKind kind, uint32 key);
extern bool etl_lock_is_free(EtlLockKind kind, uint32 key);
extern void etl_sleep(long milliseconds);

extern bool etl_lock_capture_shared(void);
extern bool etl_lock_capture_exclusively(bool waits);
extern bool etl_lock_chain(const char *subject, bool waits);
extern bool etl_lock_notify_queue(void);
extern bool etl_has_capture_lock(void);

#endif
