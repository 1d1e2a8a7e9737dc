/*
 * Spark's types in JSON, for the Delta reader, whose logs hold them too.  A reader that needs
 * more state puts an EtlSpark first in a struct of its own, and casts the hook's argument back.
 */
#ifndef ETL_SPARK_H
#define ETL_SPARK_H

#include "formats/reader.h"

typedef struct EtlSpark
{
	EtlParsedSchema *schema;

	/* If set, sees each field that has metadata, once the field is read. */
	void (*read_metadata)(struct EtlSpark *spark, EtlField *field, const EtlJson *metadata);
} EtlSpark;

extern void etl_spark_read_schema(EtlSpark *spark, const EtlJson *json);
extern void etl_spark_read_type_name(EtlField *field, const EtlJson *json);
extern EtlField *etl_spark_follow_path(EtlField *field, const char *path);

#endif
