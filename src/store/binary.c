/*
 * The binary forms of the store's own types, which are their text forms.  A
 * subscription with "binary = true" cannot copy a table without them.
 */
#include "postgres.h"

#include "fmgr.h"
#include "libpq/pqformat.h"

extern PGDLLEXPORT Datum etl_role_in(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum etl_role_out(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum etl_secret_in(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum etl_secret_out(PG_FUNCTION_ARGS);

static Datum
send_text(PGFunction output, Datum value)
{
	const char *text = DatumGetCString(DirectFunctionCall1(output, value));
	StringInfoData out;

	pq_begintypsend(&out);
	pq_sendtext(&out, text, (int) strlen(text));
	return PointerGetDatum(pq_endtypsend(&out));
}

static Datum
receive_text(PGFunction input, StringInfo in)
{
	int length;

	return DirectFunctionCall1(input,
							   CStringGetDatum(pq_getmsgtext(in, in->len - in->cursor, &length)));
}

PG_FUNCTION_INFO_V1(etl_role_send);
Datum
etl_role_send(PG_FUNCTION_ARGS)
{
	return send_text(etl_role_out, PG_GETARG_DATUM(0));
}

PG_FUNCTION_INFO_V1(etl_role_recv);
Datum
etl_role_recv(PG_FUNCTION_ARGS)
{
	return receive_text(etl_role_in, (StringInfo) PG_GETARG_POINTER(0));
}

PG_FUNCTION_INFO_V1(etl_secret_send);
Datum
etl_secret_send(PG_FUNCTION_ARGS)
{
	return send_text(etl_secret_out, PG_GETARG_DATUM(0));
}

PG_FUNCTION_INFO_V1(etl_secret_recv);
Datum
etl_secret_recv(PG_FUNCTION_ARGS)
{
	return receive_text(etl_secret_in, (StringInfo) PG_GETARG_POINTER(0));
}
