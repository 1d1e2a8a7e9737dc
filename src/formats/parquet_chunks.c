/* Finding the chunks of some columns in the row groups of a Parquet footer. */
#include "postgres.h"

#include "formats/parquet_column.h"
#include "miscadmin.h"

/* The numbers of the fields of RowGroup, ColumnChunk and ColumnMetaData. */
enum
{
	GROUP_COLUMNS = 1
};
enum
{
	CHUNK_METADATA = 3
};
enum
{
	COLUMN_CODEC = 4,
	COLUMN_VALUES,
	COLUMN_LENGTH = 7,
	COLUMN_DATA_OFFSET = 9,
	COLUMN_DICTIONARY_OFFSET = 11
};

/* Appends the columns at or below a node to a list, in the order of their chunks. */
static List *
append_columns(List *columns, EtlParquetNode *node)
{
	ListCell *cell;

	check_stack_depth();
	if (node->type != ETL_PARQUET_GROUP)
		return lappend(columns, node);
	foreach(cell, node->children)
		columns = append_columns(columns, lfirst(cell));
	return columns;
}

/* Reads a ColumnMetaData.  A dictionary comes before the data, and its offset is 0 for none. */
static void
read_column_metadata(EtlParquetChunk *chunk, const EtlThriftValue *value)
{
	int64 dictionary = 0;

	for (EtlThriftValue f = etl_thrift_struct(value); etl_thrift_next_field(&f);)
	{
		if (f.id == COLUMN_CODEC)
			chunk->codec = etl_thrift_int(&f);
		else if (f.id == COLUMN_VALUES)
			chunk->nvalues = etl_thrift_size(&f);
		else if (f.id == COLUMN_LENGTH)
			chunk->length = etl_thrift_size(&f);
		else if (f.id == COLUMN_DATA_OFFSET)
			chunk->offset = etl_thrift_size(&f);
		else if (f.id == COLUMN_DICTIONARY_OFFSET)
			dictionary = etl_thrift_size(&f);
		else
			etl_thrift_skip(&f);
	}
	if (dictionary > 0 && dictionary < chunk->offset)
		chunk->offset = dictionary;
}

static EtlParquetChunk *
read_chunk(const EtlParquetNode *column, const EtlThriftValue *value)
{
	EtlParquetChunk *chunk = palloc(sizeof(EtlParquetChunk));

	*chunk = (EtlParquetChunk){column, .nvalues = ETL_PARQUET_ABSENT};
	for (EtlThriftValue f = etl_thrift_struct(value); etl_thrift_next_field(&f);)
	{
		if (f.id == CHUNK_METADATA)
			read_column_metadata(chunk, &f);
		else
			etl_thrift_skip(&f);
	}
	if (chunk->nvalues == ETL_PARQUET_ABSENT)
		etl_input_error(value->thrift, "a column is encrypted, or has no metadata");
	return chunk;
}

/* Reads the chunks of one row group, and appends those of the wanted columns that have values. */
static List *
append_chunks(List *chunks, const EtlThriftValue *value, const List *columns, const List *wanted)
{
	int index = 0;

	for (EtlThriftValue item = etl_thrift_list(value); etl_thrift_next_item(&item); index++)
	{
		EtlParquetChunk *chunk;

		if (index >= list_length(columns) || !list_member_ptr(wanted, list_nth(columns, index)))
			etl_thrift_skip(&item);
		else if ((chunk = read_chunk(list_nth(columns, index), &item))->nvalues > 0)
			chunks = lappend(chunks, chunk);
	}
	if (index != list_length(columns))
		etl_input_error(value->thrift, "a row group does not have the schema's columns");
	if (list_length(chunks) > ETL_PARQUET_MAX_VALUES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg(ETL_PARQUET_FILE " has too many row groups"));
	return chunks;
}

/*
 * Returns an EtlParquetChunk for each of a few columns in each row group, in the footer's order.
 * Their places are as the footer gives them, and unchecked.
 */
List *
etl_parquet_find_chunks(const EtlParquetFooter *footer, const List *wanted)
{
	EtlInput thrift = footer->row_groups;
	EtlThriftValue groups = {&thrift, footer->row_groups_type};
	List *columns = append_columns(NIL, footer->root);
	List *chunks = NIL;

	if (thrift.region.what == NULL)
		return NIL;
	for (EtlThriftValue group = etl_thrift_list(&groups); etl_thrift_next_item(&group);)
	{
		for (EtlThriftValue f = etl_thrift_struct(&group); etl_thrift_next_field(&f);)
		{
			if (f.id == GROUP_COLUMNS)
				chunks = append_chunks(chunks, &f, columns, wanted);
			else
				etl_thrift_skip(&f);
		}
	}
	return chunks;
}
