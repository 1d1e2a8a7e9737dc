/* A schema as JSON Schema 2020-12, for its rows as objects. */
#include "postgres.h"

#include "authoring/render.h"
#include "miscadmin.h"

static void put_schema(StringInfo out, const char *key, const EtlDdlTable *table,
					   const EtlField *field);

/* Returns the JSON type of a field's values, or NULL if they can be of several. */
static const char *
json_type_of(const EtlField *field)
{
	switch (field->type.kind)
	{
		case ETL_TYPE_NULL:
			return "null";
		case ETL_TYPE_BOOLEAN:
			return "boolean";
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
			return "integer";
		case ETL_TYPE_FLOAT:
		case ETL_TYPE_DECIMAL:
			return "number";
		case ETL_TYPE_LIST:
		case ETL_TYPE_FIXED_LIST:
			return "array";
		case ETL_TYPE_MAP:
		case ETL_TYPE_STRUCT:
			return "object";
		case ETL_TYPE_JSON: /* only JSON Schema's own is known to be an object */
			return etl_same_text(field->physical_type, "object") ? "object" : NULL;
		case ETL_TYPE_ANY:
		case ETL_TYPE_REFERENCE:
		case ETL_TYPE_UNION:
			return NULL;
		default:
			return "string";
	}
}

static const char *
format_of(const EtlType *type)
{
	switch (type->kind)
	{
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
			return type->size > 0 ? etl_type_text(type) : NULL;
		case ETL_TYPE_FLOAT:
			return type->size > 0 && type->size <= 32 ? "float" : "double";
		case ETL_TYPE_BINARY:
		case ETL_TYPE_FIXED_BINARY:
			return "byte";
		case ETL_TYPE_DATE:
			return "date";
		case ETL_TYPE_TIME:
		case ETL_TYPE_TIMETZ:
			return "time";
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
		case ETL_TYPE_DATETIME:
			return "date-time";
		case ETL_TYPE_INTERVAL:
			return "duration";
		case ETL_TYPE_UUID:
			return "uuid";
		default:
			return NULL;
	}
}

static void
put_properties(StringInfo out, const EtlDdlTable *table, const EtlField *parent)
{
	List *required = NIL;
	ListCell *cell;

	etl_json_open(out, "properties", '{');
	foreach(cell, parent->children)
	{
		const EtlField *field = lfirst(cell);

		put_schema(out, field->name, table, field);
		if (field->nullability == ETL_NOT_NULL)
			required = etl_append_text(required, field->name);
	}
	appendStringInfoChar(out, '}');
	etl_json_put_strings(out, "required", etl_distinct(required));
}

/* Writes "anyOf" for a union, or for a reference to the whole schema. */
static void
put_choices(StringInfo out, const EtlDdlTable *table, const EtlField *field)
{
	ListCell *cell;

	etl_json_open(out, "anyOf", '[');
	if (field->type.kind == ETL_TYPE_REFERENCE)
		etl_json_put_raw(out, NULL, "{\"$ref\":\"#\"}");
	foreach(cell, field->children)
		put_schema(out, NULL, table, lfirst(cell));
	if (field->nullability != ETL_NOT_NULL)
		etl_json_put_raw(out, NULL, "{\"type\":\"null\"}");
	appendStringInfoChar(out, ']');
}

/* Writes the keywords that narrow a JSON type. */
static void
put_assertions(StringInfo out, const EtlDdlTable *table, const EtlField *field)
{
	const EtlType *type = &field->type;
	ListCell *cell;

	etl_json_put_string(out, "format", format_of(type));
	if ((type->kind == ETL_TYPE_STRING || type->kind == ETL_TYPE_CHAR) && type->size >= 0)
		etl_json_put_int(out, "maxLength", type->size);
	else if (type->kind == ETL_TYPE_ENUM && type->labels != NIL)
	{
		etl_json_open(out, "enum", '[');
		foreach(cell, type->labels)
			etl_json_put_string(out, NULL, lfirst(cell));
		appendStringInfoString(out, field->nullability != ETL_NOT_NULL ? ",null]" : "]");
	}
	else if (type->kind == ETL_TYPE_LIST || type->kind == ETL_TYPE_FIXED_LIST)
	{
		put_schema(out, "items", table, linitial(field->children));
		if (type->size >= 0 && type->kind == ETL_TYPE_FIXED_LIST)
			etl_json_put_int(out, "minItems", type->size);
		if (type->size >= 0)
			etl_json_put_int(out, "maxItems", type->size);
	}
	else if (type->kind == ETL_TYPE_MAP)
		put_schema(out, "additionalProperties", table, lsecond(field->children));
	else if (type->kind == ETL_TYPE_STRUCT)
		put_properties(out, table, field);
	else if ((type->kind == ETL_TYPE_UNION && field->children != NIL) ||
			 (type->kind == ETL_TYPE_REFERENCE && strcmp(type->name, "#") == 0))
		put_choices(out, table, field);
}

/* A date is the same text in JSON as in PostgreSQL, and a timestamp nearly. */
static const char *
default_of(const EtlDdlTable *table, const EtlField *field)
{
	const char *value = etl_constant_value(etl_field_default(field));
	char *iso;

	if (value == NULL || field->type.kind < ETL_TYPE_DATE || field->type.kind > ETL_TYPE_DATETIME)
		return etl_json_default(table, field, "jsonschema");
	if (!isdigit((unsigned char) *value))
		return NULL;
	iso = psprintf("%s%s", value, etl_same_text(strchr(value, '+'), "+00") ? ":00" : "");
	if (strchr(iso, ' ') != NULL)
		*strchr(iso, ' ') = 'T';
	return etl_json_of_string(iso);
}

static void
put_schema(StringInfo out, const char *key, const EtlDdlTable *table, const EtlField *field)
{
	const char *type = json_type_of(field);
	const char *value = default_of(table, field);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	etl_json_open(out, key, '{');
	if (type != NULL && field->nullability != ETL_NOT_NULL && field->type.kind != ETL_TYPE_NULL)
		etl_json_put_raw(out, "type", psprintf("[\"%s\",\"null\"]", type));
	else
		etl_json_put_string(out, "type", type);
	put_assertions(out, table, field);
	etl_json_put_string(out, "description", field->comment);
	if (value != NULL)
		etl_json_put_raw(out, "default", value);
	appendStringInfoChar(out, '}');
}

/* Writes a table as the JSON Schema of one row. */
void
etl_render_jsonschema(StringInfo out, const EtlDdlTable *table)
{
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "$schema", "https://json-schema.org/draft/2020-12/schema");
	etl_json_put_string(out, "title", table->subject != NULL ? table->name : NULL);
	etl_json_put_string(out, "description", table->shape->root.comment);
	etl_json_put_string(out, "type", "object");
	put_properties(out, table, &table->shape->root);
	appendStringInfoChar(out, '}');
}
