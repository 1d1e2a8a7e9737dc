/*
 * Reading the strings in a few columns of a Parquet file, as a Delta checkpoint needs it.
 *
 * Such columns are null in nearly every row, so a run of nulls costs the same however long it is.
 * The values of one column come as one list, without their rows.
 */
#ifndef ETL_PARQUET_COLUMN_H
#define ETL_PARQUET_COLUMN_H

#include "formats/parquet.h"

#define ETL_PARQUET_MAX_VALUES ETL_MAX_FIELDS

/* The pages of one column in one row group. */
typedef struct EtlParquetChunk
{
	const EtlParquetNode *column;
	int32 codec;
	int64 nvalues; /* with nulls */
	int64 offset;
	int64 length;
} EtlParquetChunk;

/* How many more bytes, and values, one reading may decode. */
typedef struct EtlParquetBudget
{
	int64 bytes;
	int64 values;
} EtlParquetBudget;

/* parquet_chunks.c */
extern List *etl_parquet_find_chunks(const EtlParquetFooter *footer, const List *wanted);

/* parquet_pages.c */
extern List *etl_parquet_read_strings(const EtlParquetChunk *chunk, const EtlRegion *pages,
									  const EtlParquetNode *holder, EtlParquetBudget *budget);

/* parquet_encodings.c */
extern void etl_parquet_charge(EtlParquetBudget *budget, int64 bytes, int64 values);
extern uint32 etl_parquet_next_run(EtlInput *in, int width, int64 *count, EtlRegion *packed);
extern uint32 etl_parquet_unpack(const EtlRegion *packed, int width, int64 index);
extern EtlRegion *etl_parquet_decode_strings(EtlRegion bytes, int32 encoding, int count,
											 const EtlRegion *dictionary, int dictionary_size,
											 EtlParquetBudget *budget);

#endif
