/* The text of a jsonb value, as a database of another encoding prints it. */
#include "postgres.h"

#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "model/bytes.h"
#include "server/call.h"
#include "store/jsonb_text.h"
#include "utils/fmgrprotos.h"

/*
 * Converts text with the server's own conversion, whatever the search path has.  Returns NULL
 * if there is no such conversion, or a character has no equivalent.
 */
static const char *
convert(const char *text, int from, int to)
{
	int length = (int) strlen(text);
	Size room = (Size) length * MAX_CONVERSION_GROWTH + 1;
	char *result;
	Oid function;

	if (from == to)
		return text;
	function = FindDefaultConversion(PG_CATALOG_NAMESPACE, from, to);
	if (!OidIsValid(function))
		return NULL;
	result = palloc(room);
	if (pg_do_encoding_conversion_buf(function, from, to,
									  (unsigned char *) unconstify(char *, text), length,
									  (unsigned char *) result, (int) room, true) != length)
		return NULL;
	return result;
}

/*
 * Takes what jsonb_out() gave here, and returns what it gives for the same value in a database
 * of a server encoding.  Both members are NULL if that database cannot hold the value.
 */
EtlJsonbText
etl_jsonb_text_in(const char *text, int encoding)
{
	const char *utf8 = etl_to_utf8(text);
	const char *native;

	Assert(PG_VALID_BE_ENCODING(encoding));
	if (encoding == GetDatabaseEncoding() ||
		(encoding == PG_UTF8 && GetDatabaseEncoding() == PG_SQL_ASCII) || pg_is_ascii(text))
		return (EtlJsonbText){text, utf8};
	if ((native = convert(utf8, PG_UTF8, encoding)) == NULL)
		return (EtlJsonbText){NULL, NULL};

	/* No server encoding has ASCII bytes inside a character, so jsonb can read any of them. */
	native = DatumGetCString(DirectFunctionCall1(jsonb_out, etl_jsonb(native)));
	utf8 = convert(native, encoding, PG_UTF8);
	return (EtlJsonbText){utf8 != NULL ? native : NULL, utf8};
}

/*
 * Calls "matches" with this database's encoding and then with each other server encoding,
 * until it returns true.  Returns that encoding, or -1 if there is none.
 */
int
etl_find_encoding(bool (*matches)(int encoding, void *argument), void *argument)
{
	/* Rows that were restored together were written in one encoding, so it is tried early. */
	static int last_found = PG_UTF8;
	int own = GetDatabaseEncoding();

	if (matches(own, argument))
		return own;
	if (last_found != own && matches(last_found, argument))
		return last_found;
	for (int encoding = 0; encoding <= PG_ENCODING_BE_LAST; encoding++)
	{
		if (encoding != own && encoding != last_found && matches(encoding, argument))
			return last_found = encoding;
	}
	return -1;
}
