/* Reading and creating signing keys, and signing with them. */
#include "postgres.h"

#include "access/xact.h"
#include "commands/event_trigger.h"
#include "server/call.h"
#include "store/installation.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/schemes.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

typedef struct Key
{
	int32 id;
	Datum secret; /* laid out as a bytea; empty after a dump by another role */
} Key;

static EtlCache key_cache;

/* Reads all keys, oldest first, for the cache. */
static void *
load_keys(void)
{
	EtlCursor *cursor = etl_cursor("signing_keys_pkey");
	EtlRecord *record;
	List *keys = NIL;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		Key *key = palloc(sizeof(Key));

		key->id = (int32) etl_number_of(record, "key_id");
		key->secret = etl_field_datum(record, "secret", etl_store_type("secret"));
		keys = lappend(keys, key);
	}
	return keys;
}

static bool
has_secret(const Key *key)
{
	return key->secret != (Datum) 0 && VARSIZE_ANY_EXHDR(DatumGetPointer(key->secret)) > 0;
}

/* Returns the key with the highest id, or NULL if there is none. */
static const Key *
latest_key(void)
{
	const List *keys = etl_cached(&key_cache, load_keys);

	return keys != NIL ? llast(keys) : NULL;
}

/* Returns true if the latest key has its secret, so that new rows can be signed. */
bool
etl_key_is_usable(void)
{
	const Key *key = latest_key();

	return key != NULL && has_secret(key);
}

static void report_missing_key(void) pg_attribute_noreturn();

static void
report_missing_key(void)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("this database has no key to sign evidence with"),
			errhint("Have a superuser call etl_watch(), which creates one."));
}

/* Returns the id of the key that signs new rows.  Raises an error if there is none. */
int32
etl_key_current(void)
{
	const Key *key = latest_key();

	if (key == NULL || !has_secret(key))
		report_missing_key();
	return key->id;
}

/*
 * Returns HMAC-SHA-256 as a bytea.  Calling pgcrypto's C function keeps out whoever owns its
 * SQL declarations.
 */
static Datum
hmac(const bytea *message, Datum secret)
{
	static PGFunction function;

	if (function == NULL)
		function = (PGFunction) load_external_function("$libdir/pgcrypto", "pg_hmac", true, NULL);
	return DirectFunctionCall3(function, PointerGetDatum(message), secret,
							   CStringGetTextDatum("sha256"));
}

/* Returns the HMAC-SHA-256 of a message under a value of the type etlantic.secret. */
EtlHash
etl_hmac(EtlBytes message, Datum secret)
{
	EtlHash signature;

	memcpy(signature.bytes,
		   VARDATA(DatumGetPointer(hmac(DatumGetByteaP(etl_bytea(message)), secret))),
		   ETL_HASH_LENGTH);
	return signature;
}

/*
 * Sets "signature" to the HMAC of a message under the key of that id.  Returns false if this
 * database does not have that key's secret.
 */
bool
etl_key_sign(int32 key_id, const bytea *message, EtlHash *signature)
{
	ListCell *cell;

	foreach(cell, (List *) etl_cached(&key_cache, load_keys))
	{
		const Key *key = lfirst(cell);

		if (key->id == key_id && has_secret(key))
		{
			memcpy(signature->bytes, VARDATA(DatumGetPointer(hmac(message, key->secret))),
				   ETL_HASH_LENGTH);
			return true;
		}
	}
	return false;
}

/*
 * Returns the highest id that a key has had, or 0.  A filtered dump has rows of keys that it
 * does not list, whose ids must not be used again.
 */
static int32
highest_key_in_use(void)
{
	const Key *key = latest_key();
	int32 highest = 0;
	ListCell *cell;

	if (key != NULL)
		return key->id;
	foreach(cell, etl_evidence_tables())
	{
		EtlCursor *cursor = etl_cursor(lfirst(cell));
		EtlRecord *record;

		while ((record = etl_cursor_next(cursor)) != NULL)
		{
			int32 id = (int32) etl_number_of(record, "key_id");

			highest = Max(highest, id);
		}
	}
	return highest;
}

/* Creates the key that signs all later rows, and returns its id.  Takes the administration lock. */
int32
etl_key_create(void)
{
	char secret[ETL_HASH_LENGTH];
	EtlRecord *record;
	int32 id;

	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	id = highest_key_in_use() + 1;
	if (!pg_strong_random(secret, sizeof(secret)))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate a random key"));
	record = etl_record_create("signing_keys");
	etl_set_number(record, "key_id", id);
	etl_set_number(record, "created_at", GetCurrentTimestamp());
	etl_set_datum(record, "secret", etl_store_type("secret"),
				  etl_bytea((EtlBytes){secret, sizeof(secret)}));
	etl_record_insert(record);
	etl_store_changed();
	return id;
}

/*
 * Creates a key unless there is one to sign with.  Only then does it take the administration
 * lock.
 *
 * A watched database without a key was restored from a dump that may lack the history of some
 * subjects, whose next change would pass as their first version.  There this raises an error, and
 * leaves the key to etl_watch(), which also records those subjects.
 */
void
etl_key_ensure(void)
{
	if (etl_key_is_usable())
		return;
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	if (etl_key_is_usable())
		return;
	if (OidIsValid(get_event_trigger_oid(ETL_START_TRIGGER, true)) && highest_key_in_use() > 0)
		report_missing_key();
	etl_key_create();
}
