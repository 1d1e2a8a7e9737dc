/* The encodings of levels and strings in Parquet's pages, as its Encodings.md has them. */
#include "postgres.h"

#include "formats/parquet_column.h"
#include "miscadmin.h"

#define MAX_WIDTH 32

/* The numbers of Encoding in parquet.thrift. */
enum
{
	PLAIN = 0,
	PLAIN_DICTIONARY = 2,
	DELTA_LENGTH_BYTE_ARRAY = 6,
	DELTA_BYTE_ARRAY,
	RLE_DICTIONARY
};

/* Takes bytes and values, which are not negative, from the budget.  It is an error if it runs out.
 */
void
etl_parquet_charge(EtlParquetBudget *budget, int64 bytes, int64 values)
{
	CHECK_FOR_INTERRUPTS();
	if ((budget->bytes -= bytes) < 0 || (budget->values -= values) < 0)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the columns that are needed of a " ETL_PARQUET_FILE " are too large"));
}

/* Returns one of the numbers of "width" bits that are packed from the lowest bit on. */
uint32
etl_parquet_unpack(const EtlRegion *packed, int width, int64 index)
{
	int64 first = index * width;
	EtlRegion part = etl_region_part(packed, first / 8, (first % 8 + width + 7) / 8);
	uint64 bits = 0;

	if (width > MAX_WIDTH)
		etl_region_error(packed, 0, "numbers are wider than %d bits", MAX_WIDTH);
	for (size_t i = 0; i < part.bytes.length; i++)
		bits |= (uint64) (uint8) part.bytes.data[i] << 8 * i;
	return (uint32) (bits >> first % 8 & ((UINT64CONST(1) << width) - 1));
}

/* Takes the bytes of "count" packed numbers.  Writers may leave out the padding at a page's end. */
static EtlRegion
take_packed(EtlInput *in, int width, int64 count)
{
	return etl_input_take(in, Min(count * width / 8, etl_input_left(in)));
}

/*
 * Reads the next run of the hybrid of run lengths and bit packing, and sets "count" to its length.
 * For a run of one number it returns that, and clears "packed".  Otherwise it sets "packed".
 */
uint32
etl_parquet_next_run(EtlInput *in, int width, int64 *count, EtlRegion *packed)
{
	int64 header = (int64) etl_input_varint(in, PG_UINT32_MAX);
	EtlRegion value;

	CHECK_FOR_INTERRUPTS();
	*count = header % 2 == 1 ? header / 2 * 8 : header / 2;
	*packed = header % 2 == 1 ? take_packed(in, width, *count) : (EtlRegion){0};
	if (header % 2 == 1)
		return 0;
	value = etl_input_take(in, (width + 7) / 8);
	return etl_parquet_unpack(&value, width, 0);
}

static uint32
take_zigzag(EtlInput *in)
{
	uint64 value = etl_input_varint(in, PG_UINT64_MAX);

	return (uint32) (value >> 1) ^ (0 - (uint32) (value & 1));
}

/* Reads "count" numbers in DELTA_BINARY_PACKED, whose sums wrap around. */
static uint32 *
take_deltas(EtlInput *in, int count)
{
	int64 block = (int64) etl_input_varint(in, PG_INT32_MAX);
	int64 parts = (int64) etl_input_varint(in, PG_INT32_MAX);
	uint32 *numbers = palloc(count * sizeof(uint32));
	int done = 1;

	if (parts == 0 || block == 0 || block % (parts * 8) != 0 ||
		etl_input_varint(in, PG_INT32_MAX) != (uint64) count)
		etl_input_error(in, "the header of the lengths does not suit the page");
	numbers[0] = take_zigzag(in);
	while (done < count)
	{
		uint32 least = take_zigzag(in);
		EtlRegion widths = etl_input_take(in, parts);

		for (int64 part = 0; part < parts && done < count; part++)
		{
			int width = (uint8) widths.bytes.data[part];
			EtlRegion packed = take_packed(in, width, block / parts);

			for (int64 i = 0; i < block / parts && done < count; i++, done++)
				numbers[done] = numbers[done - 1] + least + etl_parquet_unpack(&packed, width, i);
		}
	}
	return numbers;
}

static void
decode_plain(EtlInput *in, EtlRegion *strings, int count)
{
	for (int i = 0; i < count; i++)
	{
		EtlRegion length = etl_input_take(in, sizeof(uint32));

		strings[i] = etl_input_take(in, etl_region_number(&length, 0, sizeof(uint32)));
	}
}

static void
decode_lengths_first(EtlInput *in, EtlRegion *strings, int count)
{
	uint32 *lengths = take_deltas(in, count);

	for (int i = 0; i < count; i++)
		strings[i] = etl_input_take(in, lengths[i]);
}

/* Decodes strings of which each starts with a part of the one before. */
static void
decode_prefixed(EtlInput *in, EtlRegion *strings, int count, EtlParquetBudget *budget)
{
	uint32 *prefixes = take_deltas(in, count);
	EtlBytes previous = {"", 0};

	decode_lengths_first(in, strings, count);
	for (int i = 0; i < count; i++)
	{
		EtlBytes suffix = strings[i].bytes;
		size_t length = prefixes[i] + suffix.length;
		char *whole;

		if (prefixes[i] > previous.length)
			etl_input_error(in, "a prefix is longer than the string before it");
		etl_parquet_charge(budget, (int64) length, 0);
		whole = memcpy(palloc(length), previous.data, prefixes[i]);
		memcpy(whole + prefixes[i], suffix.data, suffix.length);
		strings[i].bytes = previous = (EtlBytes){whole, length};
	}
}

static void
decode_indexes(EtlInput *in, EtlRegion *strings, int count, const EtlRegion *dictionary, int size)
{
	int width = etl_input_byte(in);

	for (int done = 0; done < count;)
	{
		EtlRegion packed;
		int64 length;
		uint32 index = etl_parquet_next_run(in, width, &length, &packed);

		for (int64 i = 0; i < length && done < count; i++)
		{
			if (packed.what != NULL)
				index = etl_parquet_unpack(&packed, width, i);
			if (index >= (uint32) size)
				etl_input_error(in, "a value is not in the dictionary");
			strings[done++] = dictionary[index];
		}
	}
}

/* Returns the "count" strings of a page, which may point into it or into the dictionary. */
EtlRegion *
etl_parquet_decode_strings(EtlRegion bytes, int32 encoding, int count, const EtlRegion *dictionary,
						   int dictionary_size, EtlParquetBudget *budget)
{
	EtlInput in = {bytes};
	EtlRegion *strings;

	if (count == 0)
		return NULL;
	strings = palloc(count * sizeof(EtlRegion));
	if (encoding == PLAIN)
		decode_plain(&in, strings, count);
	else if (encoding == PLAIN_DICTIONARY || encoding == RLE_DICTIONARY)
		decode_indexes(&in, strings, count, dictionary, dictionary_size);
	else if (encoding == DELTA_LENGTH_BYTE_ARRAY)
		decode_lengths_first(&in, strings, count);
	else if (encoding == DELTA_BYTE_ARRAY)
		decode_prefixed(&in, strings, count, budget);
	else
		etl_input_error(&in, psprintf("%d is no encoding of strings", encoding));
	return strings;
}
