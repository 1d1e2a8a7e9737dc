/* The extension's locks.  pg_locks shows them as "userlock", which SQL cannot take. */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "common/hashfn.h"
#include "inspect/catalog.h"
#include "miscadmin.h"
#include "compat.h"
#include "model/errcodes.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "store/installation.h"
#include "store/locks.h"
#include "utils/inval.h"
#include "utils/timestamp.h"

/* Keeps other extensions' locks apart from ours.  pg_locks shows it as objsubid. */
#define KEY_SPACE 0x4554

/* A transaction that needs more takes one lock on all subjects, or it could fill the lock table. */
#define MAX_SUBJECT_LOCKS 1000

/* How long a commit polls for a lock: enough for another's capture and an ordinary flush. */
#define BRIEF_WAIT_MS 50

/* A holder that outlasted one wait is likely to outlast the next, so for this long none is made. */
#define NO_WAIT_MS 1000

#define NEXT_ID_FIRST_PAUSE_US 20
#define NEXT_ID_LONGEST_PAUSE_US 1000

/* It conflicts with ExclusiveLock, and not with itself. */
#define SHARED RowShareLock

bool etl_commit_is_capturing;

static TimestampTz no_wait_until;

/* Returns the lock manager's tag for one of our locks in this database. */
static LOCKTAG
tag_of(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, kind, key, KEY_SPACE);
	tag.locktag_type = LOCKTAG_USERLOCK;
	return tag;
}

/*
 * Takes an exclusive lock until the transaction ends, if it is free.  Returns false if it is
 * not.
 */
bool
etl_try_lock(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);

	return LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/*
 * Takes an exclusive lock that outlasts transactions and errors, if it is free.  Returns
 * false if it is not.
 */
bool
etl_try_session_lock(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);

	return LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* Releases a lock that etl_try_session_lock() took. */
void
etl_session_unlock(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);

	LockRelease(&tag, ExclusiveLock, true);
}

/*
 * Takes an exclusive lock until the transaction ends, waiting if need be.  It then accepts
 * invalidations, so that caches show what the last holder committed.
 */
void
etl_lock(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);

	(void) LockAcquire(&tag, ExclusiveLock, false, false);
	AcceptInvalidationMessages();
}

/*
 * Takes the lock under which a row of the table gets its id and is inserted.  Like a buffer's lock
 * it is held for microseconds, so lock_timeout does not apply.  It is polled for, because the lock
 * manager would hand it to a sleeping process, and all others would wait until that one is run.
 */
void
etl_lock_next_id(Oid table)
{
	long pause = NEXT_ID_FIRST_PAUSE_US;

	/* This is work that opening the table's index would else do under the lock. */
	AcceptInvalidationMessages();
	while (!etl_try_lock(ETL_LOCK_NEXT_ID, table))
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(pause);
		pause = Min(pause * 2, NEXT_ID_LONGEST_PAUSE_US);
	}
}

/* Releases a lock that etl_lock() or etl_try_lock() took, before the transaction ends. */
void
etl_unlock(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);

	LockRelease(&tag, ExclusiveLock, false);
}

/* Sleeps for at most so long, and then serves interrupts. */
void
etl_sleep(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static bool
try_tag(const LOCKTAG *tag, LOCKMODE mode)
{
	return LockAcquire(tag, mode, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/*
 * Polls for a lock for BRIEF_WAIT_MS, or for lock_timeout if that is less.  Returns whether it got
 * the lock.  It never joins the lock's queue, so it holds up nobody.
 */
static bool
poll_for(const LOCKTAG *tag, LOCKMODE mode)
{
	TimestampTz now;
	TimestampTz deadline;

	if (try_tag(tag, mode))
		return true;
	if ((now = GetCurrentTimestamp()) < no_wait_until)
		return false;
	deadline = TimestampTzPlusMilliseconds(now, LockTimeout > 0 ? Min(LockTimeout, BRIEF_WAIT_MS)
																: BRIEF_WAIT_MS);
	do
	{
		etl_sleep(1);
		if (try_tag(tag, mode))
			return true;
	} while (GetCurrentTimestamp() < deadline);
	no_wait_until = TimestampTzPlusMilliseconds(deadline, NO_WAIT_MS);
	return false;
}

/* Does what etl_lock() does, but returns false if the lock is not free within a moment. */
bool
etl_lock_briefly(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);

	if (!poll_for(&tag, ExclusiveLock))
		return false;
	AcceptInvalidationMessages();
	return true;
}

/* Takes a shared lock until the transaction ends, of a kind that nobody keeps exclusively. */
void
etl_lock_shared(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);

	while (!try_tag(&tag, SHARED))
		etl_sleep(1);
}

/* Returns whether another process holds the lock exclusively.  Two who ask do not see each other.
 */
bool
etl_lock_is_taken(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);

	if (!try_tag(&tag, SHARED))
		return true;
	LockRelease(&tag, SHARED, false);
	return false;
}

