/*
 * The SQL functions of the types etlantic.role and etlantic.secret.
 *
 * Neither privileges nor row security keep a secret from pg_read_all_data with BYPASSRLS, a
 * replication slot or a table sync.  All of those have to print the value, and only a
 * superuser's ordinary session gets the secret from that.
 *
 * The binary forms are the text forms.  A subscription with "binary = true" cannot copy a
 * table without them.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "replication/walsender.h"
#include "server/call.h"
#include "store/role.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#define REDACTED "redacted"

/* Returns a value's text form as a binary message. */
static Datum
send_text(PGFunction output, Datum value)
{
	const char *text = DatumGetCString(DirectFunctionCall1(output, value));
	StringInfoData out;

	pq_begintypsend(&out);
	pq_sendtext(&out, text, (int) strlen(text));
	return PointerGetDatum(pq_endtypsend(&out));
}

/* Reads the rest of a binary message as a value's text form. */
static Datum
receive_text(PGFunction input, StringInfo in)
{
	int length;

	return DirectFunctionCall1(input,
							   CStringGetDatum(pq_getmsgtext(in, in->len - in->cursor, &length)));
}

/* Reads a stored role's text form, and finds the role by the present name in it. */
PG_FUNCTION_INFO_V1(etl_role_in);
Datum
etl_role_in(PG_FUNCTION_ARGS)
{
	return etl_role_parse(PG_GETARG_CSTRING(0));
}

/* Prints a stored role, with its present name if it still exists. */
PG_FUNCTION_INFO_V1(etl_role_out);
Datum
etl_role_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(etl_role_text(PG_GETARG_DATUM(0)));
}

/* etlantic.role_name(role) returns the name that the role had when it was stored. */
PG_FUNCTION_INFO_V1(etl_role_name);
Datum
etl_role_name(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(etl_role_from_datum(PG_GETARG_DATUM(0)).name);
}

/* etlantic.role_oid(role) returns the role's present OID, or NULL once it is dropped. */
PG_FUNCTION_INFO_V1(etl_role_oid);
Datum
etl_role_oid(PG_FUNCTION_ARGS)
{
	Oid oid = etl_role_ids(PG_GETARG_DATUM(0)).oid;

	if (!etl_role_exists(oid))
		PG_RETURN_NULL();
	PG_RETURN_OID(oid);
}

/* etlantic.acts_as(role) returns true if the current role has the privileges of a stored role. */
PG_FUNCTION_INFO_V1(etl_acts_as);
Datum
etl_acts_as(PG_FUNCTION_ARGS)
{
	EtlRole role = {etl_role_ids(PG_GETARG_DATUM(0)).oid};

	PG_RETURN_BOOL(etl_role_includes(&role, GetUserId()));
}

/* Reads a secret, for a superuser only.  Anyone may give "redacted", which makes an empty one. */
PG_FUNCTION_INFO_V1(etl_secret_in);
Datum
etl_secret_in(PG_FUNCTION_ARGS)
{
	const char *text = PG_GETARG_CSTRING(0);
	EtlHash secret;

	if (strcmp(text, REDACTED) == 0)
		return etl_bytea((EtlBytes){"", 0});
	/* Whoever could make values could compare them with the key, as parts of rows. */
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("only a superuser can write a signing key"));
	if (!etl_hash_from_text(text, &secret))
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid input syntax for type %s", "etlantic.secret"));
	return etl_bytea((EtlBytes){(const char *) secret.bytes, sizeof(secret.bytes)});
}

/* Prints a secret in a superuser's ordinary session, and "redacted" anywhere else. */
PG_FUNCTION_INFO_V1(etl_secret_out);
Datum
etl_secret_out(PG_FUNCTION_ARGS)
{
	EtlBytes bytes = etl_bytes_of_varlena(PG_GETARG_VARLENA_PP(0));
	EtlHash secret;

	if (bytes.length != sizeof(secret.bytes) || am_walsender || HistoricSnapshotActive() ||
		!superuser() || !superuser_arg(GetOuterUserId()))
		PG_RETURN_CSTRING(pstrdup(REDACTED));
	memcpy(secret.bytes, bytes.data, sizeof(secret.bytes));
	PG_RETURN_CSTRING(etl_hash_text(&secret));
}

/* Returns a stored role's binary form. */
PG_FUNCTION_INFO_V1(etl_role_send);
Datum
etl_role_send(PG_FUNCTION_ARGS)
{
	return send_text(etl_role_out, PG_GETARG_DATUM(0));
}

/* Reads a stored role's binary form. */
PG_FUNCTION_INFO_V1(etl_role_recv);
Datum
etl_role_recv(PG_FUNCTION_ARGS)
{
	return receive_text(etl_role_in, (StringInfo) PG_GETARG_POINTER(0));
}

/* Returns a secret's binary form, which hides it as etl_secret_out() does. */
PG_FUNCTION_INFO_V1(etl_secret_send);
Datum
etl_secret_send(PG_FUNCTION_ARGS)
{
	return send_text(etl_secret_out, PG_GETARG_DATUM(0));
}

/* Reads a secret's binary form, with the check of etl_secret_in(). */
PG_FUNCTION_INFO_V1(etl_secret_recv);
Datum
etl_secret_recv(PG_FUNCTION_ARGS)
{
	return receive_text(etl_secret_in, (StringInfo) PG_GETARG_POINTER(0));
}
