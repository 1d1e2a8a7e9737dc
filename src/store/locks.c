/* The extension's locks.  pg_locks shows them as "userlock", which SQL cannot take. */
#include "postgres.h"

#include "common/hashfn.h"
#include "inspect/catalog.h"
#include "miscadmin.h"
#include "compat.h"
#include "model/errcodes.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "store/installation.h"
#include "store/locks.h"
#include "utils/inval.h"

/* Keeps other extensions' locks apart from ours.  pg_locks shows it as objsubid. */
#define KEY_SPACE 0x4554

/* A transaction that needs more takes one lock on all subjects, or it could fill the lock table. */
#define MAX_SUBJECT_LOCKS 1000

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
 * Waits for a lock.  A migration's lock_timeout is meant for users' tables and not for
 * another's commit, so it does not apply to the locks that a commit takes.
 */
static void
wait_for(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);
	int timeout = LockTimeout;

	if (kind == ETL_LOCK_CAPTURE || kind == ETL_LOCK_NEXT_ID)
		LockTimeout = 0;
	PG_TRY();
	{
		LockAcquire(&tag, ExclusiveLock, false, false);
	}
	PG_FINALLY();
	{
		LockTimeout = timeout;
	}
	PG_END_TRY();
}

/*
 * Takes an exclusive lock until the transaction ends, waiting if need be.  It then accepts
 * invalidations, so that caches show what the last holder committed.
 */
void
etl_lock(EtlLockKind kind, uint32 key)
{
	if (!etl_try_lock(kind, key))
		wait_for(kind, key);
	AcceptInvalidationMessages();
}

/* Releases a lock that etl_lock() or etl_try_lock() took, before the transaction ends. */
void
etl_unlock(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);

	LockRelease(&tag, ExclusiveLock, false);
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

/* Returns true if this backend holds the capture lock. */
bool
etl_has_capture_lock(void)
{
	return etl_holds_lock(ETL_LOCK_CAPTURE, 0);
}

/*
 * Locks one of our tables or indexes; "table" is the table in either case.  Under the
 * capture lock or the feed lock it raises ERRCODE_ETL_BUSY rather than wait for maintenance
 * such as VACUUM FULL, unless this transaction has locked the table for writing already.
 */
void
etl_lock_own_relation(Oid relid, Oid table, LOCKMODE mode)
{
	LOCKTAG writing;

	if (ConditionalLockRelationOid(relid, mode))
		return;
	SET_LOCKTAG_RELATION(writing, MyDatabaseId, table);
	if ((etl_has_capture_lock() || etl_holds_lock(ETL_LOCK_FEED, 0)) &&
		!etl_lock_held_by_me(&writing, RowExclusiveLock))
		ereport(ERROR, errcode(ERRCODE_ETL_BUSY),
				errmsg("another transaction has locked a table of etlantic"));
	LockRelationOid(relid, mode);
}

/*
 * Locks a table for writing.  Returns false rather than wait, unless we hold a lock on it
 * already.
 */
static bool
try_table(Oid table)
{
	if (!etl_relation_is_locked_by_me(table, AccessShareLock))
		return ConditionalLockRelationOid(table, RowExclusiveLock);
	LockRelationOid(table, RowExclusiveLock);
	return true;
}

/*
 * Locks all our tables for writing.  It waits with none of them in hand, because whoever has
 * one may want the others next.
 */
static void
lock_all_tables(void)
{
	const List *tables = etl_store_tables();
	int held = 0;

	while (held < list_length(tables))
	{
		Oid table = list_nth_oid(tables, held);

		if (try_table(table))
		{
			held++;
			continue;
		}
		while (held > 0)
			UnlockRelationOid(list_nth_oid(tables, --held), RowExclusiveLock);
		LockRelationOid(table, RowExclusiveLock);
		UnlockRelationOid(table, RowExclusiveLock);
	}
}

/*
 * Takes the capture lock.  A "patient" caller first waits for all our tables, and so never
 * gets ERRCODE_ETL_BUSY from etl_lock_own_relation().
 */
void
etl_lock_capture(bool patient)
{
	if (patient)
		lock_all_tables();
	etl_lock(ETL_LOCK_CAPTURE, 0);
}

/* Releases the capture lock before the transaction ends. */
void
etl_unlock_capture(void)
{
	etl_unlock(ETL_LOCK_CAPTURE, 0);
}
