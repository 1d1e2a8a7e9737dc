/* The extension's locks.  pg_locks shows them as "userlock", which SQL cannot take. */
#include "postgres.h"

#include "common/hashfn.h"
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

static LOCKTAG
tag_of(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, kind, key, KEY_SPACE);
	tag.locktag_type = LOCKTAG_USERLOCK;
	return tag;
}

bool
etl_try_lock(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);

	return LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* A migration's lock_timeout is meant for users' tables, and not for another's commit. */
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

void
etl_lock(EtlLockKind kind, uint32 key)
{
	if (!etl_try_lock(kind, key))
		wait_for(kind, key);
	AcceptInvalidationMessages();
}

void
etl_unlock(EtlLockKind kind, uint32 key)
{
	LOCKTAG tag = tag_of(kind, key);

	LockRelease(&tag, ExclusiveLock, false);
}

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

bool
etl_has_capture_lock(void)
{
	LOCKTAG capture = tag_of(ETL_LOCK_CAPTURE, 0);

	return etl_lock_held_by_me(&capture, ExclusiveLock);
}

void
etl_lock_own_relation(Oid relid, Oid table, LOCKMODE mode)
{
	LOCKTAG feed = tag_of(ETL_LOCK_FEED, 0);
	LOCKTAG writing;

	if (ConditionalLockRelationOid(relid, mode))
		return;
	SET_LOCKTAG_RELATION(writing, MyDatabaseId, table);
	if ((etl_has_capture_lock() || etl_lock_held_by_me(&feed, ExclusiveLock)) &&
		!etl_lock_held_by_me(&writing, RowExclusiveLock))
		ereport(ERROR, errcode(ERRCODE_ETL_BUSY),
				errmsg("another transaction has locked a table of etlantic"));
	LockRelationOid(relid, mode);
}

void
etl_lock_capture(bool patient)
{
	ListCell *cell;

	foreach(cell, patient ? etl_store_tables() : NIL)
		LockRelationOid(lfirst_oid(cell), RowExclusiveLock);
	etl_lock(ETL_LOCK_CAPTURE, 0);
}

void
etl_unlock_capture(void)
{
	etl_unlock(ETL_LOCK_CAPTURE, 0);
}
