/* Spark's types in JSON, which Delta logs hold too. */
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

/* Gives a field the type that a string such as "decimal(10,2)" names. */
extern void etl_spark_read_type_name(EtlField *field, const EtlJson *json);

/* What a path such as "value.element" leads to within lists and maps; NULL if nothing. */
extern EtlField *etl_spark_follow(EtlField *field, const char *path);

#endif
