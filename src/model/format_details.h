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

/* On the root: the message's full name, or "" if the fields are the messages of a file. */
#define ETL_PROTOBUF_NAME ETL_RULES_PREFIX "protobuf_name"

/* A field's number, its oneof, and what it is when absent, unless that is zero. */
#define ETL_PROTOBUF_NUMBER ETL_RULES_PREFIX "protobuf_number"
#define ETL_PROTOBUF_ONEOF ETL_RULES_PREFIX "protobuf_oneof"
#define ETL_PROTOBUF_DEFAULT ETL_RULES_PREFIX "protobuf_default"

/* The numbers of an enum's labels, between blanks; and whether a reader drops any other. */
#define ETL_PROTOBUF_ENUM_NUMBERS ETL_RULES_PREFIX "protobuf_enum_numbers"
#define ETL_PROTOBUF_CLOSED ETL_RULES_PREFIX "protobuf_closed"

/* What a message or an enum reserves, between blanks: ranges such as "2:5" in order, and names. */
#define ETL_PROTOBUF_RESERVED ETL_RULES_PREFIX "protobuf_reserved"
#define ETL_PROTOBUF_RESERVED_NAMES ETL_RULES_PREFIX "protobuf_reserved_names"

/* The field's default serves writers, and does not fill in old rows. */
#define ETL_WRITE_DEFAULT_ONLY ETL_RULES_PREFIX "write_default_only"

/* A decimal's precision and scale are those of the values in one batch. */
#define ETL_INFERRED_PRECISION ETL_RULES_PREFIX "inferred_precision"

#endif
