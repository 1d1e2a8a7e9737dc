/* Avro's data files. */
#ifndef ETL_AVRO_CONTAINER_H
#define ETL_AVRO_CONTAINER_H

#include "model/bytes.h"

/* The schema in the header of a data file.  Any other document comes back as it is. */
extern EtlBytes etl_avro_schema_text(EtlBytes document);

#endif
