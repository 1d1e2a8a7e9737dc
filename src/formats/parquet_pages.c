/* Reading the pages of one chunk of a Parquet column of strings. */
#include "postgres.h"

#include "formats/compression.h"
#include "formats/parquet_column.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

/* The numbers of PageType, of the encodings PLAIN and RLE, and of the fields of PageHeader. */
enum
{
	DATA_PAGE = 0,
	DICTIONARY_PAGE = 2,
	DATA_PAGE_V2
};
enum
{
	PLAIN = 0,
	RLE = 3
};
enum
{
	PAGE_TYPE = 1,
	PAGE_SIZE,
	PAGE_STORED_SIZE,
	PAGE_DATA = 5,
	PAGE_DICTIONARY = 7,
	PAGE_DATA_V2
};

/* The numbers of the fields of DataPageHeader, and of DataPageHeaderV2. */
enum
{
	DATA_COUNT = 1,
	DATA_ENCODING,
	DATA_LEVEL_ENCODING
};
enum
{
	V2_ENCODING = 4,
	V2_DEFINITION_BYTES,
	V2_REPETITION_BYTES,
	V2_IS_COMPRESSED
};

typedef struct Page
{
	int32 type;
	int64 size; /* once it is decompressed */
	int64 stored_size;
	int64 count; /* of values, with nulls */
	int32 encoding;
	int32 level_encoding;
	int64 definition_bytes;
	int64 repetition_bytes;
	bool is_compressed;
} Page;

/* The state of reading one chunk. */
typedef struct Column
{
	const EtlParquetChunk *chunk;
	EtlParquetBudget *budget;
	uint32 value_level;	 /* the definition level of a value that is not null */
	uint32 holder_level; /* the lowest at which an entry is kept */
	bool is_repeated;
	EtlRegion *dictionary;
	int dictionary_size;
	List *entries;
} Column;

/* Reads the part of a header that is particular to a data page or a dictionary. */
static void
read_page_details(Page *page, const EtlThriftValue *value)
{
	bool is_v2 = value->id == PAGE_DATA_V2;

	for (EtlThriftValue f = etl_thrift_struct(value); etl_thrift_next_field(&f);)
	{
		if (f.id == DATA_COUNT)
			page->count = etl_thrift_size(&f);
		else if (f.id == (is_v2 ? V2_ENCODING : DATA_ENCODING))
			page->encoding = etl_thrift_int(&f);
		else if (value->id == PAGE_DATA && f.id == DATA_LEVEL_ENCODING)
			page->level_encoding = etl_thrift_int(&f);
		else if (is_v2 && f.id == V2_DEFINITION_BYTES)
			page->definition_bytes = etl_thrift_size(&f);
		else if (is_v2 && f.id == V2_REPETITION_BYTES)
			page->repetition_bytes = etl_thrift_size(&f);
		else if (is_v2 && f.id == V2_IS_COMPRESSED)
			page->is_compressed = etl_thrift_bool(&f);
		else
			etl_thrift_skip(&f);
	}
}

static Page
read_page_header(EtlInput *in)
{
	EtlThriftValue header = etl_thrift_root(in);
	Page page = {.type = ETL_PARQUET_ABSENT, .level_encoding = RLE, .is_compressed = true};

	for (EtlThriftValue f = etl_thrift_struct(&header); etl_thrift_next_field(&f);)
	{
		if (f.id == PAGE_TYPE)
			page.type = etl_thrift_int(&f);
		else if (f.id == PAGE_SIZE)
			page.size = etl_thrift_size(&f);
		else if (f.id == PAGE_STORED_SIZE)
			page.stored_size = etl_thrift_size(&f);
		else if (f.id == PAGE_DATA || f.id == PAGE_DICTIONARY || f.id == PAGE_DATA_V2)
			read_page_details(&page, &f);
		else
			etl_thrift_skip(&f);
	}
	return page;
}

/* Returns the "size" bytes that the rest of a page stands for. */
static EtlRegion
decompress_rest(const Column *column, EtlInput *body, int64 size)
{
	EtlRegion rest = etl_input_take(body, etl_input_left(body));

	if (size < 0)
		etl_input_error(body, "a page is smaller than its levels");
	etl_parquet_charge(column->budget, size, 0);
	rest.bytes = etl_decompress_page(rest.bytes, column->chunk->codec, size, rest.what);
	return rest;
}

/* Takes the levels of a page of version 1, which follow their length. */
static EtlRegion
take_levels(EtlInput *body)
{
	EtlRegion length = etl_input_take(body, sizeof(uint32));

	return etl_input_take(body, etl_region_number(&length, 0, sizeof(uint32)));
}