/* Returns whether no other process holds the lock at this moment, in any mode. */
bool
etl_lock_is_free(EtlLockKind kind, uint32 key)
{
	if (!etl_try_session_lock(kind, key))
		return false;
	etl_session_unlock(kind, key);
	return true;
}

/*
 * Locks a subject's outside observations, reviews and contracts until the transaction ends.
 * After MAX_SUBJECT_LOCKS subjects, it locks all subjects instead.
 */
void
etl_lock_subject(const char *subject)
{
	static int count;
	uint32 key = hash_bytes((const unsigned char *) subject, (int) strlen(subject));
	LOCKTAG all = tag_of(ETL_LOCK_ALL_SUBJECTS, 0);
	LOCKTAG own = tag_of(ETL_LOCK_SUBJECT, key);

	if (LockAcquire(&all, RowShareLock, false, false) == LOCKACQUIRE_OK)
		count = 0;
	if (etl_lock_held_by_me(&own, ExclusiveLock) || ++count <= MAX_SUBJECT_LOCKS)
		etl_lock(ETL_LOCK_SUBJECT, key);
	else
		etl_lock(ETL_LOCK_ALL_SUBJECTS, 0);
}

/* Returns true if this backend holds that lock. */
bool
etl_holds_lock(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);

	return etl_lock_held_by_me(&tag, ExclusiveLock);
}

/* Returns true if this backend holds the capture lock exclusively. */
bool
etl_has_capture_lock(void)
{
	return etl_holds_lock(ETL_LOCK_CAPTURE, 0);
}

/*
 * Locks one of our tables or indexes; "table" is the table in either case.  During capture at
 * commit or under the feed lock it raises ERRCODE_ETL_BUSY rather than wait for maintenance such
 * as VACUUM FULL, unless this transaction has locked the table for writing already.
 */
void
etl_lock_own_relation(Oid relid, Oid table, LOCKMODE mode)
{
	LOCKTAG writing;

	if (ConditionalLockRelationOid(relid, mode))
		return;
	SET_LOCKTAG_RELATION(writing, MyDatabaseId, table);
	if ((etl_commit_is_capturing || etl_holds_lock(ETL_LOCK_FEED, 0)) &&
		!etl_lock_held_by_me(&writing, RowExclusiveLock))
		ereport(ERROR, errcode(ERRCODE_ETL_BUSY),
				errmsg("another transaction has locked a table of etlantic"));
	LockRelationOid(relid, mode);
}

/*
 * Takes the capture lock in shared mode, or returns false after a moment.  It first lets a commit
 * that polls for the exclusive mode go ahead, which a stream of others would else starve.
 */
bool
etl_lock_capture_shared(void)
{
	LOCKTAG wanted = tag_of(ETL_LOCK_CAPTURE_WANTED, 0);
	LOCKTAG tag = tag_of(ETL_LOCK_CAPTURE, 0);

	if (poll_for(&wanted, SHARED))
		LockRelease(&wanted, SHARED, false);
	if (!poll_for(&tag, SHARED))
		return false;
	AcceptInvalidationMessages();
	return true;
}

/* Takes the capture lock exclusively, or returns false: at once, or with "waits" after a moment. */
bool
etl_lock_capture_exclusively(bool waits)
{
	bool locked = etl_try_lock(ETL_LOCK_CAPTURE, 0);

	if (!locked && waits && etl_lock_briefly(ETL_LOCK_CAPTURE_WANTED, 0))
	{
		locked = etl_lock_briefly(ETL_LOCK_CAPTURE, 0);
		etl_unlock(ETL_LOCK_CAPTURE_WANTED, 0);
	}
	AcceptInvalidationMessages();
	return locked;
}

/*
 * Takes a local subject's chain lock, or returns false: at once, or with "waits" after a moment.
 * The caller shares the capture lock, and accepts invalidations before it inspects the subject.
 */
bool
etl_lock_chain(const char *subject, bool waits)
{
	LOCKTAG tag =
		tag_of(ETL_LOCK_CHAIN, hash_bytes((const unsigned char *) subject, (int) strlen(subject)));

	return waits ? poll_for(&tag, ExclusiveLock) : try_tag(&tag, ExclusiveLock);
}

/*
 * Takes the cluster-wide lock that PreCommit_Notify() would wait for without limit, or returns
 * false after a moment.
 */
bool
etl_lock_notify_queue(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, InvalidOid, 0);
	return poll_for(&tag, AccessExclusiveLock);
}

/*
 * Locks all of the relations exclusively.  It waits with none of them in hand, because whoever has
 * one may want another next, and so it is in no deadlock.
 */
void
etl_lock_relations_together(const List *relids)
{
	int held = 0;

	while (held < list_length(relids))
	{
		Oid relid = list_nth_oid(relids, held);

		if (ConditionalLockRelationOid(relid, AccessExclusiveLock))
		{
			held++;
			continue;
		}
		while (held > 0)
			UnlockRelationOid(list_nth_oid(relids, --held), AccessExclusiveLock);
		LockRelationOid(relid, AccessExclusiveLock);
		UnlockRelationOid(relid, AccessExclusiveLock);
	}
}
