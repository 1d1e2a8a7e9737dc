/* Logical types: what values a field can hold, in terms that belong to no backend. */
#ifndef ETL_TYPE_H
#define ETL_TYPE_H

#include "nodes/pg_list.h"

/* These numbers are stored and hashed: add new kinds at the end. */
typedef enum EtlTypeKind
{
	ETL_TYPE_ANY, /* the source states no type */
	ETL_TYPE_NULL,
	ETL_TYPE_BOOLEAN,
	ETL_TYPE_INT,		   /* size: bits */
	ETL_TYPE_UINT,		   /* size: bits */
	ETL_TYPE_FLOAT,		   /* size: bits */
	ETL_TYPE_DECIMAL,	   /* size: precision; and scale */
	ETL_TYPE_STRING,	   /* size: most characters */
	ETL_TYPE_CHAR,		   /* size: characters, padded with blanks */
	ETL_TYPE_BINARY,	   /* size: most bytes */
	ETL_TYPE_FIXED_BINARY, /* size: bytes */
	ETL_TYPE_BITS,		   /* size: most bits */
	ETL_TYPE_FIXED_BITS,   /* size: bits */
	ETL_TYPE_DATE,
	ETL_TYPE_TIME, /* size: digits after the second, as for the next five */
	ETL_TYPE_TIMETZ,
	ETL_TYPE_TIMESTAMP,
	ETL_TYPE_TIMESTAMPTZ,
	ETL_TYPE_DATETIME, /* a timestamp that may or may not have a time zone */
	ETL_TYPE_INTERVAL, /* name: the units that it is limited to, if any */
	ETL_TYPE_UUID,
	ETL_TYPE_JSON,
	ETL_TYPE_ENUM,		/* labels; size: unstated if they have no order, and are sorted */
	ETL_TYPE_OPAQUE,	/* name: all that we know of it */
	ETL_TYPE_REFERENCE, /* name: the enclosing type that recurs here */
	ETL_TYPE_LIST,		/* one child; size: most elements */
	ETL_TYPE_FIXED_LIST,
	ETL_TYPE_MAP,	 /* two children: key, value */
	ETL_TYPE_STRUCT, /* named children */
	ETL_TYPE_UNION,	 /* named children, of which a value has one */
	ETL_TYPE_RANGE,	 /* one child */
	ETL_TYPE_MULTIRANGE
} EtlTypeKind;

#define ETL_LAST_TYPE_KIND ETL_TYPE_MULTIRANGE

/* Sizes that are not numbers.  A kind that has no size uses ETL_UNBOUNDED. */
#define ETL_UNBOUNDED (-1)
#define ETL_UNSTATED (-2)

typedef struct EtlType
{
	EtlTypeKind kind;
	int32 size;
	int32 scale;
	const char *name;
	List *labels;
} EtlType;

/* How a type holds other fields. */
typedef enum EtlNesting
{
	ETL_SCALAR,
	ETL_HAS_ELEMENT,
	ETL_HAS_ENTRIES,
	ETL_HAS_MEMBERS
} EtlNesting;

/* Returns a type with a size, whose meaning depends on the kind. */
static inline EtlType
etl_type_sized(EtlTypeKind kind, int32 size)
{
	return (EtlType){.kind = kind, .size = size};
}

/* Returns a type that has no size, or no limit to it. */
static inline EtlType
etl_type(EtlTypeKind kind)
{
	return etl_type_sized(kind, ETL_UNBOUNDED);
}

/* Returns a decimal type. */
static inline EtlType
etl_type_decimal(int32 precision, int32 scale)
{
	return (EtlType){.kind = ETL_TYPE_DECIMAL, .size = precision, .scale = scale};
}

/* Returns a type that has a name, such as an opaque one. */
static inline EtlType
etl_type_named(EtlTypeKind kind, const char *name)
{
	return (EtlType){.kind = kind, .size = ETL_UNBOUNDED, .name = name};
}

extern EtlNesting etl_type_nesting(const EtlType *type);
extern bool etl_type_equal(const EtlType *a, const EtlType *b);
extern const char *etl_type_problem(const EtlType *type);
extern const char *etl_type_text(const EtlType *type);
extern bool etl_type_from_text(const char *text, EtlType *type);
extern char *etl_literal(const char *value);

#endif
