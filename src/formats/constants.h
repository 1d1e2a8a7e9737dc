/*
 * Default values from outside formats.  Each is spelled as PostgreSQL prints the same constant,
 * so that equal defaults from different sources compare equal as text.  No type's input
 * function is called.
 */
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

extern EtlExpression *etl_constant_of_json(const EtlJson *value, const EtlType *type,
										   EtlByteSpelling spelling);
extern EtlExpression *etl_constant_of_text(const char *value, const EtlType *type);

#endif
