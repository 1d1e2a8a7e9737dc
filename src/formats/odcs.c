/*
 * The reader of the format "odcs": the Open Data Contract Standard, 3.0 and 3.1.  Real
 * contracts often fail the standard's JSON Schema, so only the values that matter here are looked
 * at.
 *
 * As in the standard, a "property" is a column or a member of one, and an "element" is a table
 * or a property.
 */
#include "postgres.h"

#include "diff/lattice.h"
#include "formats/formats.h"
#include "formats/odcs.h"
#include "formats/schema_parts.h"
#include "formats/sql_types.h"
#include "formats/tables.h"
#include "formats/yaml.h"
#include "miscadmin.h"

/* The state of building one table's shape.  The lists hold the fields of its keys so far. */
typedef struct Builder
{
	EtlParsedSchema *schema;
	EtlMembers members;
	EtlDialect dialect;
	bool has_only_date;		/* and no timestamp or time, as in version 3.0 */
	bool is_for_postgresql; /* its server is one, or it names no server */
	const EtlOdcsTable *table;
	EtlOdcsReferences *references;
	List *key;
	List *partition_key;
	List *unique;
} Builder;

static void read_property(Builder *builder, EtlField *field, const EtlJson *property);

/* Stores the element's "quality" rules, if it has any, as JSON in a detail of the field. */
static void
keep_quality_rules(EtlField *field, const EtlJson *element)
{
	EtlJson rules = etl_json_member(element, "quality");

	if (etl_json_is(&rules, json_type_array) && etl_json_length(&rules) > 0)
		etl_field_set_detail(field, ETL_ODCS_QUALITY, etl_json_text(&rules));
}

/* If the format is one such as "i32", "u8" or "f64", sets *type and returns true. */
static bool
type_of_number_format(const char *format, EtlType *type)
{
	const char *word = format == NULL	? NULL
					   : *format == 'i' ? "int"
					   : *format == 'u' ? "uint"
					   : *format == 'f' ? "float"
										: NULL;

	return word != NULL && isdigit((unsigned char) format[1]) &&
		   etl_type_from_text(psprintf("%s%s", word, format + 1), type);
}

/* Returns whether an element's "format" limits its values more than the field's type does. */
static bool
format_limits_values(const EtlField *field, const EtlJson *element, const EtlJson *options)
{
	const char *format = etl_yaml_get_text(options, "format");
	EtlType type;

	if (type_of_number_format(format, &type))
		return etl_type_relation(&field->type, &type) > ETL_TYPES_WIDER;
	return format != NULL &&
		   (field->type.kind == ETL_TYPE_STRING || field->type.kind == ETL_TYPE_CHAR) &&
		   !etl_is_word(format, "password") &&
		   etl_is_word(etl_yaml_get_text(element, "logicalType"), "string");
}

/* Returns whether the options require a member that is not among the field's properties. */
static bool
requires_unlisted_member(Builder *builder, EtlField *field, const EtlJson *options)
{
	ListCell *cell;

	foreach(cell, etl_yaml_get_texts(options, "required"))
	{
		if (etl_members_find(&builder->members, field, lfirst(cell)) == NULL)
			return true;
	}
	return false;
}

/*
 * Stores the element's relationships, and the names of its promises that no schema can show.  The
 * field must have its type.
 */
