/* Checked access to the bytes of a file, and errors that name the place. */
#include "postgres.h"

#include "formats/binary.h"
#include "mb/pg_wchar.h"

#define MAX_CAUSE_BYTES 256

/* Raises the error for a damaged document.  "offset" counts from the start of the region. */
void
etl_region_error(const EtlRegion *region, size_t offset, const char *format, ...)
{
	char cause[MAX_CAUSE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
			errmsg("invalid %s at byte %zu: %s", region->what, region->start + offset, cause));
}

/*
 * Returns "length" bytes of the region from "offset" on.  Raises an error if any lies outside
 * it.
 */
EtlRegion
etl_region_part(const EtlRegion *region, int64 offset, int64 length)
{
	int64 size = (int64) region->bytes.length;

	if (offset < 0 || offset > size)
		etl_region_error(region, offset < 0 ? 0 : size, "an offset points outside the metadata");
	if (length < 0 || length > size - offset)
		etl_region_error(region, offset,
						 "expected " INT64_FORMAT " more bytes, found " INT64_FORMAT, length,
						 size - offset);
	return (EtlRegion){region->what, {region->bytes.data + offset, length}, region->start + offset};
}

/* Returns the unsigned little-endian number of one to four bytes at "offset", checking bounds. */
uint32
etl_region_number(const EtlRegion *region, int64 offset, int width)
{
	const uint8 *bytes = (const uint8 *) etl_region_part(region, offset, width).bytes.data;
	uint32 number = 0;

	Assert(width >= 1 && width <= (int) sizeof(uint32));
	while (width-- > 0)
		number = number << 8 | bytes[width];
	return number;
}

/* Raises an error unless the whole region is valid UTF-8 without a zero byte. */
void
etl_region_require_text(const EtlRegion *region)
{
	if (!pg_verify_mbstr(PG_UTF8, region->bytes.data, (int) region->bytes.length, true))
		etl_region_error(region, 0, "a string is not UTF-8, or holds the character U+0000");
}

/* Checks that the region is UTF-8, and returns it as a string in the database's encoding. */
const char *
etl_region_text(const EtlRegion *region)
{
	EtlBytes text = region->bytes;

	if (text.length == 0)
		return "";
	etl_region_require_text(region);
	return etl_from_utf8(pnstrdup(text.data, text.length), text.length);
}

/*
 * Returns the footer of a file whose last bytes are the footer, its length in four bytes, and
 * "magic".  The caller checks the magic.  If too little of the file was given, the error says
 * how much is needed.
 */
EtlRegion
etl_region_footer(const EtlRegion *file, const char *magic)
{
	int64 size = (int64) file->bytes.length;
	int64 trailer = (int64) (sizeof(uint32) + strlen(magic));
	int64 length = size < trailer ? 0 : etl_region_number(file, size - trailer, sizeof(uint32));

	if (length + trailer > size)
		ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
				errmsg("invalid %s: %s needs the last " INT64_FORMAT " bytes, but " INT64_FORMAT
					   " were given",
					   file->what, size < trailer ? "the footer's length" : "the footer",
					   length + trailer, size),
				errhint("Pass the whole file, or a longer tail of it."));
	return etl_region_part(file, size - trailer - length, length);
}

/* Raises the error for a field that could be decoded but is invalid.  "what" names the document. */
void
etl_field_error(const char *what, const EtlField *field, const char *cause)
{
	ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
			errmsg("invalid %s at field %s: %s", what, etl_field_path(field), cause));
}

/*
 * Raises an error unless the size that a file gave the field's type is valid.  A negative size
 * is refused too, as it could be taken for ETL_UNBOUNDED or ETL_UNSTATED.
 */
void
etl_check_field_type(const char *what, const EtlField *field)
{
	if (field->type.size < 0 || etl_type_problem(&field->type) != NULL)
		etl_field_error(what, field,
						psprintf("the size of %s is out of range", field->physical_type));
}

/* Raises the error for a damaged document, at the position that has been reached. */
void
etl_input_error(const EtlInput *in, const char *cause)
{
	etl_region_error(&in->region, in->position, "%s", cause);
}

/* Returns the next "length" bytes, and moves past them. */
EtlRegion
etl_input_take(EtlInput *in, int64 length)
{
	EtlRegion part = etl_region_part(&in->region, in->position, length);

	in->position += length;
	return part;
}

/* Returns the next byte, and moves past it. */
uint8
etl_input_byte(EtlInput *in)
{
	if (in->position >= (int64) in->region.bytes.length)
		etl_input_error(in, "it ends inside a value");
	return (uint8) in->region.bytes.data[in->position++];
}

/* Reads an unsigned variable-length integer.  One above "max" is an error. */
uint64
etl_input_varint(EtlInput *in, uint64 max)
{
	uint64 value = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		uint8 byte = etl_input_byte(in);

		value |= (uint64) (byte & 0x7F) << shift;
		if (value > max)
			break;
		if (!IS_HIGHBIT_SET(byte))
			return value;
	}
	etl_input_error(in, "a number is out of range");
}
