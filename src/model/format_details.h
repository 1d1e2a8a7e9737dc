/*
 * The details in which readers keep what a format's own rules need, and the model has no place for.
 * A shape of release 0.1.0 has only those of the first group.
 */
#ifndef ETL_FORMAT_DETAILS_H
#define ETL_FORMAT_DETAILS_H

#define ETL_AVRO_NO_DEFAULT "avro.default"
#define ETL_AVRO_ENUM_DEFAULT "avro.enum_default"
#define ETL_ICEBERG_INITIAL_DEFAULT "iceberg.initial_default"

/* Details with this prefix are judged by their effect, and never compared as text. */
#define ETL_RULES_PREFIX "rules."

/* On the root: the record's full name, or "" if the schema is no record. */
#define ETL_AVRO_NAME ETL_RULES_PREFIX "avro_name"

/* On the root: the schema is a union of null and that record. */
#define ETL_AVRO_NULLABLE ETL_RULES_PREFIX "avro_nullable"

/* The former full names of a field's named type, each between blanks. */
#define ETL_AVRO_ALIASES ETL_RULES_PREFIX "avro_aliases"

/* On the root: all that the schema asserts, in the form that jsonschema_assertions.c describes. */
#define ETL_JSONSCHEMA_ASSERTIONS ETL_RULES_PREFIX "jsonschema"

/* The field's default serves writers, and does not fill in old rows. */
#define ETL_WRITE_DEFAULT_ONLY ETL_RULES_PREFIX "write_default_only"

/* A decimal's precision and scale are those of the values in one batch. */
#define ETL_INFERRED_PRECISION ETL_RULES_PREFIX "inferred_precision"

#endif
