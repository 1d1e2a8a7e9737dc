/* Appending rows to the chains of evidence, and audit events. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "model/json.h"
#include "store/installation.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/signing.h"
#include "tcop/utility.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

bool etl_wrote_evidence;

/*
 * Locks a lane until the transaction ends, and returns it: the first one if that is free, else the
 * one that this connection last had in its place, or else the lowest free one.
 */
static int32
take_lane(void)
{
	static int32 own = 1;

	if (etl_try_lock(ETL_LOCK_LANE, 0))
		return 0;
	if (etl_try_lock(ETL_LOCK_LANE, own))
		return own;
	for (own = 1; !etl_try_lock(ETL_LOCK_LANE, own);)
		own++;
	return own;
}

/* Opens a backward scan of the index that has the name of the record's table and this suffix. */
static EtlCursor *
backward_in(const EtlRecord *record, const char *index_suffix)
{
	EtlCursor *cursor =
		etl_cursor(psprintf("%s%s", RelationGetRelationName(record->table), index_suffix));

	cursor->backward = true;
	return cursor;
}

/*
 * Returns the highest id of the record's table if that is at least "least", and else 0.  The dirty
 * snapshot also sees the rows of transactions that are still open.
 */
static int64
last_id_from(const EtlRecord *record, int64 least)
{
	EtlCursor *cursor = backward_in(record, "_pkey");
	SnapshotData dirty;
	EtlRecord *last;
	int64 id = 0;

	InitDirtySnapshot(dirty);
	cursor->snapshot = &dirty;
	etl_where_number(cursor, BTGreaterEqualStrategyNumber, least);
	if ((last = etl_cursor_next(cursor)) != NULL)
	{
		id = etl_number_of(last, "id");
		etl_cursor_close(cursor);
	}
	return id;
}

/*
 * Returns the next id of the record's table.  The caller holds ETL_LOCK_NEXT_ID.  A sequence
 * would change what lastval() gives the user.
 *
 * An index scan reads every entry of a page that matches, so it starts at the id that we gave last.
 */
static int64
next_id(const EtlRecord *record)
{
	static int64 guesses[64];
	int64 *guess = &guesses[RelationGetRelid(record->table) % lengthof(guesses)];
	int64 last = last_id_from(record, *guess);

	if (last == 0 && *guess > 0)
		last = last_id_from(record, 0);
	return *guess = last + 1;
}

/* Sets the columns "actor" and "actor_role" of a new row. */
void
etl_set_actor(EtlRecord *record, const EtlActor *actor)
{
	etl_set_role(record, "actor", &actor->login);
	etl_set_role(record, "actor_role", &actor->role);
}

/* Completes, signs and inserts a row in a lane that this transaction holds.  Returns its id. */
static int64
append(EtlRecord *record, int32 lane, const EtlHash *previous, EtlHash *signature)
{
	Oid table = RelationGetRelid(record->table);
	int64 id;

	etl_require_current_version();
	if (etl_is_null(record, "recorded_at"))
		etl_set_number(record, "recorded_at", GetCurrentTimestamp());
	etl_set_number(record, "lane", lane);
	etl_set_number(record, "key_id", etl_key_current());
	if (etl_is_null(record, "actor"))
	{
		EtlActor actor = etl_actor(GetUserId());

		etl_set_actor(record, &actor);
	}

	etl_lock_next_id(table);
	id = next_id(record);
	record->next = 0; /* "id" is the first column */
	etl_set_number(record, "id", id);
	*signature = etl_row_sign(record, previous);
	etl_record_insert(record);
	etl_unlock(ETL_LOCK_NEXT_ID, table);
	etl_wrote_evidence = true;
	return id;
}

/*
 * Does what etl_evidence_append() does, for a chain that the caller keeps and has locked.
 * "previous" is the chain's last signature, or all zeros at its start.  Sets "signature" to
 * that of the new row.
 */
int64
etl_evidence_append_after(EtlRecord *record, const EtlHash *previous, EtlHash *signature)
{
	return append(record, take_lane(), previous, signature);
}

/*
 * Returns the signature of the last row in a lane of the record's table whose id is lower than
 * "before", or all zeros if there is none.
 */
static EtlHash
last_signature_in_lane(const EtlRecord *record, int32 lane, int64 before)
{
	EtlCursor *cursor = backward_in(record, "_chain");
	EtlHash signature = {0};
	EtlRecord *last;

	etl_where_number(cursor, BTEqualStrategyNumber, lane);
	if (before != PG_INT64_MAX)
		etl_where_number(cursor, BTLessStrategyNumber, before);
	if ((last = etl_cursor_next(cursor)) != NULL)
	{
		signature = etl_hash_of(last, "signature");
		etl_cursor_close(cursor);
	}
	return signature;
}

/*
 * Fills the columns of etlantic.evidence, signs the row as the next of this transaction's
 * lane, inserts it and returns its id.  Unless they are set, the actor is the current one and
 * the time is now.  The record is closed afterwards.
 */
int64
etl_evidence_append(EtlRecord *record)
{
	int32 lane = take_lane();
	EtlHash previous = last_signature_in_lane(record, lane, PG_INT64_MAX);
	EtlHash signature;

	return append(record, lane, &previous, &signature);
}

/*
 * Every SQL function that writes evidence calls this first, with its own name.  Raises an
 * error in a read-only transaction or on a standby, and creates a signing key if there is no
 * usable one.
 */
void
etl_prepare_to_write(const char *function)
{
	const char *command = psprintf("%s()", function);

	PreventCommandDuringRecovery(command);
	PreventCommandIfReadOnly(command);
	etl_require_current_version();
	etl_key_ensure();
}

/*
 * Appends an audit event, and returns its id.  All but the event may be NULL or 0.  "detail" is a
 * JSON object.
 */
int64
etl_audit(const char *event, const char *subject, int32 version, const char *request,
		  const char *detail)
{
	EtlRecord *record = etl_record_create("audit_log");

	etl_set_text(record, "event", event);
	etl_set_text(record, "subject", subject);
	etl_set_optional_number(record, "version", version);
	etl_set_text(record, "request", request);
	etl_set_jsonb(record, "detail", detail);
	return etl_evidence_append(record);
}

/*
 * Returns a JSON object for etl_audit().  The arguments are keys and strings in turn, ended
 * by a NULL key.  A key whose string is NULL is left out.
 */
const char *
etl_detail(const char *key, ...)
{
	StringInfoData out;
	va_list arguments;

	initStringInfo(&out);
	etl_json_open(&out, NULL, '{');
	va_start(arguments, key);
	for (; key != NULL; key = va_arg(arguments, const char *))
		etl_json_put_string(&out, key, va_arg(arguments, const char *));
	va_end(arguments);
	appendStringInfoChar(&out, '}');
	return out.data;
}
