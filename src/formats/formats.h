/*
 * The readers, one for each format.  Only formats.c calls them, through its table of formats.
 *
 * A reader adds at least one schema to the reading, or raises an error.  It is given valid
 * UTF-8, unless the table says that its format may be binary; it then calls
 * etl_reading_require_text() itself before it reads text.
 */
#ifndef ETL_FORMATS_H
#define ETL_FORMATS_H

#include "formats/reader.h"

extern void etl_read_avro(EtlReading *reading);
extern void etl_read_jsonschema(EtlReading *reading);
extern void etl_read_protobuf(EtlReading *reading);
extern void etl_read_spark(EtlReading *reading);
extern void etl_read_delta(EtlReading *reading);
extern void etl_read_iceberg(EtlReading *reading);
extern void etl_read_arrow(EtlReading *reading);
extern void etl_read_parquet(EtlReading *reading);
extern void etl_read_pandas(EtlReading *reading);
extern void etl_read_polars(EtlReading *reading);
extern void etl_read_debezium(EtlReading *reading);
extern void etl_read_odcs(EtlReading *reading);
extern void etl_read_dbt(EtlReading *reading);
extern void etl_read_information_schema(EtlReading *reading);

#endif
