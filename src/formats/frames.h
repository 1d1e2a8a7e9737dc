/* Finding the one schema of a data file or a data frame. */
#ifndef ETL_FRAMES_H
#define ETL_FRAMES_H

#include "formats/reader.h"

/* Adds the only schema of a format that states nothing but fields, and has no objects. */
extern EtlParsedSchema *etl_reading_add_only_schema(EtlReading *reading);

/* The member "schema" of a JSON document that also holds rows; else the whole document. */
extern const EtlJson *etl_reading_json_schema(const EtlReading *reading);

/* What follows a byte order mark and white space. */
extern EtlBytes etl_skip_preamble(EtlBytes text);
extern void etl_polars_doubt_nullability(EtlParsedSchema *schema);

#endif