static void
keep_promises_about_rows(Builder *builder, EtlField *field, const EtlJson *element)
{
	static const char *const bounds[] = {
		"minimum",		 "maximum",		  "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"minLength",	 "maxLength",	  "pattern",		  "minItems",		  "maxItems",
		"minProperties", "maxProperties", "uniqueItems"};
	EtlJson options = etl_json_member(element, "logicalTypeOptions");
	List *keys = NIL;

	for (size_t i = 0; options.value != NULL && i < lengthof(bounds); i++)
	{
		EtlJson bound = etl_json_member(&options, bounds[i]);
		bool is_in_type =
			strcmp(bounds[i], "maxLength") == 0 &&
			(field->type.kind == ETL_TYPE_STRING || field->type.kind == ETL_TYPE_CHAR) &&
			(field->type.size >= 0 ? field->type.size : PG_INT32_MAX) <=
				etl_yaml_int(&bound, 0, PG_INT32_MAX);

		if (bound.value != NULL && !is_in_type &&
			!(etl_json_is(&bound, json_type_boolean) && !etl_json_bool(&bound)))
			keys = etl_append_text(keys, bounds[i]);
	}
	if (format_limits_values(field, element, &options))
		keys = etl_append_text(keys, "format");
	if (requires_unlisted_member(builder, field, &options))
		keys = etl_append_text(keys, "required");
	if (!etl_odcs_read_relationships(builder->references, builder->table, field, element))
		keys = etl_append_text(keys, "relationships");
	if (keys != NIL)
		etl_field_set_detail(field, ETL_ODCS_UNCHECKED, etl_join(keys, ", "));
}

/* Returns whether a quality rule passes although its count of invalid values is above zero. */
static bool
tolerates_invalid_values(const EtlJson *rule)
{
	static const char *const without_upper_limit[] = {"mustNotBe", "mustBeGreaterThan",
													  "mustBeGreaterOrEqualTo", "mustNotBeBetween"};
	const char *below = etl_yaml_get_text(rule, "mustBeLessThan");
	const char *most = etl_yaml_get_text(rule, "mustBe");
	List *range = etl_yaml_get_texts(rule, "mustBeBetween");

	if (below != NULL)
		return strtod(below, NULL) > !etl_is_word(etl_yaml_get_text(rule, "unit"), "percent");
	if (most == NULL)
		most = range != NIL ? llast(range) : etl_yaml_get_text(rule, "mustBeLessOrEqualTo");
	if (most != NULL)
		return strtod(most, NULL) > 0;
	for (size_t i = 0; i < lengthof(without_upper_limit); i++)
	{
		if (etl_json_member(rule, without_upper_limit[i]).value != NULL)
			return true;
	}
	return false;
}

/*
 * Returns the "validValues" of a quality rule, or NIL.  A rule that tolerates some invalid
 * values promises no closed list, and gives NIL too.
 */
static List *
values_of_rule(const EtlJson *rule)
{
	EtlJson arguments = etl_json_member(rule, "arguments");
	List *values = etl_yaml_get_texts(&arguments, "validValues");

	if (values == NIL)
		return etl_yaml_get_texts(rule, "validValues");
	return tolerates_invalid_values(rule) ? NIL : values;
}

/*
 * Returns the distinct values that a property is limited to, or NIL.  The standard has quality
 * rules for this; tools also write "enum" in the property, its options or its custom
 * properties.
 */
static List *
valid_values(const EtlJson *property, const EtlJson *options)
{
	EtlJson rules = etl_json_member(property, "quality");
	EtlJson custom = etl_odcs_custom_property(property, "enum");
	List *values = etl_yaml_get_texts(property, "enum");

	if (values == NIL)
		values = etl_yaml_get_texts(options, "enum");
	for (int i = 0; values == NIL && i < etl_json_length(&rules); i++)
	{
		EtlJson rule = etl_json_item(&rules, i);

		values = values_of_rule(&rule);
	}
	if (values == NIL && etl_json_is(&custom, json_type_array))
		values = etl_yaml_texts(&custom);
	return values != NIL ? etl_distinct(values) : NIL;
}

/*
 * Returns the type for a "logicalType" of integer, string or timestamp, or for a number with a
 * format.  Any other gives ETL_TYPE_ANY: "number" and "object" can be held in types of several
 * kinds, and the caller resolves the rest as SQL names.
 */
