/* Reading and writing etlantic.audit_counts. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "store/audit_counts.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/signing.h"
#include "utils/timestamp.h"

/* Events share this many locks, so that a transaction with many does not fill the lock table. */
#define LOCK_COUNT 16

/* Returns what an event has in common with its repeats. */
static EtlHash
key_of(const char *event, const char *subject, int32 version)
{
	StringInfoData out;

	initStringInfo(&out);
	etl_put_string(&out, event);
	etl_put_optional_string(&out, subject);
	etl_put_int(&out, version);
	etl_put_optional_string(&out, GetUserNameFromId(GetSessionUserId(), true));
	etl_put_optional_string(&out, GetUserNameFromId(GetUserId(), true));
	return etl_hash(etl_bytes_of(&out));
}

/* Returns the id of the audit event that has this key, or 0. */
static int64
find_event(const EtlHash *key)
{
	EtlCursor *cursor = etl_cursor("audit_counts_key");
	EtlRecord *record;
	int64 id;

	etl_where_hash(cursor, key);
	if ((record = etl_cursor_next(cursor)) == NULL)
		return 0;
	id = etl_number_of(record, "event");
	etl_cursor_close(cursor);
	return id;
}

/* Deletes an event's rows and returns their sum; or 0, if another transaction is at them. */
static int64
take_counts(int64 event)
{
	EtlCursor *cursor;
	EtlRecord *record;
	int64 times = 0;

	if (!etl_try_lock(ETL_LOCK_AUDIT_COUNTS, (uint32) (event % LOCK_COUNT)))
		return 0;
	cursor = etl_cursor("audit_counts_event");
	etl_where_number(cursor, BTEqualStrategyNumber, event);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		times += etl_number_of(record, "times");
		etl_cursor_delete(cursor);
	}
	return times;
}

/*
 * Appends an audit event, or counts it if the same roles have caused it before.  The subject may be
 * NULL, and the version 0.  Functions that only read call this too, so it does nothing where
 * evidence cannot be written.
 */
void
etl_audit_counted(const char *event, const char *subject, int32 version)
{
	EtlHash key;
	EtlRecord *record;
	int64 id;
	int64 times = 1;

	if (XactReadOnly || RecoveryInProgress() || IsInParallelMode() ||
		etl_version_mismatch() != NULL || !etl_key_is_usable())
		return;
	key = key_of(event, subject, version);
	if ((id = find_event(&key)) != 0)
		times += take_counts(id);
	else
		id = etl_audit(event, subject, version, NULL, NULL);
	record = etl_record_create("audit_counts");
	etl_set_hash(record, "key", &key);
	etl_set_number(record, "event", id);
	etl_set_number(record, "times", times);
	etl_set_number(record, "last_at", GetCurrentTimestamp());
	etl_record_insert(record);
}

/* Removes the counts of an audit event that is pruned. */
void
etl_audit_counts_remove(int64 event)
{
	take_counts(event);
}
