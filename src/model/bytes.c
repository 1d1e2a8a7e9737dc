/* Integers, strings, sections and hashes of the stored forms. */
#include "postgres.h"

#include <openssl/evp.h>

#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "model/bytes.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#define HASH_PREFIX "v1:"
#define MAX_VARINT_BYTES 10

/*
 * Some characters of a server encoding are not in Unicode, such as 0x81 of WIN1252.  Each byte of
 * one is stored as this code point plus the byte.  Those are for private use, and no conversion
 * gives them, so nothing is lost.
 */
#define ESCAPE_BASE 0x10FE00
#define ESCAPE_LENGTH 4

/*
 * Raises the error for a stored or received value that cannot be decoded.  "cause" is a sentence.
 */
void
etl_report_damage(const char *cause)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
			errmsg("invalid binary form of an etlantic value"), errdetail("%s", cause));
}

/* SQL_ASCII gives its bytes no meaning, so there is nothing to convert. */
static inline bool
needs_conversion(void)
{
	int encoding = GetDatabaseEncoding();

	return encoding != PG_UTF8 && encoding != PG_SQL_ASCII;
}

/*
 * Appends as much of a text as the server's own conversion to or from UTF-8 takes, and returns
 * how many bytes that was.
 */
static int
append_convertible(StringInfo out, const char *text, int length, bool to_utf8)
{
	static Oid functions[2];
	int from = to_utf8 ? GetDatabaseEncoding() : PG_UTF8;
	int to = to_utf8 ? PG_UTF8 : GetDatabaseEncoding();
	/* In pieces, because the server wants room for the worst case. */
	int piece = Min(length, 1024);
	int room;
	int taken;

	if (!OidIsValid(functions[to_utf8]))
		functions[to_utf8] = FindDefaultConversion(PG_CATALOG_NAMESPACE, from, to);
	if (!OidIsValid(functions[to_utf8]))
		return 0;

	/* Some characters take two code points, which must stay in one piece. */
	while (piece < length && IS_HIGHBIT_SET(text[piece]))
		piece++;
	room = (int) Min((Size) piece * MAX_CONVERSION_GROWTH + 1, MaxAllocSize);
	enlargeStringInfo(out, room);
	taken = pg_do_encoding_conversion_buf(functions[to_utf8], from, to,
										  (unsigned char *) unconstify(char *, text), piece,
										  (unsigned char *) out->data + out->len, room, true);
	out->len += (int) strlen(out->data + out->len);
	return taken;
}

/* Returns a copy of a buffer's text that takes no more room than it needs, and frees the buffer. */
static char *
finish_text(StringInfo buffer)
{
	char *text = pnstrdup(buffer->data, buffer->len);

	pfree(buffer->data);
	return text;
}

/*
 * Returns a string of the database's encoding in UTF-8; the same pointer if no conversion is due.
 * Characters that Unicode lacks are escaped.
 */
const char *
etl_to_utf8(const char *string)
{
	const char *end;
	StringInfoData out;

	if (!needs_conversion() || pg_is_ascii(string))
		return string;
	initStringInfo(&out);
	for (end = string + strlen(string); string < end;)
	{
		int taken = append_convertible(&out, string, (int) (end - string), true);

		CHECK_FOR_INTERRUPTS();
		string += taken;
		if (taken > 0)
			continue;
		for (int left = pg_mblen(string); left > 0 && string < end; left--)
		{
			unsigned char escape[ESCAPE_LENGTH];

			if (IS_HIGHBIT_SET(*string))
				appendBinaryStringInfo(
					&out, (char *) unicode_to_utf8(ESCAPE_BASE + (uint8) *string, escape),
					ESCAPE_LENGTH);
			else
				appendStringInfoChar(&out, *string);
			string++;
		}
	}
	return finish_text(&out);
}

/*
 * Converts UTF-8 that may have escapes.  Returns NULL unless it is just what etl_to_utf8() gives
 * for some valid text.
 */