static EtlType
type_of_logical_name(const char *name, const EtlJson *options)
{
	const char *format = etl_yaml_get_text(options, "format");
	EtlType type;

	if ((etl_is_word(name, "integer") || etl_is_word(name, "number")) &&
		type_of_number_format(format, &type))
		return type;
	if (etl_is_word(name, "integer"))
		return etl_type_sized(ETL_TYPE_INT, ETL_UNSTATED);
	if (etl_is_word(name, "string"))
		return etl_is_word(format, "uuid") ? etl_type(ETL_TYPE_UUID)
										   : etl_type_sized(ETL_TYPE_STRING, ETL_UNSTATED);

	/* Version 3.0 has only "date", and tells a timestamp by its format. */
	if (etl_is_word(name, "timestamp") ||
		(etl_is_word(name, "date") && format != NULL &&
		 (strpbrk(format, "Hh") != NULL || etl_is_word(format, "date-time"))))
		return etl_type_sized(ETL_TYPE_DATETIME, ETL_UNSTATED);
	return etl_type(ETL_TYPE_ANY);
}

/*
 * Applies "maxLength" and "timezone" of "logicalTypeOptions", where the type's name left them
 * open.
 */
static void
apply_options(EtlField *field, const EtlJson *options)
{
	EtlType *type = &field->type;

	if (type->kind == ETL_TYPE_STRING && type->size == ETL_UNSTATED)
	{
		type->size = etl_yaml_get_int(options, "maxLength", 0, ETL_UNSTATED);
		if (type->size == PG_INT32_MAX)
			type->size = ETL_UNBOUNDED;
	}
	if (etl_json_member(options, "timezone").value == NULL)
		return;
	if (type->kind == ETL_TYPE_DATETIME)
		type->kind = etl_yaml_get_bool(options, "timezone", false) ? ETL_TYPE_TIMESTAMPTZ
																   : ETL_TYPE_TIMESTAMP;
	else if (type->kind == ETL_TYPE_TIME && field->physical_type == NULL &&
			 etl_yaml_get_bool(options, "timezone", false))
		type->kind = ETL_TYPE_TIMETZ;
}

/*
 * Applies the custom property "etlanticType", in which an export states a size that SQL cannot
 * spell, such as no limit at all.  It only fills in an unstated size of the same kind of type.
 */
static void
apply_exact_size(EtlField *field, const EtlJson *property)
{
	const char *text = etl_odcs_custom_text(property, ETL_ODCS_EXACT_TYPE);
	EtlType exact;

	if (text != NULL && field->type.size == ETL_UNSTATED && field->type.kind != ETL_TYPE_ENUM &&
		etl_type_from_text(text, &exact) && exact.kind == field->type.kind)
		field->type = exact;
}

/*
 * Sets the field's type from its physical type if that is a known SQL name, and otherwise from
 * the property's "logicalType".
 */
static void
read_named_type(Builder *builder, EtlField *field, const EtlJson *property, const EtlJson *options)
{
	const char *physical = field->physical_type;
	const char *logical = etl_yaml_get_text(property, "logicalType");
	EtlMembers *members = &builder->members;

	if (physical != NULL &&
		etl_members_resolve_type(members, field, physical, builder->dialect, ETL_AS_PROMISED))
		return;
	etl_field_set_detail(field, ETL_ODCS_LOGICAL_TYPE,
						 builder->has_only_date && etl_is_word(logical, "date") ? ETL_ODCS_ANY_DATE
																				: logical);

	/* A type of the user's own that holds strings may be an enum as well as text. */
	if (logical != NULL && !(physical != NULL && etl_is_word(logical, "string")))
	{
		field->type = type_of_logical_name(logical, options);
		if (field->type.kind == ETL_TYPE_ANY && !etl_is_word(logical, "number") &&
			!etl_is_word(logical, "object"))
			etl_members_resolve_type(members, field, logical, builder->dialect, ETL_AS_PROMISED);
		field->physical_type = physical;
	}
}

/*
 * Adds the element's "properties" as children of "parent", and makes those that its options
 * list as "required" not null.
 */
static void
read_properties(Builder *builder, EtlField *parent, const EtlJson *element)
{
	EtlJson properties = etl_json_member(element, "properties");
	EtlJson options = etl_json_member(element, "logicalTypeOptions");
	ListCell *cell;

	for (int i = 0; i < etl_json_length(&properties); i++)
	{
		EtlJson property = etl_json_item(&properties, i);
		const char *name;
		EtlField *field;

		etl_json_note_keys(&property);
		name = etl_yaml_get_text(&property, "name");
		field =
			etl_members_add(&builder->members, parent, etl_odcs_stored_name(&property), &property);
		if (!etl_same_text(name, field->name))
			etl_field_set_detail(field, ETL_ODCS_NAME, name);
		read_property(builder, field, &property);
	}
	foreach(cell, etl_yaml_get_texts(&options, "required"))
	{
		EtlField *field = etl_members_find(&builder->members, parent, lfirst(cell));

		if (field != NULL)
			field->nullability = ETL_NOT_NULL;
	}
}

