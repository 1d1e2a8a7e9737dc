/* From Parquet's physical and logical types to the model's. */
#include "postgres.h"

#include "formats/parquet.h"
#include "formats/schema_parts.h"

#define ON(type) (1U << ETL_PARQUET_##type)
#define ON_LEAVES (ON(GROUP) - 1)

/* A logical type's counterpart in the model, and the physical types that it may annotate. */
typedef struct Logical
{
	EtlNamedType type;
	uint32 annotates; /* ON() bits */
	int32 length;	  /* of the fixed bytes that it needs; 0 for any */
} Logical;

static const EtlNamedType physical_types[] = {
	[ETL_PARQUET_BOOLEAN] = {"BOOLEAN", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
	[ETL_PARQUET_INT32] = {"INT32", ETL_TYPE_INT, 32},
	[ETL_PARQUET_INT64] = {"INT64", ETL_TYPE_INT, 64},
	/* Spark means an instant in microseconds by it, and Impala a local time in nanoseconds. */
	[ETL_PARQUET_INT96] = {"INT96", ETL_TYPE_DATETIME, ETL_UNSTATED},
	[ETL_PARQUET_FLOAT] = {"FLOAT", ETL_TYPE_FLOAT, 32},
	[ETL_PARQUET_DOUBLE] = {"DOUBLE", ETL_TYPE_FLOAT, 64},
	[ETL_PARQUET_BYTES] = {"BYTE_ARRAY", ETL_TYPE_BINARY, ETL_UNBOUNDED},
	[ETL_PARQUET_FIXED_BYTES] = {"FIXED_LEN_BYTE_ARRAY", ETL_TYPE_FIXED_BINARY},
	[ETL_PARQUET_GROUP] = {"group", ETL_TYPE_STRUCT, ETL_UNBOUNDED}};

static const Logical logical_types[ETL_PARQUET_UNKNOWN + 1] = {
	[ETL_PARQUET_STRING] = {{"STRING", ETL_TYPE_STRING, ETL_UNBOUNDED}, ON(BYTES)},
	[ETL_PARQUET_MAP] = {{"MAP", ETL_TYPE_MAP, ETL_UNBOUNDED}, ON(GROUP)},
	[ETL_PARQUET_LIST] = {{"LIST", ETL_TYPE_LIST, ETL_UNBOUNDED}, ON(GROUP)},
	[ETL_PARQUET_ENUM] = {{"ENUM", ETL_TYPE_STRING, ETL_UNBOUNDED}, ON(BYTES)},
	[ETL_PARQUET_DECIMAL] = {{"DECIMAL", ETL_TYPE_DECIMAL},
							 ON(INT32) | ON(INT64) | ON(BYTES) | ON(FIXED_BYTES)},
	[ETL_PARQUET_DATE] = {{"DATE", ETL_TYPE_DATE, ETL_UNBOUNDED}, ON(INT32)},
	/* Writers set a time's "adjusted to UTC" either way for the same values. */
	[ETL_PARQUET_TIME] = {{"TIME", ETL_TYPE_TIME}, ON(INT32) | ON(INT64)},
	[ETL_PARQUET_TIMESTAMP] = {{"TIMESTAMP", ETL_TYPE_TIMESTAMP}, ON(INT64)},
	[ETL_PARQUET_INTERVAL] = {{"INTERVAL", ETL_TYPE_INTERVAL, 3}, ON(FIXED_BYTES), 12},
	[ETL_PARQUET_INTEGER] = {{"INT", ETL_TYPE_INT}, ON(INT32) | ON(INT64)},
	[ETL_PARQUET_NULL] = {{"UNKNOWN", ETL_TYPE_NULL, ETL_UNBOUNDED}, ON_LEAVES},
	[ETL_PARQUET_JSON] = {{"JSON", ETL_TYPE_JSON, ETL_UNBOUNDED}, ON(BYTES)},
	[ETL_PARQUET_BSON] = {{"BSON", ETL_TYPE_OPAQUE, ETL_UNBOUNDED}, ON(BYTES)},
	[ETL_PARQUET_UUID] = {{"UUID", ETL_TYPE_UUID, ETL_UNBOUNDED}, ON(FIXED_BYTES), 16},
	[ETL_PARQUET_FLOAT16] = {{"FLOAT16", ETL_TYPE_FLOAT, 16}, ON(FIXED_BYTES), 2},
	[ETL_PARQUET_VARIANT] = {{"VARIANT", ETL_TYPE_JSON, ETL_UNBOUNDED}, ON(GROUP)},
	[ETL_PARQUET_GEOMETRY] = {{"GEOMETRY", ETL_TYPE_OPAQUE, ETL_UNBOUNDED}, ON(BYTES)},
	[ETL_PARQUET_GEOGRAPHY] = {{"GEOGRAPHY", ETL_TYPE_OPAQUE, ETL_UNBOUNDED}, ON(BYTES)}};

/* Returns a logical type as the physical type shows it, such as "DECIMAL(9,2)". */
static const char *
annotation_text(const EtlParquetAnnotation *annotation)
{
	static const char *const units[] = {"unknown unit", "MILLIS", "MICROS", "NANOS"};
	const char *name = logical_types[annotation->kind].type.name;
	const char *flag = annotation->flag ? "true" : "false";

	switch (annotation->kind)
	{
		case ETL_PARQUET_DECIMAL:
			return psprintf("%s(%d,%d)", name, annotation->size, annotation->scale);
		case ETL_PARQUET_TIME:
		case ETL_PARQUET_TIMESTAMP:
			return psprintf("%s(%s,%s)", name, units[annotation->size / 3], flag);
		case ETL_PARQUET_INTEGER:
			return psprintf("%s(%d,%s)", name, annotation->size, flag);
		case ETL_PARQUET_UNKNOWN:
			return psprintf("logical type %d", annotation->size);
		default:
			return name;
	}
}

/* Returns the name of a geometry or geography type as Iceberg spells it, without the defaults. */
static const char *
spatial_name(const EtlParquetAnnotation *annotation)
{
	static const char *const algorithms[] = {"spherical", "vincenty", "thomas", "andoyer",
											 "karney"};
	static const char *const default_crs = "OGC:CRS84";
	const char *name = annotation->kind == ETL_PARQUET_GEOMETRY ? "geometry" : "geography";
	const char *crs =
		annotation->crs != NULL && *annotation->crs != '\0' ? annotation->crs : default_crs;
	uint32 edges = annotation->edges;

	if (edges != 0)
		return psprintf("%s(%s, %s)", name, crs,
						edges < lengthof(algorithms) ? algorithms[edges] : psprintf("%u", edges));
	return strcmp(crs, default_crs) != 0 ? psprintf("%s(%s)", name, crs) : name;
}

/* Returns true if Parquet allows a type of this size on the node's physical type. */
static bool
size_fits_storage(const EtlType *type, const EtlParquetNode *node)
{
	bool is_int64 = node->type == ETL_PARQUET_INT64;

	switch (type->kind)
	{
		case ETL_TYPE_INT:
			return is_int64 ? type->size == 64
							: type->size == 8 || type->size == 16 || type->size == 32;
		case ETL_TYPE_TIME:
			return is_int64 == (type->size > 3);
		case ETL_TYPE_DECIMAL:
			if (node->type == ETL_PARQUET_BYTES)
				return true;
			return type->size <= etl_digits_in_bytes(node->type == ETL_PARQUET_FIXED_BYTES
														 ? node->length
													 : is_int64 ? 8
																: 4);
		default:
			return true;
	}
}

/*
 * Sets *result to the node's logical type.  Returns false, and changes nothing, if that is
 * unknown or cannot annotate the node's physical type.
 */
static bool
apply_annotation(const EtlParquetNode *node, EtlType *result)
{
	const EtlParquetAnnotation *annotation = &node->annotation;
	const Logical *logical = &logical_types[annotation->kind];
	EtlType type = etl_type_sized(logical->type.kind, logical->type.size);

	if (!(logical->annotates & (1U << node->type)) ||
		(logical->length != 0 && logical->length != node->length))
		return false;
	/* These take their size from the file. */
	if (type.size == 0)
	{
		type.size = annotation->size;
		type.scale = annotation->scale;
		if (type.size <= 0 || etl_type_problem(&type) != NULL || !size_fits_storage(&type, node))
			return false;
	}
	if (type.kind == ETL_TYPE_INT && !annotation->flag)
		type.kind = ETL_TYPE_UINT;
	else if (type.kind == ETL_TYPE_TIMESTAMP && annotation->flag)
		type.kind = ETL_TYPE_TIMESTAMPTZ;
	else if (type.kind == ETL_TYPE_OPAQUE)
		type.name = annotation->kind == ETL_PARQUET_BSON ? "bson" : spatial_name(annotation);
	*result = type;
	return true;
}

/*
 * Sets a field's logical and physical type from a node.  An unknown or invalid annotation
 * leaves the base type, and adds a limitation.  The caller adds a group's children.
 */
void
etl_parquet_map_type(EtlParsedSchema *schema, EtlField *field, const EtlParquetNode *node)
{
	const EtlNamedType *physical = &physical_types[node->type];

	Assert(node->type <= ETL_PARQUET_GROUP && node->annotation.kind <= ETL_PARQUET_UNKNOWN);
	field->type = etl_type_sized(physical->kind, physical->size);
	field->physical_type = physical->name;
	if (node->type == ETL_PARQUET_FIXED_BYTES)
	{
		field->type.size = node->length;
		field->physical_type = psprintf("%s(%d)", physical->name, node->length);
		etl_check_field_type(ETL_PARQUET_FILE, field);
	}
	if (node->type == ETL_PARQUET_INT96)
		etl_schema_add_limitation(
			schema, "An INT96 timestamp states neither its precision nor whether it has a zone.");
	if (node->annotation.kind == ETL_PARQUET_PLAIN)
		return;
	if (!apply_annotation(node, &field->type))
		etl_schema_add_limitation(schema,
								  "An unknown or invalid logical type is read as its base type.");
	else if (node->annotation.kind == ETL_PARQUET_ENUM)
		etl_schema_add_limitation(schema, "An ENUM states no labels, and is read as a string.");
	field->physical_type = etl_annotated(field->physical_type, annotation_text(&node->annotation));
}
