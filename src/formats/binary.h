/*
 * Checked access to the bytes of a binary document, and errors that name the place.
 *
 * A region points into the document, which must outlive it.  Offsets and lengths may come
 * straight from untrusted input: every function checks them against the region.
 */
#ifndef ETL_BINARY_H
#define ETL_BINARY_H

#include "formats/reader.h"

/* A part of a document.  Errors count bytes from the start of the whole. */
typedef struct EtlRegion
{
	const char *what; /* completes "invalid ..." */
	EtlBytes bytes;
	size_t start;
} EtlRegion;

/* A region that is read from front to back, and the position that has been reached. */
typedef struct EtlInput
{
	EtlRegion region;
	int64 position;
	int depth; /* of the value that is being skipped */
} EtlInput;

extern void etl_region_error(const EtlRegion *region, size_t offset, const char *format, ...)
	pg_attribute_printf(3, 4) pg_attribute_noreturn();
extern EtlRegion etl_region_part(const EtlRegion *region, int64 offset, int64 length);
extern uint32 etl_region_number(const EtlRegion *region, int64 offset, int width);
extern void etl_region_require_text(const EtlRegion *region);
extern const char *etl_region_text(const EtlRegion *region);
extern EtlRegion etl_region_footer(const EtlRegion *file, const char *magic);
extern void etl_field_error(const char *what, const EtlField *field, const char *cause)
	pg_attribute_noreturn();
extern void etl_check_field_type(const char *what, const EtlField *field);
extern void etl_input_error(const EtlInput *in, const char *cause) pg_attribute_noreturn();
extern EtlRegion etl_input_take(EtlInput *in, int64 length);
extern uint8 etl_input_byte(EtlInput *in);
extern uint64 etl_input_varint(EtlInput *in, uint64 max);

/* Returns how many bytes are yet to be read. */
static inline int64
etl_input_left(const EtlInput *in)
{
	return (int64) in->region.bytes.length - in->position;
}

/* Returns true if the bytes start with the text. */
static inline bool
etl_bytes_start_with(EtlBytes bytes, const char *text)
{
	return bytes.length >= strlen(text) && memcmp(bytes.data, text, strlen(text)) == 0;
}

/* Returns true if the bytes end with the text. */
static inline bool
etl_bytes_end_with(EtlBytes bytes, const char *text)
{
	size_t length = strlen(text);

	return bytes.length >= length && memcmp(bytes.data + bytes.length - length, text, length) == 0;
}

/* Returns true if the bytes are exactly the text. */
static inline bool
etl_bytes_are(EtlBytes bytes, const char *text)
{
	return bytes.length == strlen(text) && etl_bytes_start_with(bytes, text);
}

#endif
