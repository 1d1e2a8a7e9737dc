/* Origins and their tokens, "<name>:v1:<secret>". */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "exchange/origins.h"
#include "server/call.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
#define MAX_NAME_LENGTH 63

static bool
is_name(const char *name)
{
	size_t length = strlen(name);

	return length > 0 && length <= MAX_NAME_LENGTH && strspn(name, NAME_CHARACTERS) == length;
}

static EtlBytes
secret_of(const EtlOrigin *origin)
{
	return etl_bytes_of_datum(origin->secret);
}

static EtlCursor *
origin_cursor(bool own, const char *name)
{
	EtlCursor *cursor = etl_cursor("origin_keys_pkey");

	etl_where(cursor, BTEqualStrategyNumber, BOOLOID, BoolGetDatum(own));
	if (name != NULL)
		etl_where_text(cursor, name);
	return cursor;
}

/* A dump by anyone but a superuser leaves the name without its secret. */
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

static void
forget(bool own, const char *name)
{
	EtlCursor *cursor = origin_cursor(own, name);

	while (etl_cursor_next(cursor) != NULL)
		etl_cursor_delete(cursor);
}

static void
replace(bool own, const char *name, const EtlHash *secret)
{
	EtlRecord *record;

	forget(own, own ? NULL : name);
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

const EtlOrigin *
etl_origin_find(const char *name)
{
	return find(false, name);
}

const EtlOrigin *
etl_origin_get(const char *name)
{
	const EtlOrigin *origin = find(false, name);

	if (origin == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("origin \"%s\" is not known here", is_name(name) ? name : "?"),
				errhint("Call etl_origin_add() with the token that etl_origin_create() gives in "
						"that database."));
	return origin;
}

const char *
etl_origin_subject(const char *name)
{
	return psprintf("origin://%s", name);
}

void
etl_origin_lock(const char *name)
{
	etl_lock(ETL_LOCK_ORIGIN, hash_bytes((const unsigned char *) name, (int) strlen(name)));
}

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

const char *
etl_origin_store(const char *token)
{
	char *name = pstrdup(token + strspn(token, " \t\r\n"));
	const EtlOrigin *known;
	EtlHash secret;
	char *colon;

	name[strcspn(name, " \t\r\n")] = '\0';
	if ((colon = strchr(name, ':')) != NULL)
		*colon = '\0';
	if (colon == NULL || !is_name(name) || !etl_hash_from_text(colon + 1, &secret))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("this text is not the token of an origin"),
				errhint("Pass the whole result of etl_origin_create()."));
	etl_require_right_over(ETL_RIGHT_ADMIN, etl_origin_subject(name));
	etl_prepare_to_write("etl_origin_add");
	etl_origin_lock(name);
	if ((known = find(false, name)) == NULL)
		replace(false, name, &secret);
	else if (timingsafe_bcmp(secret_of(known).data, secret.bytes, ETL_HASH_LENGTH) != 0)
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("origin \"%s\" is already known, with another token", name),
			errhint("Give each database a name of its own, or call etl_origin_remove() first."));
	return name;
}

void
etl_origin_forget(const char *name)
{
	forget(false, name);
}

PG_FUNCTION_INFO_V1(etl_origin_create);
Datum
etl_origin_create(PG_FUNCTION_ARGS)
{
	const char *name = etl_text_arg(fcinfo, 0, "name");
	const EtlOrigin *origin;
	EtlHash secret;

	etl_require_right_over(ETL_RIGHT_ADMIN, "*");
	if (!is_name(name))
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid origin name \"%s\"", name),
				errhint("Use up to %d letters, digits, dots, hyphens and underscores.",
						MAX_NAME_LENGTH));
	etl_prepare_to_write("etl_origin_create");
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
	return CStringGetTextDatum(psprintf("%s:%s", name, etl_hash_text(&secret)));
}