/* Appends entries of one level: none, NULL for a null, or the column to mark a value's place. */
static void
add_entries(Column *column, uint32 level, int64 count)
{
	if (level < column->holder_level)
		return;
	etl_parquet_charge(column->budget, 0, count);
	while (count-- > 0)
		column->entries = lappend(column->entries, level >= column->value_level ? column : NULL);
}

static void
read_definition_levels(Column *column, EtlRegion levels, int64 count)
{
	int width = pg_leftmost_one_pos32(column->value_level) + 1;
	EtlInput in = {levels};

	while (count > 0)
	{
		EtlRegion packed;
		int64 length;
		uint32 level = etl_parquet_next_run(&in, width, &length, &packed);

		length = Min(length, count);
		count -= length;
		if (packed.what == NULL)
			add_entries(column, level, length);
		for (int64 i = 0; packed.what != NULL && i < length; i++)
		{
			CHECK_FOR_INTERRUPTS();
			add_entries(column, etl_parquet_unpack(&packed, width, i), 1);
		}
	}
}

/* Puts a page's strings in the places that its levels have marked, from the entry "first" on. */
static void
read_values(Column *column, EtlRegion bytes, int32 encoding, int first)
{
	EtlRegion *next;
	int count = 0;
	ListCell *cell;

	for_each_from(cell, column->entries, first)
		count += lfirst(cell) != NULL;
	next = etl_parquet_decode_strings(bytes, encoding, count, column->dictionary,
									  column->dictionary_size, column->budget);
	for_each_from(cell, column->entries, first)
	{
		if (lfirst(cell) == NULL)
			continue;
		etl_parquet_charge(column->budget, (int64) next->bytes.length, 0);
		lfirst(cell) = unconstify(char *, etl_region_text(next++));
	}
}

/* Reads a data page.  Version 1 compresses its levels with its values, and version 2 does not. */
static void
read_data_page(Column *column, const Page *page, EtlInput *body)
{
	int first = list_length(column->entries);
	EtlRegion levels;
	EtlRegion values;

	if (page->level_encoding != RLE)
		etl_input_error(body, "levels have an obsolete encoding");
	if (page->type == DATA_PAGE)
	{
		*body = (EtlInput){decompress_rest(column, body, page->size)};
		if (column->is_repeated)
			take_levels(body);
		levels = take_levels(body);
	}
	else
	{
		etl_input_take(body, page->repetition_bytes);
		levels = etl_input_take(body, page->definition_bytes);
	}
	read_definition_levels(column, levels, page->count);
	if (list_length(column->entries) == first)
		return;
	values = page->type == DATA_PAGE_V2 && page->is_compressed
				 ? decompress_rest(column, body, page->size - body->position)
				 : etl_input_take(body, etl_input_left(body));
	read_values(column, values, page->encoding, first);
}

static void
read_dictionary(Column *column, const Page *page, EtlInput *body)
{
	etl_parquet_charge(column->budget, 0, page->count);
	column->dictionary_size = (int) page->count;
	column->dictionary =
		etl_parquet_decode_strings(decompress_rest(column, body, page->size), PLAIN,
								   column->dictionary_size, NULL, 0, column->budget);
}

/* Returns the definition level at which a node is present. */
static uint32
level_of(const EtlParquetNode *node)
{
	uint32 level = 0;

	for (; node->parent != NULL; node = node->parent)
		level += node->repetition != ETL_PARQUET_REQUIRED;
	return level;
}

/*
 * Returns the strings in a chunk whose bytes are "pages": one wherever "holder" is present, or NULL
 * where the value is null there.  "holder" is the column or a group above it, and must lie in or be
 * a node that is not required.
 */
List *
etl_parquet_read_strings(const EtlParquetChunk *chunk, const EtlRegion *pages,
						 const EtlParquetNode *holder, EtlParquetBudget *budget)
{
	Column column = {chunk, budget, level_of(chunk->column), level_of(holder)};
	EtlInput in = {*pages};

	Assert(column.holder_level > 0 && chunk->column->type == ETL_PARQUET_BYTES);
	for (const EtlParquetNode *node = chunk->column; node->parent != NULL; node = node->parent)
		column.is_repeated |= node->repetition == ETL_PARQUET_REPEATED;
	for (int64 left = chunk->nvalues; left > 0;)
	{
		Page page = read_page_header(&in);
		EtlInput body = {etl_input_take(&in, page.stored_size)};

		if (page.type == DICTIONARY_PAGE)
			read_dictionary(&column, &page, &body);
		else if (page.type == DATA_PAGE || page.type == DATA_PAGE_V2)
		{
			read_data_page(&column, &page, &body);
			left -= page.count;
		}
	}
	return column.entries;
}
