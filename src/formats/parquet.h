/*
 * The parts of a Parquet footer that describe the schema.  parquet_footer.c decodes them into a
 * tree of nodes, parquet_types.c maps one node's type, and parquet.c builds the shape.
 *
 * The enums have the numbers of parquet.thrift.  In a decoded tree each is within its range,
 * and every node has a name and as many children as it declares.
 */
#ifndef ETL_PARQUET_H
#define ETL_PARQUET_H

#include "formats/thrift.h"

#define ETL_PARQUET_FILE "parquet file"
#define ETL_PARQUET_ABSENT (-1)

typedef enum EtlParquetType
{
	ETL_PARQUET_BOOLEAN,
	ETL_PARQUET_INT32,
	ETL_PARQUET_INT64,
	ETL_PARQUET_INT96,
	ETL_PARQUET_FLOAT,
	ETL_PARQUET_DOUBLE,
	ETL_PARQUET_BYTES,
	ETL_PARQUET_FIXED_BYTES,
	ETL_PARQUET_GROUP /* the file gives no type */
} EtlParquetType;

typedef enum EtlParquetRepetition
{
	ETL_PARQUET_REQUIRED,
	ETL_PARQUET_OPTIONAL,
	ETL_PARQUET_REPEATED
} EtlParquetRepetition;

typedef enum EtlParquetLogical
{
	ETL_PARQUET_PLAIN,
	ETL_PARQUET_STRING,
	ETL_PARQUET_MAP,
	ETL_PARQUET_LIST,
	ETL_PARQUET_ENUM,
	ETL_PARQUET_DECIMAL,
	ETL_PARQUET_DATE,
	ETL_PARQUET_TIME,
	ETL_PARQUET_TIMESTAMP,
	ETL_PARQUET_INTERVAL,
	ETL_PARQUET_INTEGER,
	ETL_PARQUET_NULL,
	ETL_PARQUET_JSON,
	ETL_PARQUET_BSON,
	ETL_PARQUET_UUID,
	ETL_PARQUET_FLOAT16,
	ETL_PARQUET_VARIANT,
	ETL_PARQUET_GEOMETRY,
	ETL_PARQUET_GEOGRAPHY,
	ETL_PARQUET_UNKNOWN /* any later one */
} EtlParquetLogical;

/* A logical type, or the converted type that older writers give in its place. */
typedef struct EtlParquetAnnotation
{
	EtlParquetLogical kind;
	int32 size; /* bits, precision, digits after the second, or an unknown type's number */
	bool flag;	/* signed, or adjusted to UTC */
	int32 scale;
	const char *crs;
	int32 edges; /* the algorithm of a geography */
} EtlParquetAnnotation;

/* A SchemaElement: a column, or a group of nodes. */
typedef struct EtlParquetNode
{
	const char *name;
	EtlParquetType type;
	int32 length;
	EtlParquetRepetition repetition;
	EtlParquetAnnotation annotation;
	int32 field_id;
	int32 declared_children;
	List *children;
	struct EtlParquetNode *parent;
} EtlParquetNode;

typedef struct EtlParquetFooter
{
	EtlParquetNode *root;
	EtlBytes created_by;
	EtlRegion arrow_schema; /* in base64; empty if absent */

	/* Where the row groups start, and their wire type; zeros if there are none. */
	EtlInput row_groups;
	int row_groups_type;
} EtlParquetFooter;

/* parquet_footer.c */
extern bool etl_parquet_is_file(EtlBytes document);
extern EtlParquetFooter etl_parquet_read_footer(EtlBytes file);

/* parquet_types.c */
extern void etl_parquet_map_type(EtlParsedSchema *schema, EtlField *field,
								 const EtlParquetNode *node);

/* parquet.c */
extern void etl_parquet_read_file(EtlParsedSchema *schema, EtlBytes file);

#endif