static const char *
unescape(const char *utf8, size_t length)
{
	const char *end = utf8 + length;
	StringInfoData out;

	initStringInfo(&out);
	for (const char *at = utf8; at < end;)
	{
		int taken = append_convertible(&out, at, (int) (end - at), false);
		pg_wchar code;

		CHECK_FOR_INTERRUPTS();
		at += taken;
		if (taken > 0)
			continue;
		code = end - at >= ESCAPE_LENGTH ? utf8_to_unicode((const unsigned char *) at) : 0;
		if (code < ESCAPE_BASE + 0x80 || code > ESCAPE_BASE + 0xFF)
			return NULL;
		appendStringInfoChar(&out, (char) (code - ESCAPE_BASE));
		at += ESCAPE_LENGTH;
	}
	if (!pg_verifymbstr(out.data, out.len, true) ||
		strncmp(etl_to_utf8(out.data), utf8, length) != 0)
		return NULL;
	return finish_text(&out);
}

/*
 * Returns a UTF-8 string in the database's encoding; the same pointer if no conversion is due.  The
 * string must be terminated.  It undoes the escapes of etl_to_utf8().
 */
const char *
etl_from_utf8(const char *string, size_t length)
{
	const int first_byte_of_escape = 0xF4;
	const char *unescaped;

	if (!needs_conversion())
		return string;
	if (memchr(string, first_byte_of_escape, length) != NULL &&
		(unescaped = unescape(string, length)) != NULL)
		return unescaped;
	return pg_any_to_server(string, (int) length, PG_UTF8);
}

/*
 * Appends an unsigned number, seven bits to a byte and lowest first.  The high bit of a byte says
 * that more follow.
 */
void
etl_put_long_uint(StringInfo out, uint64 value)
{
	if (out->len + MAX_VARINT_BYTES >= out->maxlen)
		enlargeStringInfo(out, MAX_VARINT_BYTES);
	for (; value >= 0x80; value >>= 7)
		out->data[out->len++] = (char) (value | 0x80);
	out->data[out->len++] = (char) value;
}

/* Reads an unsigned number of any length.  Raises an error if it is cut short or above "max". */
uint64
etl_get_long_uint(EtlBytes *in, uint64 max)
{
	uint64 value = 0;

	for (int shift = 0; shift < 64 && in->length > 0; shift += 7)
	{
		uint8 byte = (uint8) *in->data++;

		in->length--;
		value |= (uint64) (byte & 0x7F) << shift;
		if (byte < 0x80)
		{
			if (value > max)
				etl_report_damage("A number is out of range.");
			return value;
		}
	}
	etl_report_damage("A number has no end.");
}

/*
 * Appends a signed number.  The sign goes into the lowest bit, so that small negative numbers stay
 * short.
 */
void
etl_put_int(StringInfo out, int64 value)
{
	etl_put_uint(out, value < 0 ? ~((uint64) value << 1) : (uint64) value << 1);
}

/* Reads a number that etl_put_int() wrote. */
int64
etl_get_int(EtlBytes *in)
{
	uint64 folded = etl_get_uint(in, PG_UINT64_MAX);

	return (int64) ((folded & 1) ? ~(folded >> 1) : folded >> 1);
}

/*
 * Reads the number of items that follow, and checks it against the bytes that are left.  Every item
 * takes a byte at least, so a forged count cannot make us allocate much.
 */
int
etl_get_count(EtlBytes *in)
{
	uint64 count = etl_get_uint(in, PG_INT32_MAX);

	if (count > in->length)
		etl_report_damage("A count is larger than the data that follows it.");
	return (int) count;
}

static inline void
put_bytes(StringInfo out, const void *data, size_t length)
{
	if (out->len + length >= (size_t) out->maxlen)
		enlargeStringInfo(out, (int) length);
	memcpy(out->data + out->len, data, length);
	out->len += (int) length;
}

/* Appends a string in UTF-8, with its terminator. */
void
etl_put_string(StringInfo out, const char *string)
{
	const char *utf8 = etl_to_utf8(string);

	put_bytes(out, utf8, strlen(utf8) + 1);
}

/* Appends the same bytes as etl_put_string(), for a text that has no terminator. */
void
etl_put_text(StringInfo out, EtlBytes text)
{
	if (needs_conversion())
		etl_put_string(out, pnstrdup(text.data, text.length));
	else
	{
		put_bytes(out, text.data, text.length);
		put_bytes(out, "", 1);
	}
}

/*
 * Reads a string and returns it in the database's encoding.  The result may point into the input.
 */
const char *
etl_get_string(EtlBytes *in)
{
	const char *string = in->data;
	const char *end = memchr(string, '\0', in->length);

	if (end == NULL)
		etl_report_damage("A string has no end.");
	in->data = end + 1;
	in->length -= end + 1 - string;
	return etl_from_utf8(string, end - string);
}

