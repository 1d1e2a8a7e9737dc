/* A schema as an ODCS 3.1 contract. */
#include "postgres.h"

#include "authoring/writing.h"
#include "formats/odcs.h"
#include "formats/reader.h"
#include "formats/yaml.h"
#include "miscadmin.h"

static const char *
logical_name(const EtlField *field)
{
	const char *stated = etl_field_detail(field, ETL_ODCS_LOGICAL_TYPE);

	switch (field->type.kind)
	{
		case ETL_TYPE_ANY:
			return etl_same_text(stated, "number") || etl_same_text(stated, "object") ||
						   etl_same_text(stated, "string")
					   ? stated
					   : NULL;
		case ETL_TYPE_NULL:
			return NULL;
		case ETL_TYPE_BOOLEAN:
			return "boolean";
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
			return "integer";
		case ETL_TYPE_FLOAT:
		case ETL_TYPE_DECIMAL:
			return "number";
		case ETL_TYPE_DATE:
			return "date";
		case ETL_TYPE_TIME:
		case ETL_TYPE_TIMETZ:
			return "time";
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
		case ETL_TYPE_DATETIME:
			return "timestamp";
		case ETL_TYPE_LIST:
		case ETL_TYPE_FIXED_LIST:
			return "array";
		case ETL_TYPE_JSON:
		case ETL_TYPE_REFERENCE:
			return "object";
		default:
			return etl_type_nesting(&field->type) == ETL_SCALAR ? "string" : "object";
	}
}

static bool
is_list(const EtlField *field)
{
	return field->type.kind == ETL_TYPE_LIST || field->type.kind == ETL_TYPE_FIXED_LIST;
}

static const char *
physical_name(const EtlField *field, bool *is_exact)
{
	const char *element;

	*is_exact = true;
	if (field->type.kind == ETL_TYPE_STRUCT)
		return field->physical_type != NULL && field->children != NIL &&
					   strpbrk(field->physical_type, "<{") == NULL
				   ? field->physical_type
				   : "struct";
	if (!is_list(field))
		return etl_physical_type(field, is_exact);
	element = physical_name(linitial(field->children), is_exact);
	*is_exact = true;
	return element != NULL ? psprintf("%s[]", element) : "array";
}

static void
put_custom_property(StringInfo out, const char *name, const char *value)
{
	etl_json_open(out, "customProperties", '[');
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "property", name);
	etl_json_put_string(out, "value", value);
	appendStringInfoString(out, "}]");
}

static void
put_valid_values(StringInfo out, const List *values)
{
	if (values == NIL)
		return;
	etl_json_open(out, "quality", '[');
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "metric", "invalidValues");
	etl_json_open(out, "arguments", '{');
	etl_json_put_strings(out, "validValues", values);
	appendStringInfoChar(out, '}');
	etl_json_put_int(out, "mustBe", 0);
	appendStringInfoString(out, "}]");
}

/* Its place in a key, which may be NULL, from 1; or 0. */
static int
position_in(const EtlConstraint *constraint, const EtlField *field)
{
	ListCell *cell;

	if (constraint != NULL)
	{
		foreach(cell, constraint->body.fields)
		{
			if (lfirst(cell) == field)
				return foreach_current_index(cell) + 1;
		}
	}
	return 0;
}

static void
put_position(StringInfo out, const char *flag, const char *key, int position)
{
	if (position == 0)
		return;
	etl_json_put_bool(out, flag, true);
	etl_json_put_int(out, key, position);
}

/*
 * Writes the ODCS members that give a field's place in the primary key, if it has one.  The field
 * is of the comparison's actual schema.
 */
void
etl_odcs_put_key(StringInfo out, const EtlComparison *comparison, const EtlField *field)
{
	put_position(out, "primaryKey", "primaryKeyPosition", position_in(comparison->key, field));
}

static void
put_members(StringInfo out, const EtlComparison *comparison, const EtlField *parent)
{
	ListCell *cell;

	etl_json_open(out, "properties", '[');
	foreach(cell, parent->children)
	{
		etl_json_open(out, NULL, '{');
		etl_odcs_put_property(out, comparison, lfirst(cell));
		if (parent->parent == NULL)
		{
			etl_odcs_put_key(out, comparison, lfirst(cell));
			put_position(out, "partitioned", "partitionKeyPosition",
						 position_in(comparison->partitioning, lfirst(cell)));
		}
		appendStringInfoChar(out, '}');
	}
	appendStringInfoChar(out, ']');
}

