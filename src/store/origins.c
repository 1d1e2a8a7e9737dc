/* Origins and their tokens, "<name>:v1:<secret>". */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "server/call.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/origins.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

/*
 * Returns true for 1 to ETL_MAX_ORIGIN_NAME ASCII letters, digits, dots, hyphens and
 * underscores.
 */
bool
etl_origin_name_is_valid(const char *name)
{
	size_t length = strlen(name);

	return length > 0 && length <= ETL_MAX_ORIGIN_NAME && strspn(name, NAME_CHARACTERS) == length;
}

static EtlBytes
secret_of(const EtlOrigin *origin)
{
	return etl_bytes_of_datum(origin->secret);
}

/*
 * Opens a cursor over this database's own origin or the added ones.  "name" may be NULL, for
 * any.
 */
static EtlCursor *
origin_cursor(bool own, const char *name)
{
	EtlCursor *cursor = etl_cursor("origin_keys_pkey");

	etl_where(cursor, BTEqualStrategyNumber, BOOLOID, BoolGetDatum(own));
	if (name != NULL)
		etl_where_text(cursor, name);
	return cursor;
}

/*
 * Returns the first such origin, or NULL if there is none or it lacks its secret.  A dump by
 * anyone but a superuser leaves the name without the secret.
 */
static const EtlOrigin *
find(bool own, const char *name)
{
	EtlCursor *cursor = origin_cursor(own, name);
	EtlRecord *record = etl_cursor_next(cursor);
	EtlOrigin *origin;

	if (record == NULL)
		return NULL;
	origin = palloc(sizeof(EtlOrigin));
	origin->name = etl_text_of(record, "origin");
	origin->secret = etl_field_datum(record, "secret", etl_store_type("secret"));
	etl_cursor_close(cursor);
	return secret_of(origin).length == ETL_HASH_LENGTH ? origin : NULL;
}

/* Deletes the rows that origin_cursor() finds. */
static void
delete_origin(bool own, const char *name)
{
	EtlCursor *cursor = origin_cursor(own, name);

	while (etl_cursor_next(cursor) != NULL)
		etl_cursor_delete(cursor);
}

/* Stores and audits an origin, in place of one of that name or, for our own, of any name. */
static void
replace(bool own, const char *name, const EtlHash *secret)
{
	EtlRecord *record;

	delete_origin(own, own ? NULL : name);
	record = etl_record_create("origin_keys");
	etl_set_bool(record, "own", own);
	etl_set_text(record, "origin", name);
	etl_set_number(record, "added_at", GetCurrentTimestamp());
	etl_set_datum(record, "secret", etl_store_type("secret"),
				  etl_bytea((EtlBytes){(const char *) secret->bytes, ETL_HASH_LENGTH}));
	etl_record_insert(record);
	etl_audit(own ? "origin_created" : "origin_added", NULL, 0, NULL,
			  etl_detail("origin", name, NULL));
}

/*
 * Returns this database's origin.  If it has none that it can sign with, returns NULL or
 * raises an error.
 */
const EtlOrigin *
etl_origin_own(bool missing_ok)
{
	const EtlOrigin *origin = find(true, NULL);

	if (origin == NULL && !missing_ok)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this database has no origin to export its history under"),
				errhint("Name it with SELECT etl_origin_create('production')."));
	return origin;
}

/* Returns another database's origin, or NULL unless its token was added. */
const EtlOrigin *
etl_origin_find(const char *name)
{
	return find(false, name);
}

/* Returns another database's origin, or raises an error unless its token was added. */
const EtlOrigin *
etl_origin_get(const char *name)
{
	const EtlOrigin *origin = find(false, name);

	if (origin == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("origin \"%s\" is not known here", etl_origin_name_is_valid(name) ? name : "?"),
			errhint("Call etl_origin_add() with the token that etl_origin_create() gives in "
					"that database."));
	return origin;
}

/* Returns the name that a grant must cover to give a right over an origin. */
const char *
etl_origin_subject(const char *name)
{
	return psprintf("origin://%s", name);
}

/* Locks out others who would import or remove an origin's history, until the transaction ends. */
void
etl_origin_lock(const char *name)
{
	etl_lock(ETL_LOCK_ORIGIN, hash_bytes((const unsigned char *) name, (int) strlen(name)));
}

/*
 * Returns the signature of a message under an origin's secret.  A signature for one purpose
 * is of no use for another.
 */
EtlHash
etl_origin_sign(const EtlOrigin *origin, const char *purpose, EtlBytes message)
{
	EtlHash digest = etl_hash(message);
	StringInfoData out;

	initStringInfo(&out);
	etl_put_string(&out, purpose);
	etl_put_string(&out, origin->name);
	etl_put_hash(&out, &digest);
	return etl_hmac(etl_bytes_of(&out), origin->secret);
}

/* Deletes an added origin's token, if there is one.  The caller holds etl_origin_lock(). */
void
etl_origin_forget(const char *name)
{
	delete_origin(false, name);
}

/* Returns the name in a token, and sets its secret.  Raises an error if the text is no token. */
const char *
etl_origin_parse_token(const char *token, EtlHash *secret)
{
	char *name = pstrdup(token + strspn(token, " \t\r\n"));
	char *colon;

	name[strcspn(name, " \t\r\n")] = '\0';
	if ((colon = strchr(name, ':')) != NULL)
		*colon = '\0';
	if (colon == NULL || !etl_origin_name_is_valid(name) || !etl_hash_from_text(colon + 1, secret))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("this text is not the token of an origin"),
				errhint("Pass the whole result of etl_origin_create()."));
	return name;
}

/*
 * Adds another database's origin, unless it is known already.  Raises an error if its name
 * is known with another secret.  Takes etl_origin_lock().
 */
void
etl_origin_store(const char *name, const EtlHash *secret)
{
	const EtlOrigin *known;

	etl_origin_lock(name);
	if ((known = find(false, name)) == NULL)
		replace(false, name, secret);
	else if (timingsafe_bcmp(secret_of(known).data, secret->bytes, ETL_HASH_LENGTH) != 0)
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("origin \"%s\" is already known, with another token", name),
			errhint("Give each database a name of its own, or call etl_origin_remove() first."));
}

/*
 * Names this database's history, and returns its token.  The secret is new unless the name
 * is the same as before.  Takes the administration lock.
 */
const char *
etl_origin_set_own(const char *name)
{
	const EtlOrigin *origin;
	EtlHash secret;

	Assert(etl_origin_name_is_valid(name));
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	if ((origin = find(true, name)) != NULL)
	{
		memcpy(secret.bytes, secret_of(origin).data, ETL_HASH_LENGTH);
		etl_audit("origin_token_shown", NULL, 0, NULL, etl_detail("origin", name, NULL));
	}
	else if (pg_strong_random(secret.bytes, ETL_HASH_LENGTH))
		replace(true, name, &secret);
	else
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate a random key"));
	return psprintf("%s:%s", name, etl_hash_text(&secret));
}
