/*
 * The reader of the format "debezium": Debezium and Kafka Connect messages, as the JSON
 * converter writes them.
 *
 * A payload is never looked at.  A message without a schema is all row values, so no error
 * quotes from a document until it is known to be a schema.
 */
#include "postgres.h"

#include "formats/constants.h"
#include "formats/formats.h"
#include "formats/json_document.h"
#include "formats/schema_parts.h"
#include "miscadmin.h"

/* The object that asks for the whole message, and not for the row in it. */
#define ENVELOPE "envelope"

/* An envelope has under ten fields, so find_row() need not look at all those of a wide row. */
#define MAX_ENVELOPE_FIELDS 100

static const EtlNamedType base_types[] = {{"string", ETL_TYPE_STRING, ETL_UNBOUNDED},
										  {"int64", ETL_TYPE_INT, 64},
										  {"int32", ETL_TYPE_INT, 32},
										  {"int16", ETL_TYPE_INT, 16},
										  {"int8", ETL_TYPE_INT, 8},
										  {"boolean", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
										  {"bytes", ETL_TYPE_BINARY, ETL_UNBOUNDED},
										  {"double", ETL_TYPE_FLOAT, 64},
										  {"float64", ETL_TYPE_FLOAT, 64},
										  {"float", ETL_TYPE_FLOAT, 32},
										  {"float32", ETL_TYPE_FLOAT, 32},
										  {"struct", ETL_TYPE_STRUCT, ETL_UNBOUNDED},
										  {"array", ETL_TYPE_LIST, ETL_UNBOUNDED},
										  {"map", ETL_TYPE_MAP, ETL_UNBOUNDED},
										  {NULL}};

static const EtlNamedType connect_types[] = {{"Decimal", ETL_TYPE_DECIMAL, ETL_UNSTATED},
											 {"Date", ETL_TYPE_DATE, ETL_UNBOUNDED},
											 {"Time", ETL_TYPE_TIME, 3},
											 {"Timestamp", ETL_TYPE_DATETIME, 3},
											 {NULL}};

static const EtlNamedType debezium_types[] = {
	{"time.Date", ETL_TYPE_DATE, ETL_UNBOUNDED},
	{"time.IsoDate", ETL_TYPE_DATE, ETL_UNBOUNDED},
	{"time.Time", ETL_TYPE_TIME, 3},
	{"time.MicroTime", ETL_TYPE_TIME, 6},
	{"time.NanoTime", ETL_TYPE_TIME, 9},
	{"time.IsoTime", ETL_TYPE_TIME, ETL_UNSTATED},
	{"time.ZonedTime", ETL_TYPE_TIMETZ, ETL_UNSTATED},
	{"time.Timestamp", ETL_TYPE_TIMESTAMP, 3},
	{"time.MicroTimestamp", ETL_TYPE_TIMESTAMP, 6},
	{"time.NanoTimestamp", ETL_TYPE_TIMESTAMP, 9},
	{"time.IsoTimestamp", ETL_TYPE_TIMESTAMP, ETL_UNSTATED},
	{"time.ZonedTimestamp", ETL_TYPE_TIMESTAMPTZ, ETL_UNSTATED},
	{"time.MicroDuration", ETL_TYPE_INTERVAL, 6},
	{"time.NanoDuration", ETL_TYPE_INTERVAL, 9},
	{"time.Interval", ETL_TYPE_INTERVAL, ETL_UNSTATED},
	{"data.VariableScaleDecimal", ETL_TYPE_DECIMAL, ETL_UNBOUNDED},
	{"data.Uuid", ETL_TYPE_UUID, ETL_UNBOUNDED},
	{"data.Json", ETL_TYPE_JSON, ETL_UNBOUNDED},
	{"data.Enum", ETL_TYPE_ENUM, ETL_UNBOUNDED},
	{"data.Bits", ETL_TYPE_BITS, ETL_UNSTATED},
	{NULL}};

/* Debezium's name for a type that the model lacks, and PostgreSQL's. */
static const char *const opaque_types[][2] = {{"data.Xml", "xml"},
											  {"data.Ltree", "ltree"},
											  {"data.geometry.Point", "point"},
											  {"data.geometry.Geometry", "geometry"},
											  {"data.geometry.Geography", "geography"}};

/* Replaces the base type if "name" is a logical type of Kafka Connect or Debezium that we know. */
static void
read_logical_type(const char *name, EtlType *type)
{
	const char *rest;

	if ((rest = etl_after_prefix(name, "org.apache.kafka.connect.data.")) != NULL)
		etl_find_named_type(connect_types, rest, type);
	else if ((rest = etl_after_prefix(name, "io.debezium.")) != NULL &&
			 !etl_find_named_type(debezium_types, rest, type))
	{
		for (size_t i = 0; i < lengthof(opaque_types); i++)
		{
			if (strcmp(opaque_types[i][0], rest) == 0)
				*type = etl_type_named(ETL_TYPE_OPAQUE, opaque_types[i][1]);
		}
	}
}

/*
 * Returns an integer parameter of at least "min", or "otherwise" if it is absent.  Connectors
 * write it as a string, but a JSON number is accepted too.
 */
static int32
number_parameter(const EtlJson *parameters, const char *key, int32 min, int32 otherwise)
{
	EtlJson json = etl_json_member(parameters, key);
	const char *text;
	char *end;
	int64 value;

	if (!etl_json_is(&json, json_type_string))
		return (int32) etl_json_get_int(parameters, key, min, PG_INT32_MAX, otherwise);
	text = etl_json_string(&json);
	value = strtoll(text, &end, 10);
	if (end == text || *end != '\0' || value < min || value > PG_INT32_MAX)
		etl_json_error(&json, "expected an integer from %d to %d", min, PG_INT32_MAX);
	return (int32) value;
}

/*
 * Splits an enum's "allowed" parameter at its commas, and returns the labels in that order.  A
 * comma within a label has a backslash before it.
 */
static List *
split_labels(const char *allowed)
{
	char *out = palloc(strlen(allowed) + 1);
	List *labels = list_make1(out);

	for (; *allowed != '\0'; allowed++)
	{
		if (*allowed == ',')
		{
			*out++ = '\0';
			labels = lappend(labels, out);
		}
		else
		{
			allowed += allowed[0] == '\\' && allowed[1] == ',';
			*out++ = *allowed;
		}
	}
	*out = '\0';
	return labels;
}

/*
 * Applies the parameters that describe the column in the source database: its type's name, its
 * comment, and the length of a char or varchar.  Connectors send them only if configured to.
 */
static void
read_source_column(EtlField *field, const EtlJson *parameters)
{
	const char *type = etl_json_get_string(parameters, "__debezium.source.column.type");
	bool is_char;
	int32 length;

	etl_field_set_detail(field, "debezium.source_type", type);
	field->comment = field->comment != NULL
						 ? field->comment
						 : etl_json_get_string(parameters, "__debezium.source.column.comment");
	if (type == NULL || field->type.kind != ETL_TYPE_STRING)
		return;
	is_char = pg_strcasecmp(type, "CHAR") == 0 || pg_strcasecmp(type, "BPCHAR") == 0;
	length = number_parameter(parameters, "__debezium.source.column.length", -1, -1);
	if (length > 0 && length < PG_INT32_MAX && (is_char || pg_strcasecmp(type, "VARCHAR") == 0))
		field->type = etl_type_sized(is_char ? ETL_TYPE_CHAR : ETL_TYPE_STRING, length);
}

/*
 * Completes the field's type from its "parameters": a decimal's precision and scale, the length
 * of bits, or an enum's labels.  Then applies those of the source column.
 */
static void
read_parameters(EtlField *field, const EtlJson *parameters)
{
	EtlType *type = &field->type;
	const char *allowed;

	if (type->kind == ETL_TYPE_DECIMAL && type->size == ETL_UNSTATED)
	{
		int32 scale = number_parameter(parameters, "scale", -PG_INT32_MAX, 0);

		type->size = number_parameter(parameters, "connect.decimal.precision", 1, ETL_UNSTATED);
		if (type->size != ETL_UNSTATED)
			type->scale = scale;
		else
			etl_field_set_detail(field, "debezium.scale", psprintf("%d", scale));
		etl_check_type(parameters, type);
	}
	else if (type->kind == ETL_TYPE_BITS)
	{
		type->size = number_parameter(parameters, "length", 0, ETL_UNSTATED);
		type->size = type->size == PG_INT32_MAX ? ETL_UNBOUNDED : type->size;
	}
	else if (type->kind == ETL_TYPE_ENUM)
	{
		if ((allowed = etl_json_get_string(parameters, "allowed")) != NULL && *allowed != '\0')
			type->labels = split_labels(allowed);
		else
			*type = etl_type(ETL_TYPE_STRING);
	}
	if (parameters->value != NULL)
		read_source_column(field, parameters);
}

static void read_schema(void *shape, EtlField *field, const EtlJson *json);

/* Adds a list's element, or a map's key or value, whose schema is the member "key" of "json". */
static void
read_unnamed_child(EtlShape *shape, EtlField *parent, const EtlJson *json, const char *key)
{
	EtlJson part = etl_json_require(json, key);

	read_schema(shape, etl_shape_add_field(shape, parent, NULL), &part);
}

/* Adds the children of a field that is a list, map or struct. */
static void
read_children(EtlShape *shape, EtlField *field, const EtlJson *json)
{
	if (field->type.kind == ETL_TYPE_LIST)
		read_unnamed_child(shape, field, json, "items");
	else if (field->type.kind == ETL_TYPE_MAP)
	{
		read_unnamed_child(shape, field, json, "keys");
		read_unnamed_child(shape, field, json, "values");
	}
	else if (field->type.kind == ETL_TYPE_STRUCT)
	{
		EtlJson fields = etl_json_require(json, "fields");

		for (int i = 0; i < etl_json_length(&fields); i++)
		{
			EtlJson item = etl_json_item(&fields, i);
			const char *name = etl_json_need_string(&item, "field");

			read_schema(shape, etl_add_stated_field(shape, field, name, false), &item);
		}
	}
}

/*
 * Fills a field and its children from a Kafka Connect schema.  The schema's "name" is that of
 * its logical type; a column's name is in "field", which the caller reads.
 */
static void
read_schema(void *shape, EtlField *field, const EtlJson *json)
{
	const char *name = etl_json_get_string(json, "name");
	EtlJson parameters = etl_json_member(json, "parameters");
	EtlJson value = etl_json_member(json, "default");

	check_stack_depth();
	field->physical_type =
		etl_find_named_type(base_types, etl_json_need_string(json, "type"), &field->type);
	if (field->physical_type == NULL)
		etl_json_error(json, "\"type\" is not one of Kafka Connect's types");
	if (name != NULL)
	{
		read_logical_type(name, &field->type);
		field->physical_type = etl_annotated(field->physical_type, name);
	}
	field->nullability = etl_json_get_bool(json, "optional", false) ? ETL_NULLABLE : ETL_NOT_NULL;
	field->comment = etl_json_get_string(json, "doc");
	read_parameters(field, &parameters);
	field->expression = etl_constant_of_json(&value, &field->type, ETL_BYTES_AS_BASE64);
	read_children(shape, field, json);
}

/* Returns true if the value is the schema of a struct.  Raises no error, as it may be row data. */
static bool
is_struct(const EtlJson *json)
{
	EtlJson fields;

	if (!etl_json_member_equals(json, "type", "struct"))
		return false;
	fields = etl_json_member(json, "fields");
	return etl_json_is(&fields, json_type_array);
}

/*
 * Sets *schema to the "schema" of a message, or to the value itself if that is a struct's
 * schema.  Returns false if it is neither.
 */
static bool
find_schema(const EtlJson *message, EtlJson *schema)
{
	bool has_payload = json_object_object_get_ex(message->value, "payload", NULL);

	/* Any other member makes it a row that happens to have columns of these names. */
	if (etl_json_is(message, json_type_object) &&
		json_object_object_length(message->value) == 1 + has_payload)
	{
		*schema = etl_json_member(message, "schema");
		return has_payload ? json_object_object_get_ex(schema->value, "type", NULL)
						   : is_struct(schema);
	}
	*schema = *message;
	return is_struct(schema);
}

/*
 * Returns the member that the reading's object names, of a document whose members are messages.
 * Raises an error if there is none.
 */
static EtlJson
pick_message(const EtlReading *reading, const EtlJson *document)
{
	List *names = NIL;
	EtlJson schema;

	if (etl_json_is(document, json_type_object))
	{
		for (EtlJsonMembers m = etl_json_members(document); etl_json_next(&m);)
		{
			if (!find_schema(&m.member, &schema) || schema.value == m.member.value)
				continue;
			if (etl_same_text(m.member.key, reading->object))
				return m.member;
			names = etl_append_text(names, m.member.key);
		}
	}
	if (names != NIL)
		etl_reading_reject_object(reading, names);
	ereport(ERROR, errcode(ETL_BAD_DOCUMENT), errmsg("debezium message has no schema"),
			errhint("Set \"schemas.enable\" to true in the connector's JSON converter."));
}

/*
 * If the fields are those of a change event's envelope, with "before", "after" and "op", sets
 * *row to the schema of "after" and returns true.
 */
static bool
find_row(const EtlJson *fields, EtlJson *row)
{
	int others = 0;

	row->value = NULL;
	for (int i = 0; i < Min(etl_json_length(fields), MAX_ENVELOPE_FIELDS); i++)
	{
		EtlJson item = etl_json_item(fields, i);
		const char *name = etl_json_need_string(&item, "field");

		if (strcmp(name, "after") == 0 && is_struct(&item))
			*row = item;
		others += strcmp(name, "before") == 0 || strcmp(name, "op") == 0;
	}
	return row->value != NULL && others == 2;
}

/*
 * Takes the table's name from a schema that is named "server.namespace.table.Value" or
 * "server.namespace.table.Key".  The fields of a key also become the primary key.
 */
static void
read_table_name(EtlParsedSchema *schema, const char *name)
{
	const char *suffix = name != NULL ? strrchr(name, '.') : NULL;
	bool is_key = etl_same_text(suffix, ".Key");
	const char *dot;

	if (!is_key && !etl_same_text(suffix, ".Value"))
		return;
	schema->name = pnstrdup(name, suffix - name);
	dot = strrchr(schema->name, '.');
	schema->relation = dot != NULL ? dot + 1 : schema->name;
	if (is_key && schema->shape->root.children != NIL)
	{
		etl_shape_add_key(schema->shape, ETL_PRIMARY_KEY, NULL, schema->shape->root.children);
		schema->shape->unstated &= ~ETL_FACET(ETL_FACET_KEY);
	}
}

/*
 * Reads a message and adds one schema to the reading: that of the row within a change event, or
 * of the whole message if it is no change event or the object is "envelope".
 */
void
etl_read_debezium(EtlReading *reading)
{
	EtlParsedSchema *schema =
		etl_reading_add_schema(reading, NULL, ETL_ALL_FACETS & ~ETL_FACET(ETL_FACET_DEFAULTS));
	EtlJson document = etl_reading_json(reading);
	bool whole = etl_same_text(reading->object, ENVELOPE);
	EtlJson message, json, fields, row;
	const char *name;

	if (!find_schema(&document, &json))
	{
		message = pick_message(reading, &document);
		find_schema(&message, &json);
	}
	else if (reading->object != NULL && !whole)
		etl_reading_reject_object(reading, list_make1(ENVELOPE));

	fields = etl_json_member(&json, "fields");
	if (whole || !find_row(&fields, &row))
		row = json;
	name = etl_json_get_string(&row, "name");
	if (!whole && name != NULL && etl_after_prefix(name, "io.debezium.connector.") != NULL &&
		etl_same_text(strrchr(name, '.'), ".SchemaChangeValue"))
		ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
				errmsg("debezium message reports a schema change, and holds no row"),
				errhint("Use a message from the table's own topic, or pass \"" ENVELOPE
						"\" as \"object\"."));
	etl_read_root(schema, read_schema, schema->shape, &row);
	read_table_name(schema, name);
	etl_check_key_paths(schema->shape, &row);
	etl_schema_add_limitation(schema, "The types are those of the message, not of the source.");
}
