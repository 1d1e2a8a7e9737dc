/*
 * What the readers of data files and data frames share: Arrow, Parquet, pandas and Polars.
 * Such a document has exactly one schema, and may also hold rows, which never reach the shape.
 */
#ifndef ETL_FRAMES_H
#define ETL_FRAMES_H

#include "formats/reader.h"

extern EtlParsedSchema *etl_reading_add_only_schema(EtlReading *reading);
extern const EtlJson *etl_reading_json_schema(const EtlReading *reading);
extern EtlBytes etl_skip_preamble(EtlBytes text);
extern void etl_unstate_polars_nullability(EtlParsedSchema *schema);
extern void etl_mark_inferred_decimals(EtlShape *shape, EtlBytes metadata);

#endif
