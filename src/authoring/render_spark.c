/* A schema as the JSON of a Spark StructType. */
#include "postgres.h"

#include "authoring/render.h"
#include "ddl/warehouse.h"
#include "miscadmin.h"

#define MAX_DECIMAL_DIGITS 38

static void put_type(StringInfo out, const char *key, const EtlDdlTable *table,
					 const EtlField *field);

static bool
is_from_spark(const EtlDdlTable *table)
{
	return strcmp(table->inspector, "spark") == 0 || strcmp(table->inspector, "delta") == 0;
}

/* Returns NULL if no type of number holds the values. */
static const char *
number_type(const EtlType *type)
{
	int magnitude = etl_integer_bits(type) - (type->kind == ETL_TYPE_INT);
	int scale = Max(type->scale, 0);
	int precision = Max(type->size - type->scale, 0) + scale;

	if (type->kind == ETL_TYPE_FLOAT)
		return type->size > 0 && type->size <= 32 ? "float" : "double";
	if (type->kind != ETL_TYPE_DECIMAL)
		return magnitude < 8	 ? "byte"
			   : magnitude < 16	 ? "short"
			   : magnitude < 32	 ? "integer"
			   : magnitude < 64	 ? "long"
			   : magnitude == 64 ? "decimal(20,0)"
								 : NULL;
	if (type->size < 0)
		return "decimal(38,18)";
	return precision <= MAX_DECIMAL_DIGITS ? psprintf("decimal(%d,%d)", precision, scale) : NULL;
}

/* Returns the name of a type that has no fields inside it, or NULL if it has to be a string. */
static const char *
scalar_type(const EtlDdlTable *table, const EtlField *field)
{
	const EtlType *type = &field->type;

	/* Only new versions have some of these, so they are written only where they came from. */
	if (is_from_spark(table) && field->physical_type != NULL &&
		(type->kind == ETL_TYPE_TIME || type->kind == ETL_TYPE_INTERVAL ||
		 type->kind == ETL_TYPE_JSON || type->kind == ETL_TYPE_OPAQUE))
		return field->physical_type;
	switch (type->kind)
	{
		case ETL_TYPE_NULL:
			return "void";
		case ETL_TYPE_BOOLEAN:
			return "boolean";
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
		case ETL_TYPE_FLOAT:
		case ETL_TYPE_DECIMAL:
			return number_type(type);
		case ETL_TYPE_STRING:
		case ETL_TYPE_CHAR:
			if (type->size < 0)
				return NULL;
			return psprintf("%schar(%d)", type->kind == ETL_TYPE_STRING ? "var" : "", type->size);
		case ETL_TYPE_BINARY:
		case ETL_TYPE_FIXED_BINARY:
			return "binary";
		case ETL_TYPE_DATE:
			return "date";
		case ETL_TYPE_TIMESTAMP:
			return "timestamp_ntz";
		case ETL_TYPE_TIMESTAMPTZ:
		case ETL_TYPE_DATETIME:
			return "timestamp";
		case ETL_TYPE_INTERVAL:
			if (etl_same_text(type->name, "year to month") ||
				etl_same_text(type->name, "day to second"))
				return psprintf("interval %s", type->name);
			return NULL;
		default:
			return NULL;
	}
}

/* Returns a default as Spark SQL, or NULL.  An expression is kept only if it is Spark's own. */
static const char *
default_of(const EtlDdlTable *table, const EtlField *field)
{
	const EtlExpression *expression = etl_field_default(field);
	const char *value = etl_constant_value(expression);
	EtlTypeKind kind = field->type.kind;
	StringInfoData out;

	if (value == NULL)
		return expression != NULL && is_from_spark(table) ? expression->printed : NULL;
	if (kind >= ETL_TYPE_BOOLEAN && kind <= ETL_TYPE_DECIMAL)
		return etl_json_default(table, field, "spark");
	if (field->children != NIL || kind == ETL_TYPE_BINARY || kind == ETL_TYPE_FIXED_BINARY ||
		kind == ETL_TYPE_INTERVAL)
		return NULL;
	initStringInfo(&out);
	for (; *value != '\0'; value++)
	{
		if (*value == '\'' || *value == '\\')
			appendStringInfoChar(&out, '\\');
		appendStringInfoChar(&out, *value);
	}
	return psprintf("'%s'", out.data);
}

/* Writes the collations of a member, and of the parts of its lists and maps, by their paths. */
static void
put_collations(StringInfo out, const EtlField *field, const char *path)
{
	ListCell *cell;

	check_stack_depth();
	if (field->collation != NULL)
		etl_json_put_string(out, path,
							psprintf("%s.%s",
									 strncmp(field->collation, "UTF8_", 5) == 0 ? "spark" : "icu",
									 field->collation));
	foreach(cell, field->children)
	{
		const EtlField *child = lfirst(cell);

		if (child->name == NULL)
			put_collations(out, child,
						   psprintf("%s.%s", path,
									field->type.kind != ETL_TYPE_MAP ? "element"
									: child->position == 1			 ? "key"
																	 : "value"));
	}
}

static void
put_member(StringInfo out, const EtlDdlTable *table, const EtlField *field)
{
	StringInfoData collations;

	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "name", field->name);
	put_type(out, "type", table, field);
	etl_json_put_bool(out, "nullable",
					  field->nullability != ETL_NOT_NULL ||
						  field->parent->type.kind == ETL_TYPE_UNION);
	etl_json_open(out, "metadata", '{');
	etl_json_put_string(out, "comment", field->comment);
	etl_json_put_string(out, "CURRENT_DEFAULT", default_of(table, field));
	initStringInfo(&collations);
	if (is_from_spark(table))
		put_collations(&collations, field, field->name);
	if (collations.len > 0)
		etl_json_put_raw(out, "__COLLATIONS", psprintf("{%s}", collations.data));
	appendStringInfoString(out, "}}");
}

/* A union is a struct of its members, of which a value has one. */
static void
put_type(StringInfo out, const char *key, const EtlDdlTable *table, const EtlField *field)
{
	EtlTypeKind kind = field->type.kind;
	const char *name;
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (kind < ETL_TYPE_LIST || kind > ETL_TYPE_UNION)
	{
		name = scalar_type(table, field);
		etl_json_put_string(out, key, name != NULL ? name : "string");
		return;
	}
	etl_json_open(out, key, '{');
	if (etl_type_nesting(&field->type) == ETL_HAS_MEMBERS)
	{
		etl_json_put_string(out, "type", "struct");
		etl_json_open(out, "fields", '[');
		foreach(cell, field->children)
			put_member(out, table, lfirst(cell));
		appendStringInfoChar(out, ']');
	}
	else
	{
		const EtlField *last = llast(field->children);
		bool is_map = kind == ETL_TYPE_MAP;

		etl_json_put_string(out, "type", is_map ? "map" : "array");
		if (is_map)
			put_type(out, "keyType", table, linitial(field->children));
		put_type(out, is_map ? "valueType" : "elementType", table, last);
		etl_json_put_bool(out, is_map ? "valueContainsNull" : "containsNull",
						  last->nullability != ETL_NOT_NULL);
	}
	appendStringInfoChar(out, '}');
}

/* Writes a table as a StructType. */
void
etl_render_spark(StringInfo out, const EtlDdlTable *table)
{
	put_type(out, NULL, table, &table->shape->root);
}