/* Appends a string that may be NULL. */
void
etl_put_optional_string(StringInfo out, const char *string)
{
	etl_put_uint(out, string != NULL);
	if (string != NULL)
		etl_put_string(out, string);
}

/* Reads a string that etl_put_optional_string() wrote, and returns it or NULL. */
const char *
etl_get_optional_string(EtlBytes *in)
{
	return etl_get_uint(in, 1) ? etl_get_string(in) : NULL;
}

/* Appends a list of strings, after their number. */
void
etl_put_strings(StringInfo out, const List *strings)
{
	ListCell *cell;

	etl_put_uint(out, list_length(strings));
	foreach(cell, strings)
		etl_put_string(out, lfirst(cell));
}

/* Reads a list that etl_put_strings() wrote. */
List *
etl_get_strings(EtlBytes *in)
{
	List *strings = NIL;

	for (int left = etl_get_count(in); left > 0; left--)
		strings = etl_append_text(strings, etl_get_string(in));
	return strings;
}

/* Appends a run of bytes after its length, so that a reader can skip it. */
void
etl_put_section(StringInfo out, EtlBytes section)
{
	etl_put_uint(out, section.length);
	if (section.length > 0)
		put_bytes(out, section.data, section.length);
}

/* Reads a run of bytes that etl_put_section() wrote.  The result points into the input. */
EtlBytes
etl_get_section(EtlBytes *in)
{
	size_t length = etl_get_count(in);
	EtlBytes section = {in->data, length};

	in->data += length;
	in->length -= length;
	return section;
}

/* Appends the bytes of a hash. */
void
etl_put_hash(StringInfo out, const EtlHash *hash)
{
	put_bytes(out, hash->bytes, ETL_HASH_LENGTH);
}

/* Reads the bytes of a hash. */
EtlHash
etl_get_hash(EtlBytes *in)
{
	EtlHash hash;

	if (in->length < ETL_HASH_LENGTH)
		etl_report_damage("A hash is cut short.");
	memcpy(hash.bytes, in->data, ETL_HASH_LENGTH);
	in->data += ETL_HASH_LENGTH;
	in->length -= ETL_HASH_LENGTH;
	return hash;
}

/* Raises an error unless all of the input has been read. */
void
etl_get_end(const EtlBytes *in)
{
	if (in->length > 0)
		etl_report_damage("Data follows the end of the value.");
}

/*
 * Returns the SHA-256 of some bytes.  pg_cryptohash has OpenSSL look the algorithm up on each use,
 * which takes longer than hashing a usual shape.  A server that has pgcrypto has OpenSSL.
 */
EtlHash
etl_hash(EtlBytes bytes)
{
	static EVP_MD_CTX *context;
	static bool has_algorithm;
	EtlHash hash;

	if (context == NULL)
		context = EVP_MD_CTX_new();
	has_algorithm = context != NULL &&
					EVP_DigestInit_ex(context, has_algorithm ? NULL : EVP_sha256(), NULL) == 1;
	if (!has_algorithm || EVP_DigestUpdate(context, bytes.data, bytes.length) != 1 ||
		EVP_DigestFinal_ex(context, hash.bytes, NULL) != 1)
		elog(ERROR, "could not compute SHA-256");
	return hash;
}

/* Returns bytes as lower-case hexadecimal digits. */
char *
etl_hex(const void *bytes, size_t length)
{
	char *text = palloc(length * 2 + 1);

	text[hex_encode(bytes, length, text)] = '\0';
	return text;
}

/* Returns a hash as users see it: "v1:" and 64 hexadecimal digits. */
char *
etl_hash_text(const EtlHash *hash)
{
	return psprintf(HASH_PREFIX "%s", etl_hex(hash->bytes, ETL_HASH_LENGTH));
}

/* Reads what etl_hash_text() gives into *hash.  Returns false for any other text. */
bool
etl_hash_from_text(const char *text, EtlHash *hash)
{
	const size_t ndigits = 2 * sizeof(hash->bytes);

	if (strncmp(text, HASH_PREFIX, strlen(HASH_PREFIX)) != 0)
		return false;
	text += strlen(HASH_PREFIX);
	if (strlen(text) != ndigits || strspn(text, "0123456789abcdef") != ndigits)
		return false;
	hex_decode(text, ndigits, (char *) hash->bytes);
	return true;
}