/*
 * Returns the items' type in an array's physical type such as "int4[]" or "array<int>", or
 * NULL.  That may be the only place that names it.
 */
static const char *
element_type_name(const char *array_type)
{
	size_t length = array_type != NULL ? strlen(array_type) : 0;

	if (length > 2 && strcmp(array_type + length - 2, "[]") == 0)
		return pnstrdup(array_type, length - 2);
	if (length > strlen("array<>") && pg_strncasecmp(array_type, "array<", strlen("array<")) == 0)
		return pnstrdup(array_type + strlen("array<"), length - strlen("array<>"));
	return NULL;
}

/*
 * Gives the field the type of a property: a list if it has "items", a struct if it has
 * "properties", and otherwise the type that it names.  Valid values are kept as a detail, and
 * make an enum where no physical type says otherwise.
 */
static void
read_type(Builder *builder, EtlField *field, const EtlJson *property)
{
	EtlJson options = etl_json_member(property, "logicalTypeOptions");
	EtlJson properties = etl_json_member(property, "properties");
	EtlJson items = etl_json_member(property, "items");
	List *values = valid_values(property, &options);
	const char *physical = etl_comment_of(etl_yaml_get_text(property, "physicalType"));
	const char *logical = etl_yaml_get_text(property, "logicalType");
	bool has_members = etl_json_length(&properties) > 0;

	if (physical != NULL)
		field->physical_type = physical;
	if (items.value != NULL || (has_members && etl_is_word(logical, "array")))
	{
		EtlField *element = etl_members_add(&builder->members, field, NULL, property);

		field->type = etl_type(ETL_TYPE_LIST);
		if (items.value != NULL)
		{
			element->physical_type = element_type_name(field->physical_type);
			read_property(builder, element, &items);
			return;
		}
		field = element;
	}
	if (has_members)
	{
		field->type = etl_type(ETL_TYPE_STRUCT);
		read_properties(builder, field, property);
		return;
	}
	read_named_type(builder, field, property, &options);
	apply_options(field, &options);
	apply_exact_size(field, property);

	if (values != NIL)
	{
		StringInfoData list;

		initStringInfo(&list);
		etl_json_put_strings(&list, NULL, values);
		etl_field_set_detail(field, ETL_ODCS_VALID_VALUES, pstrdup(list.data));
		pfree(list.data);
		if (etl_is_word(logical, "string")
				? field->physical_type == NULL || field->type.kind == ETL_TYPE_ANY
				: logical == NULL && field->type.kind == ETL_TYPE_ANY)
			field->type = (EtlType){
				.kind = ETL_TYPE_ENUM, .size = ETL_UNSTATED, .labels = etl_sorted_labels(values)};
	}
	if (field->type.kind == ETL_TYPE_ANY)
		etl_schema_add_limitation(builder->schema, ETL_UNTYPED_FIELDS);
}

/*
 * Fills a field from a property, and notes in the builder the keys that it belongs to.
 * Contracts that began in version 2 still say isNullable, isUnique and isPrimaryKey.
 */
