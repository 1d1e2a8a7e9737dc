/*
 * The primitives of every stored form: variable-length integers, strings and
 * sections.  They do not depend on byte order or on the database's encoding,
 * so the same value has the same bytes, and the same hash, on every server.
 *
 * Each etl_get function consumes its input from the front, and raises an error
 * where that is cut short or out of range.
 */
#ifndef ETL_BYTES_H
#define ETL_BYTES_H

#include "compat.h"
#include "lib/stringinfo.h"
#include "model/text.h"

#define ETL_HASH_LENGTH 32

typedef struct EtlHash
{
	uint8 bytes[ETL_HASH_LENGTH];
} EtlHash;

/* A run of bytes that someone else owns.  Reading consumes it from the front. */
typedef struct EtlBytes
{
	const char *data;
	size_t length;
} EtlBytes;

extern void etl_put_long_uint(StringInfo out, uint64 value);
extern void etl_put_int(StringInfo out, int64 value);
extern void etl_put_string(StringInfo out, const char *string);
extern void etl_put_text(StringInfo out, EtlBytes text);
extern void etl_put_optional_string(StringInfo out, const char *string);
extern void etl_put_strings(StringInfo out, const List *strings);
extern void etl_put_section(StringInfo out, EtlBytes section);
extern void etl_put_hash(StringInfo out, const EtlHash *hash);
extern uint64 etl_get_long_uint(EtlBytes *in, uint64 max);
extern int64 etl_get_int(EtlBytes *in);
extern int etl_get_count(EtlBytes *in);
extern const char *etl_get_string(EtlBytes *in);
extern const char *etl_get_optional_string(EtlBytes *in);
extern List *etl_get_strings(EtlBytes *in);
extern EtlBytes etl_get_section(EtlBytes *in);
extern EtlHash etl_get_hash(EtlBytes *in);
extern void etl_get_end(const EtlBytes *in);
extern void etl_report_damage(const char *cause) pg_attribute_noreturn();
extern const char *etl_to_utf8(const char *string);
extern const char *etl_from_utf8(const char *string, size_t length);
extern EtlHash etl_hash(EtlBytes bytes);
extern char *etl_hex(const void *bytes, size_t length);
extern char *etl_hash_text(const EtlHash *hash);
extern bool etl_hash_from_text(const char *text, EtlHash *hash);

/* Appends an unsigned number.  Most take one byte, and no call. */
static inline void
etl_put_uint(StringInfo out, uint64 value)
{
	if (value < 0x80 && out->len + 1 < out->maxlen)
		out->data[out->len++] = (char) value;
	else
		etl_put_long_uint(out, value);
}

/* Reads an unsigned number.  Raises an error if it is cut short or above "max". */
static inline uint64
etl_get_uint(EtlBytes *in, uint64 max)
{
	if (in->length == 0 || (uint8) *in->data > Min(max, 0x7F))
		return etl_get_long_uint(in, max);
	in->length--;
	return (uint8) *in->data++;
}

/* Returns the contents of a buffer, without copying them. */
static inline EtlBytes
etl_bytes_of(const StringInfoData *buffer)
{
	return (EtlBytes){buffer->data, buffer->len};
}

/*
 * Returns the data of a varlena, which may have a short header but must not be compressed or
 * external.
 */
static inline EtlBytes
etl_bytes_of_varlena(const struct varlena *value)
{
	return (EtlBytes){VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

/* Returns the data of a varlena datum that is not toasted. */
static inline EtlBytes
etl_bytes_of_datum(Datum value)
{
	return etl_bytes_of_varlena((struct varlena *) DatumGetPointer(value));
}

/* Returns a copy of the bytes in the current memory context. */
static inline EtlBytes
etl_bytes_copy(EtlBytes bytes)
{
	return (EtlBytes){memcpy(palloc(bytes.length), bytes.data, bytes.length), bytes.length};
}

/* Returns whether two hashes are the same. */
static inline bool
etl_hash_equal(const EtlHash *a, const EtlHash *b)
{
	return memcmp(a, b, sizeof(EtlHash)) == 0;
}

/* Returns whether a hash is all zeros, which stands for something that does not exist. */
static inline bool
etl_hash_is_absent(const EtlHash *hash)
{
	return etl_hash_equal(hash, &(EtlHash){0});
}

#endif
