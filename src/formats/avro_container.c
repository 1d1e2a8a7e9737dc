/* The header of an Avro object container file.  The blocks of rows after it are never read. */
#include "postgres.h"

#include "formats/avro.h"
#include "formats/binary.h"
#include "miscadmin.h"

#define CONTAINER_MAGIC "Obj\x01"
#define SCHEMA_KEY "avro.schema"

static void report_bad_header(EtlBytes file, const EtlBytes *rest, const char *cause)
	pg_attribute_noreturn();

/* Raises an error at the byte of the file where its unread part, "rest", begins. */
static void
report_bad_header(EtlBytes file, const EtlBytes *rest, const char *cause)
{
	ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
			errmsg("invalid avro file at byte %zu: %s", file.length - rest->length, cause));
}

/*
 * Reads an Avro long from the front of "rest", and returns it.  It is a zigzag varint, as in
 * our stored forms, so etl_get_int() decodes it once it is known to be complete.
 */
static int64
take_long(EtlBytes file, EtlBytes *rest)
{
	const size_t most_bytes = 10;

	for (size_t i = 0; i < Min(rest->length, most_bytes); i++)
	{
		if (!IS_HIGHBIT_SET(rest->data[i]))
			return etl_get_int(rest);
	}
	report_bad_header(
		file, rest, rest->length < most_bytes ? "the header is cut short" : "a number is too long");
}

/* Reads a length and that many bytes from the front of "rest", and returns the bytes. */
static EtlBytes
take_bytes(EtlBytes file, EtlBytes *rest)
{
	int64 length = take_long(file, rest);
	EtlBytes bytes = {rest->data, (size_t) length};

	if (length < 0 || bytes.length > rest->length)
		report_bad_header(file, rest,
						  length < 0 ? "a length is negative" : "the header is cut short");
	rest->data += length;
	rest->length -= length;
	return bytes;
}

/* Returns the value of "avro.schema" in the header's map, which is written as blocks of entries. */
static EtlBytes
schema_of_container(EtlBytes file)
{
	EtlBytes rest = {file.data + strlen(CONTAINER_MAGIC), file.length - strlen(CONTAINER_MAGIC)};
	int64 count;

	while ((count = take_long(file, &rest)) != 0)
	{
		/* A negative count is followed by the block's size. */
		if (count < 0)
			take_long(file, &rest);
		for (; count != 0; count += count < 0 ? 1 : -1)
		{
			EtlBytes key = take_bytes(file, &rest);
			EtlBytes value = take_bytes(file, &rest);

			CHECK_FOR_INTERRUPTS();
			if (etl_bytes_are(key, SCHEMA_KEY))
				return value;
		}
	}
	report_bad_header(file, &rest, "the header has no \"" SCHEMA_KEY "\"");
}

/* Returns the schema in the header of a container file, or any other document unchanged. */
EtlBytes
etl_avro_schema_text(EtlBytes document)
{
	return etl_bytes_start_with(document, CONTAINER_MAGIC) ? schema_of_container(document)
														   : document;
}