/*
 * Writes the ODCS members that give the type of a field of the actual schema, with the fields
 * inside it.
 */
void
etl_odcs_put_type(StringInfo out, const EtlComparison *comparison, const EtlField *field)
{
	const EtlType *type = &field->type;
	bool is_exact;
	const char *physical = physical_name(field, &is_exact);
	List *values = etl_promised_values(field);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	etl_json_put_string(out, "logicalType", logical_name(field));
	etl_json_put_string(out, "physicalType", physical);
	if (values == NIL && etl_type_is_text(type))
		values = etl_closed_values(comparison, field);
	put_valid_values(out, values);
	if (!is_exact && physical != NULL && type->size != ETL_UNSTATED && type->kind >= ETL_TYPE_INT &&
		type->kind <= ETL_TYPE_INTERVAL)
		put_custom_property(out, ETL_ODCS_EXACT_TYPE, etl_type_text(type));

	if (is_list(field))
	{
		etl_json_open(out, "items", '{');
		etl_odcs_put_property(out, comparison, linitial(field->children));
		appendStringInfoChar(out, '}');
	}
	else if (type->kind == ETL_TYPE_STRUCT)
		put_members(out, comparison, field);
}

/*
 * Writes the ODCS members for a field of the actual schema: its name, description and type, and
 * whether it is required or unique.
 */
void
etl_odcs_put_property(StringInfo out, const EtlComparison *comparison, const EtlField *field)
{
	const EtlConstraint *key = comparison->key;

	etl_json_put_string(out, "name", field->name);
	etl_json_put_string(out, "description", field->comment);
	etl_odcs_put_type(out, comparison, field);
	if (field->nullability == ETL_NOT_NULL)
		etl_json_put_bool(out, "required", true);
	if (etl_is_unique(comparison, field) &&
		(key == NULL || list_length(key->body.fields) > 1 || linitial(key->body.fields) != field))
		etl_json_put_bool(out, "unique", true);
}

static void
put_names(StringInfo out, const char *subject, const EtlShape *shape)
{
	const char *kind = etl_field_detail(&shape->root, "postgresql.kind");
	bool is_uri = etl_subject_is_uri(subject);
	List *parts = is_uri ? NIL : etl_subject_parts(subject);

	etl_json_put_string(out, "name", is_uri ? strstr(subject, "://") + 3 : llast(parts));
	if (!is_uri)
	{
		etl_json_put_string(out, "physicalName", etl_join(parts, "."));
		etl_json_put_string(out, "physicalType",
							kind != NULL && strstr(kind, "view") ? "view" : "table");
	}
	etl_json_put_string(out, "logicalType", "object");

	/* The standard has no way to quote a name. */
	if (is_uri || strchr(linitial(parts), '.') || strchr(llast(parts), '.'))
		put_custom_property(out, ETL_ODCS_SUBJECT, subject);
}

/* Returns a schema as the YAML of a draft ODCS contract with the given version. */
const char *
etl_odcs_export(const char *subject, EtlObservation *schema, const char *version)
{
	const EtlComparison *itself = etl_compare(schema, schema);
	const EtlShape *shape = itself->match->after;
	StringInfoData out;

	initStringInfo(&out);
	etl_json_open(&out, NULL, '{');
	etl_json_put_string(&out, "apiVersion", "v3.1.0");
	etl_json_put_string(&out, "kind", "DataContract");
	etl_json_put_string(&out, "id", subject);
	etl_json_put_string(&out, "version", version);
	etl_json_put_string(&out, "status", "draft");
	etl_json_open(&out, "schema", '[');
	etl_json_open(&out, NULL, '{');
	put_names(&out, subject, shape);
	etl_json_put_string(&out, "description", shape->root.comment);
	put_members(&out, itself, &shape->root);
	appendStringInfoString(&out, "}]}");
	return etl_yaml_write(etl_json_parse_text(out.data, "contract", ETL_BAD_DOCUMENT).value);
}
