/*
 * The PostgreSQL type in which a sink keeps a field.
 *
 * It is a built-in type, an extension's base type, or an enum of the sink's
 * own.  So a sink depends on nothing that the source's owner can drop or
 * redefine, and writing to it runs none of that role's code.
 */
#ifndef ETL_SINK_COLUMN_TYPE_H
#define ETL_SINK_COLUMN_TYPE_H

#include "ddl/expression.h"
#include "ddl/postgresql.h"
#include "store/sink_options.h"

typedef struct EtlColumnType
{
	EtlType element; /* what the type holds exactly; of an array, what each element does */
	bool is_array;
	bool converted;	  /* to text or JSON, for want of a type that has the same values */
	const char *name; /* of an element type that SQL has no words for, once it has one; as SQL */
} EtlColumnType;

/* Returns whether the type is an enum of the sink's own, or an array of one. */
static inline bool
etl_column_type_is_enum(const EtlColumnType *type)
{
	return type->element.kind == ETL_TYPE_ENUM;
}

/* Returns whether values with an inner structure are kept as JSON. */
static inline bool
etl_becomes_json(const EtlColumnType *type)
{
	return type->converted && type->element.kind == ETL_TYPE_JSON;
}

extern EtlColumnType etl_column_type(const EtlField *field, bool enums_as_text);
extern EtlColumnType etl_sink_type(const EtlField *field, const EtlSinkOptions *options);
extern bool etl_column_types_equal(const EtlColumnType *a, const EtlColumnType *b);
extern bool etl_column_type_holds(const EtlColumnType *column, const EtlColumnType *values);
extern EtlField *etl_column_of_type(const char *name, const EtlColumnType *type);
extern const char *etl_sink_type_sql(const EtlColumnType *type);
extern const char *etl_column_constant(const EtlColumnType *type, const char *value);
extern Oid etl_column_type_oid(const EtlColumnType *type);

#endif