static void
read_property(Builder *builder, EtlField *field, const EtlJson *property)
{
	EtlJson required = etl_json_member(property, "required");
	EtlJson nullable = etl_json_member(property, "isNullable");

	check_stack_depth();
	field->comment = etl_comment_of(etl_yaml_get_text(property, "description"));
	keep_quality_rules(field, property);

	if (etl_yaml_get_bool(property, "primaryKey",
						  etl_yaml_get_bool(property, "isPrimaryKey", false)))
		builder->key = etl_append_ranked(
			builder->key, etl_yaml_get_int(property, "primaryKeyPosition", -1, -1), field);
	if (etl_yaml_get_bool(property, "partitioned", false))
		builder->partition_key =
			etl_append_ranked(builder->partition_key,
							  etl_yaml_get_int(property, "partitionKeyPosition", -1, -1), field);
	if (etl_yaml_get_bool(property, "unique", etl_yaml_get_bool(property, "isUnique", false)))
		builder->unique = lappend(builder->unique, field);

	read_type(builder, field, property);
	keep_promises_about_rows(builder, field, property);
	if (builder->is_for_postgresql &&
		(etl_is_word(field->physical_type, "json") || etl_is_word(field->physical_type, "json[]")))
		etl_field_set_detail(field, ETL_ODCS_POSTGRESQL_TYPE, field->physical_type);
	if (required.value != NULL)
		field->nullability = etl_yaml_bool(&required) ? ETL_NOT_NULL : ETL_NULLABLE;
	else if (nullable.value != NULL)
		field->nullability = etl_yaml_bool(&nullable) ? ETL_NULLABLE : ETL_NOT_NULL;
}

/* Adds the primary key, unique constraints and partition key that read_property() has noted. */
static void
add_constraints(Builder *builder)
{
	EtlShape *shape = builder->schema->shape;
	List *key = etl_in_rank_order(builder->key);
	ListCell *cell;

	etl_state_primary_key(shape, NULL, key);
	foreach(cell, builder->unique)
	{
		/* The key already says so, and a table would have no second constraint for it. */
		if (list_length(key) != 1 || linitial(key) != lfirst(cell))
			etl_shape_add_key(shape, ETL_UNIQUE, NULL, list_make1(lfirst(cell)));
	}
	if (builder->partition_key != NIL)
		etl_shape_add_key(shape, ETL_PARTITION_KEY, NULL,
						  etl_in_rank_order(builder->partition_key));
}

/* Reads a contract in YAML or JSON, and adds a schema for each table that is asked for. */
void
etl_read_odcs(EtlReading *reading)
{
	EtlJson contract = etl_yaml_parse(reading->document, "odcs document", ETL_BAD_DOCUMENT);
	const char *id = etl_yaml_get_text(&contract, "id");
	const char *version = etl_yaml_get_text(&contract, "version");
	const char *standard = etl_yaml_get_text(&contract, "apiVersion");
	bool is_3_0 = standard != NULL && strstr(standard, "3.0") != NULL;
	EtlOdcsReferences references = {etl_odcs_tables(&contract)};
	bool names_no_server = etl_json_member(&contract, "servers").value == NULL;
	List *tables = etl_choose_tables(reading, list_copy(references.tables));
	ListCell *cell;

	foreach(cell, tables)
	{
		const EtlOdcsTable *table = lfirst(cell);
		EtlParsedSchema *schema = etl_reading_add_table(reading, &table->names, ETL_ALL_FACETS);
		EtlField *root = &schema->shape->root;
		EtlJson properties = etl_json_member(&table->json, "properties");
		Builder builder = {
			schema,		etl_members_of(schema->shape, etl_json_length(&properties)), table->dialect,
			is_3_0,		names_no_server || table->dialect == ETL_POSTGRES,			 table,
			&references};

		/* Not in the shape, so that a new version of the same schema has the same digest. */
		if (id != NULL || version != NULL)
			schema->provenance.source_revision =
				psprintf("%s@%s", id ? id : "", version ? version : "");
		etl_schema_add_limitation(schema, "A contract states no defaults, collations or checks.");
		if (table->servers_disagree && schema->namespace == NULL)
			etl_schema_add_limitation(schema, "The contract's servers name different schemas.");

		root->comment = etl_comment_of(etl_yaml_get_text(&table->json, "description"));
		etl_field_set_detail(root, ETL_ODCS_URI, table->uri);
		keep_quality_rules(root, &table->json);
		read_properties(&builder, root, &table->json);
		keep_promises_about_rows(&builder, root, &table->json);
		add_constraints(&builder);
	}
	if (!reading->was_accepted)
		etl_odcs_check_keys(&contract, reading->document, tables);
}
