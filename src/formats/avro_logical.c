/* Maps Avro's logical types, which annotate a primitive or fixed type, to the model's. */
#include "postgres.h"

#include "formats/avro.h"
#include "formats/schema_parts.h"

static const EtlNamedType on_int[] = {
	{"date", ETL_TYPE_DATE, ETL_UNBOUNDED}, {"time-millis", ETL_TYPE_TIME, 3}, {NULL}};

static const EtlNamedType on_long[] = {{"timestamp-millis", ETL_TYPE_TIMESTAMPTZ, 3},
									   {"timestamp-micros", ETL_TYPE_TIMESTAMPTZ, 6},
									   {"timestamp-nanos", ETL_TYPE_TIMESTAMPTZ, 9},
									   {"local-timestamp-millis", ETL_TYPE_TIMESTAMP, 3},
									   {"local-timestamp-micros", ETL_TYPE_TIMESTAMP, 6},
									   {"local-timestamp-nanos", ETL_TYPE_TIMESTAMP, 9},
									   {"time-micros", ETL_TYPE_TIME, 6},
									   {NULL}};

/*
 * Replaces a bytes or fixed type with the decimal that "json" describes.  Returns false, and
 * changes nothing, if the precision or scale is invalid or does not fit the fixed size.
 */
static bool
read_decimal(const EtlJson *json, EtlType *type)
{
	EtlJson precision = etl_json_member(json, "precision");
	EtlJson scale = etl_json_member(json, "scale");
	EtlType decimal =
		etl_type_decimal(json_object_get_int(precision.value), json_object_get_int(scale.value));

	if (decimal.size < 1 || decimal.scale < 0 || decimal.scale > decimal.size ||
		(type->kind == ETL_TYPE_FIXED_BINARY && decimal.size > etl_digits_in_bytes(type->size)))
		return false;
	etl_check_type(json, &decimal);
	*type = decimal;
	return true;
}

/*
 * Replaces the base type with the logical type of this name.  Returns false, and changes
 * nothing, if that is unknown or cannot annotate the base type.
 */
static bool
apply_logical_type(const EtlJson *json, const char *logical, EtlType *type)
{
	int fixed_size = type->kind == ETL_TYPE_FIXED_BINARY ? type->size : -1;

	if (type->kind == ETL_TYPE_INT)
		return etl_find_named_type(type->size == 32 ? on_int : on_long, logical, type);
	if (strcmp(logical, "decimal") == 0 && (type->kind == ETL_TYPE_BINARY || fixed_size >= 0))
		return read_decimal(json, type);
	if (strcmp(logical, "big-decimal") == 0 && type->kind == ETL_TYPE_BINARY)
		*type = etl_type(ETL_TYPE_DECIMAL);
	else if (strcmp(logical, "uuid") == 0 && (type->kind == ETL_TYPE_STRING || fixed_size == 16))
		*type = etl_type(ETL_TYPE_UUID);
	else if (strcmp(logical, "duration") == 0 && fixed_size == 12)
		*type = etl_type_sized(ETL_TYPE_INTERVAL, 3);
	else
		return false;
	return true;
}

/*
 * Applies the "logicalType" of a type's JSON, if any, to a field that already has its base
 * type.  As Avro requires, an unknown or invalid one leaves the base type; the schema then gets
 * a limitation.
 */
void
etl_avro_read_logical_type(EtlParsedSchema *schema, EtlField *field, const EtlJson *json)
{
	const char *logical = etl_json_get_string(json, "logicalType");

	if (logical == NULL)
		return;
	if (!apply_logical_type(json, logical, &field->type))
		etl_schema_add_limitation(schema,
								  "An unknown or invalid logical type is read as its base type.");
	field->physical_type = etl_annotated(field->physical_type, logical);
}
