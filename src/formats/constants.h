/* Defaults from outside formats, spelled as PostgreSQL prints the same constants. */
#ifndef ETL_CONSTANTS_H
#define ETL_CONSTANTS_H

#include "model/json.h"
#include "model/shape.h"

/* How a format writes bytes in a JSON string. */
typedef enum EtlByteSpelling
{
	ETL_BYTES_AS_TEXT,
	ETL_BYTES_AS_CODE_POINTS, /* Avro; a decimal is the bytes of its unscaled value */
	ETL_BYTES_AS_BASE64,	  /* Kafka Connect; likewise */
	ETL_BYTES_AS_HEX		  /* Iceberg */
} EtlByteSpelling;

/* NULL for a null.  A date or time may be ISO 8601 text, or a count of the type's units. */
extern EtlExpression *etl_constant_of_json(const EtlJson *value, const EtlType *type,
										   EtlByteSpelling spelling);
extern EtlExpression *etl_constant_of_text(const char *value, const EtlType *type);

#endif
