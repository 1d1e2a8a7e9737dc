/*
 * The reader of the format "pandas": the table schema that build_table_schema() or
 * to_json(orient="table") writes.
 */
#include "postgres.h"

#include "formats/arrow.h"
#include "formats/formats.h"
#include "formats/frames.h"
#include "formats/tables.h"

#define ARROW_SUFFIX "[pyarrow]"

/* The state of reading one document. */
typedef struct Pandas
{
	EtlParsedSchema *schema;
	EtlMap *arrow_scalars; /* the first field of each dtype, which is parsed once */
	List *objects;		   /* the columns of Python objects */
	bool has_str_dtype;	   /* so this pandas does not keep its text as objects */
} Pandas;

static const EtlNamedType plain_types[] = {
	{"string", ETL_TYPE_STRING, ETL_UNBOUNDED},		{"integer", ETL_TYPE_INT, ETL_UNSTATED},
	{"number", ETL_TYPE_FLOAT, ETL_UNSTATED},		{"boolean", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
	{"datetime", ETL_TYPE_TIMESTAMP, ETL_UNSTATED}, {"duration", ETL_TYPE_INTERVAL, ETL_UNSTATED},
	{"any", ETL_TYPE_ANY, ETL_UNBOUNDED},			{NULL}};

static const EtlNamedType extension_dtypes[] = {{"str", ETL_TYPE_STRING, ETL_UNBOUNDED},
												{"string", ETL_TYPE_STRING, ETL_UNBOUNDED},
												{"boolean", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
												{"Int8", ETL_TYPE_INT, 8},
												{"Int16", ETL_TYPE_INT, 16},
												{"Int32", ETL_TYPE_INT, 32},
												{"Int64", ETL_TYPE_INT, 64},
												{"UInt8", ETL_TYPE_UINT, 8},
												{"UInt16", ETL_TYPE_UINT, 16},
												{"UInt32", ETL_TYPE_UINT, 32},
												{"UInt64", ETL_TYPE_UINT, 64},
												{"Float32", ETL_TYPE_FLOAT, 32},
												{"Float64", ETL_TYPE_FLOAT, 64},
												{NULL}};

/*
 * Returns a column's label as a name.  A label can be any value, and one that is no string
 * gives its JSON text, as to_json() writes 0 as the key "0".
 */
static const char *
read_label(const EtlJson *label)
{
	return label->value == NULL || etl_json_is(label, json_type_string) ? etl_json_string(label)
																		: etl_json_text(label);
}

/*
 * If the dtype is an Arrow type followed by "[pyarrow]", gives the field that type and returns
 * true.
 */
static bool
read_arrow_dtype(EtlParsedSchema *schema, EtlField *field, const char *dtype)
{
	size_t length = strlen(dtype);
	const EtlArrowField *arrow;

	if (!etl_bytes_end_with((EtlBytes){dtype, length}, ARROW_SUFFIX) ||
		(arrow = etl_arrow_parse_type(pnstrdup(dtype, length - strlen(ARROW_SUFFIX)))) == NULL)
		return false;
	etl_arrow_map_type(schema, field, arrow);
	field->physical_type = psprintf("%s" ARROW_SUFFIX, field->physical_type);
	return true;
}

/*
 * Gives the field the type of its "extDtype": one of pandas' own, an Arrow type, or a sparse
 * column, which keeps its type.  Any other is opaque.
 */
static void
read_extension_dtype(Pandas *pandas, EtlField *field, const char *dtype)
{
	const EtlField *earlier = etl_map_get(pandas->arrow_scalars, dtype);

	pandas->has_str_dtype |= strcmp(dtype, "str") == 0;
	if (earlier != NULL)
	{
		field->type = earlier->type;
		field->physical_type = earlier->physical_type;
		return;
	}
	if ((field->physical_type = etl_find_named_type(extension_dtypes, dtype, &field->type)) != NULL)
		return;
	if (read_arrow_dtype(pandas->schema, field, dtype))
	{
		if (field->children == NIL)
			*etl_map_slot(pandas->arrow_scalars, dtype) = field;
		return;
	}
	field->physical_type = dtype;
	/* A sparse column holds ordinary values, which its "type" describes. */
	if (etl_after_prefix(dtype, "Sparse[") != NULL)
		field->physical_type = psprintf("%.*s]", (int) strcspn(dtype, ",]"), dtype);
	else
	{
		field->type = etl_type_named(ETL_TYPE_OPAQUE, dtype);
		etl_schema_add_limitation(pandas->schema, "An unknown type is read as opaque.");
	}
}

/*
 * Gives a categorical column the type that all its categories share.  The categories themselves
 * are left out, as they are mostly gathered from the rows.
 */
static void
read_categories(EtlParsedSchema *schema, EtlField *field, const EtlJson *categories)
{
	static const char *const type_names[] = {
		[json_type_null] = "any",	   [json_type_boolean] = "boolean",
		[json_type_double] = "number", [json_type_int] = "integer",
		[json_type_object] = "any",	   [json_type_array] = "any",
		[json_type_string] = "string"};
	json_type common = json_type_null;

	for (int i = 0; i < etl_json_length(categories); i++)
	{
		json_type type = json_object_get_type(etl_json_item(categories, i).value);

		common = i == 0 || type == common ? type : json_type_null;
	}
	etl_find_named_type(plain_types, type_names[common], &field->type);
	field->physical_type = "category";
	etl_schema_add_limitation(schema, "Categories may be values of rows, and are left out.");
}

/* Adds one entry of "fields" to the shape as a column. */
static void
read_field(Pandas *pandas, const EtlJson *json)
{
	EtlShape *shape = pandas->schema->shape;
	EtlJson label = etl_json_require(json, "name");
	EtlField *field = etl_shape_add_field(shape, &shape->root, pstrdup(read_label(&label)));
	EtlJson constraints = etl_json_member(json, "constraints");
	EtlJson categories = etl_json_member(&constraints, "enum");
	const char *dtype = etl_json_get_string(json, "extDtype");
	const char *zone = etl_json_get_string(json, "tz");
	const char *frequency = etl_json_get_string(json, "freq");
	const char *type;

	field->nullability = etl_json_get_bool(&constraints, "required", false)
							 ? ETL_NOT_NULL
							 : ETL_NULLABILITY_UNSTATED;
	type = etl_json_need_string(json, "type");
	if ((field->physical_type = etl_find_named_type(plain_types, type, &field->type)) == NULL)
		etl_json_error(json, "unknown type \"%s\"", type);

	if (dtype != NULL)
		read_extension_dtype(pandas, field, dtype);
	else if (categories.value != NULL)
		read_categories(pandas->schema, field, &categories);
	else if (field->type.kind == ETL_TYPE_STRING)
		pandas->objects = lappend(pandas->objects, field);
	else if (field->type.kind == ETL_TYPE_TIMESTAMP && zone != NULL)
	{
		field->type.kind = ETL_TYPE_TIMESTAMPTZ;
		field->physical_type = psprintf("datetime (tz=%s)", zone);
	}
	else if (field->type.kind == ETL_TYPE_TIMESTAMP && frequency != NULL)
		field->physical_type = psprintf("datetime (freq=%s)", frequency);
	if (field->type.size == ETL_UNSTATED)
		etl_schema_add_limitation(pandas->schema,
								  "NumPy's dtypes are written without their width, sign or unit.");
}

/*
 * Decides the type of the columns of Python objects, once all fields are read.
 *
 * pandas calls each of them "string", whether it holds text, decimals or lists.  Before version
 * 3 most are text, so they stay strings and the schema is marked as inferred.  If any column
 * has the dtype "str" of version 3, text would have that too, so they get no type.
 */
static void
resolve_object_columns(const Pandas *pandas)
{
	ListCell *cell;

	if (pandas->objects == NIL)
		return;
	if (!pandas->has_str_dtype)
	{
		pandas->schema->provenance.confidence = ETL_INFERRED;
		etl_schema_add_limitation(
			pandas->schema, "A column of objects is read as a string, but can hold anything.");
		return;
	}
	foreach(cell, pandas->objects)
		((EtlField *) lfirst(cell))->type = etl_type(ETL_TYPE_ANY);
	etl_schema_add_limitation(pandas->schema, "A column of objects states no type.");
}

/*
 * Adds the primary key, which is one label or a list of them.  The index comes first among the
 * fields, so a name that a column shares with it means the first field.
 */
static void
read_primary_key(EtlShape *shape, const EtlJson *key)
{
	bool is_list = etl_json_is(key, json_type_array);
	int count = is_list ? etl_json_length(key) : 1;
	EtlMap *by_name = etl_map_create(list_length(shape->root.children));
	List *fields = NIL;

	for (int i = list_length(shape->root.children) - 1; i >= 0; i--)
	{
		EtlField *field = list_nth(shape->root.children, i);

		*etl_map_slot(by_name, field->name) = field;
	}
	for (int i = 0; i < count; i++)
	{
		EtlJson label = is_list ? etl_json_item(key, i) : *key;
		const char *name = read_label(&label);
		EtlField *field = etl_map_get(by_name, name);

		if (field == NULL)
			etl_json_error(&label, "there is no field \"%s\"", name);
		fields = lappend(fields, field);
	}
	etl_state_primary_key(shape, NULL, fields);
}

/* Reads a pandas table schema, with or without rows, and adds its one schema to the reading. */
void
etl_read_pandas(EtlReading *reading)
{
	Pandas pandas = {etl_reading_add_only_schema(reading), etl_map_create(16)};
	const EtlJson *json = etl_reading_json_schema(reading);
	EtlJson fields, key;

	if (!json_object_object_get_ex(json->value, "fields", NULL))
		etl_json_error(json, "\"fields\" is missing; write the frame with orient=\"table\"");
	fields = etl_json_require(json, "fields");
	key = etl_json_member(json, "primaryKey");
	etl_schema_add_limitation(pandas.schema, "pandas does not state whether a column can be null.");
	for (int i = 0; i < etl_json_length(&fields); i++)
	{
		EtlJson field = etl_json_item(&fields, i);

		etl_json_note_keys(&field);
		read_field(&pandas, &field);
	}
	resolve_object_columns(&pandas);
	/* build_table_schema() writes its argument "primary_key" as it is. */
	if (key.value != NULL && !etl_json_is(&key, json_type_boolean))
		read_primary_key(pandas.schema->shape, &key);
}
