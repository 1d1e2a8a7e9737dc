/* The parts of the Avro reader. */
#ifndef ETL_AVRO_H
#define ETL_AVRO_H

#include "formats/reader.h"

/* The schema in the header of a data file.  Any other document comes back as it is. */
extern EtlBytes etl_avro_schema_text(EtlBytes document);

/* Replaces a field's base type, if its JSON names a logical type that suits it. */
extern void etl_avro_read_logical_type(EtlParsedSchema *schema, EtlField *field,
									   const EtlJson *json);

#endif
