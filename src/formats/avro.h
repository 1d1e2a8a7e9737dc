/* The helpers of the Avro reader, avro.c.  They call nothing in that file, and keep no state. */
#ifndef ETL_AVRO_H
#define ETL_AVRO_H

#include "formats/reader.h"

/* avro_container.c */
extern EtlBytes etl_avro_schema_text(EtlBytes document);

/* avro_logical.c */
extern void etl_avro_read_logical_type(EtlParsedSchema *schema, EtlField *field,
									   const EtlJson *json);

#endif
