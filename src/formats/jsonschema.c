/*
 * The reader of the format "jsonschema", for drafts 4 to 2020-12.  It turns the facts about a
 * value into a field; jsonschema.h explains the steps.
 *
 * In the build functions, "at" is the place that errors name, and the Ancestor is the innermost
 * array or object that is being built.
 */
#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "formats/constants.h"
#include "formats/formats.h"
#include "formats/json_document.h"
#include "formats/jsonschema.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

/* A struct, list or map that is being built, and the schemas that it is built from. */
typedef struct Ancestor
{
	const struct Ancestor *parent;
	List *sources; /* sorted */
	const char *name;
} Ancestor;

/* Generators use "date-time" and "time" with and without an offset. */
static const EtlNamedType string_formats[] = {{"date-time", ETL_TYPE_DATETIME, ETL_UNSTATED},
											  {"date", ETL_TYPE_DATE, ETL_UNBOUNDED},
											  {"time", ETL_TYPE_TIME, ETL_UNSTATED},
											  {"duration", ETL_TYPE_INTERVAL, ETL_UNSTATED},
											  {"uuid", ETL_TYPE_UUID, ETL_UNBOUNDED},
											  {"uuid4", ETL_TYPE_UUID, ETL_UNBOUNDED},
											  {"binary", ETL_TYPE_BINARY, ETL_UNBOUNDED},
											  {"byte", ETL_TYPE_BINARY, ETL_UNBOUNDED},
											  {"base64", ETL_TYPE_BINARY, ETL_UNBOUNDED},
											  {"base64url", ETL_TYPE_BINARY, ETL_UNBOUNDED},
											  {NULL}};

static const EtlNamedType integer_formats[] = {
	{"int8", ETL_TYPE_INT, 8},	   {"int16", ETL_TYPE_INT, 16},	  {"int32", ETL_TYPE_INT, 32},
	{"int64", ETL_TYPE_INT, 64},   {"uint8", ETL_TYPE_UINT, 8},	  {"uint16", ETL_TYPE_UINT, 16},
	{"uint32", ETL_TYPE_UINT, 32}, {"uint64", ETL_TYPE_UINT, 64}, {NULL}};

static const EtlNamedType number_formats[] = {
	{"float", ETL_TYPE_FLOAT, 32}, {"double", ETL_TYPE_FLOAT, 64}, {NULL}};

static const char *const definition_sections[] = {"/$defs", "/definitions", "/components/schemas"};

static void build_field(EtlJsonSchema *reader, EtlField *field, EtlFacts *facts, const EtlJson *at,
						const Ancestor *ancestor);

/* Appends the JSON value of each schema in a rule to "sources", and returns the list. */
static List *
collect_sources(const EtlRule *rule, List *sources)
{
	ListCell *cell;

	check_stack_depth();
	if (rule == NULL)
		return sources;
	if (rule->kind == ETL_RULE_SCHEMA)
		return lappend(sources, rule->json.value);
	foreach(cell, rule->parts)
		sources = collect_sources(lfirst(cell), sources);
	return sources;
}

/* Orders list cells by the pointers that they hold. */
static int
compare_addresses(const ListCell *a, const ListCell *b)
{
	return ((uintptr_t) lfirst(a) > (uintptr_t) lfirst(b)) -
		   ((uintptr_t) lfirst(a) < (uintptr_t) lfirst(b));
}

/*
 * Records the rule's schemas in "self".  If an ancestor is built from exactly the same schemas,
 * makes the field a reference to it and returns true.  That a field and its parent both extend
 * one definition is not enough.
 */
static bool
refer_if_recursive(EtlField *field, const EtlRule *rule, Ancestor *self)
{
	List *all = collect_sources(rule, NIL);
	ListCell *cell;

	list_sort(all, compare_addresses);
	foreach(cell, all)
	{
		if (self->sources == NIL || llast(self->sources) != lfirst(cell))
			self->sources = lappend(self->sources, lfirst(cell));
	}
	for (const Ancestor *above = self->parent; above != NULL && all != NIL; above = above->parent)
	{
		if (list_length(above->sources) == list_length(self->sources) &&
			memcmp(above->sources->elements, self->sources->elements,
				   sizeof(ListCell) * list_length(self->sources)) == 0)
		{
			field->type =
				etl_type_named(ETL_TYPE_REFERENCE, above->name != NULL ? above->name : "#");
			return true;
		}
	}
	return false;
}

/* Adds and returns a child, which is nullable unless it is required. */
static EtlField *
add_field(EtlJsonSchema *reader, EtlField *parent, const char *name, bool required)
{
	return etl_add_stated_field(reader->schema->shape, parent, name, !required);
}

/* Makes the field a list, and builds its element from the schemas that apply to the items. */
static void
build_array(EtlJsonSchema *reader, EtlField *field, const EtlFacts *facts, const EtlJson *at,
			const Ancestor *self)
{
	EtlRule *rule = etl_rule_elements(reader, facts->array);
	EtlFacts element;

	field->type = etl_type_sized(ETL_TYPE_LIST, facts->max_items);
	etl_gather_facts(reader, rule, &element);
	build_field(reader, add_field(reader, field, NULL, true), &element, rule ? &rule->json : at,
				self);
}

/* Prefetches the schemas of the few properties after "index", if the list is long. */
static void
prefetch_properties(const List *properties, int index)
{
	for (int turns = etl_turns_to_prefetch(index, list_length(properties)); turns > 0; turns--)
	{
		const EtlRule *rule = ((EtlProperty *) list_nth(properties, index + turns))->rule;

		if (rule != NULL)
			etl_json_prefetch(rule->json.value, turns);
	}
}

/* Returns true if any of the properties has a schema, and is not only required by name. */
static bool
declares_any(const List *properties)
{
	ListCell *cell;

	foreach(cell, properties)
	{
		if (((EtlProperty *) lfirst(cell))->rule != NULL)
			return true;
	}
	return false;
}

/*
 * Builds an object: as a map if it declares no property but allows values for unnamed ones, as
 * JSON if it says nothing of its properties, and otherwise as a struct.
 */
static void
build_object(EtlJsonSchema *reader, EtlField *field, const EtlFacts *facts, const EtlJson *at,
			 const Ancestor *self)
{
	List *properties = etl_rule_properties(reader, facts->object);
	EtlRule *entries = etl_rule_entries(reader, facts->object);
	EtlFacts child;
	ListCell *cell;

	if (entries != NULL && !declares_any(properties))
	{
		etl_gather_facts(reader, entries, &child);
		if (child.kinds != 0)
		{
			field->type = etl_type(ETL_TYPE_MAP);
			add_field(reader, field, NULL, true)->type = etl_type(ETL_TYPE_STRING);
			build_field(reader, add_field(reader, field, NULL, true), &child, &entries->json, self);
			return;
		}
	}
	if (entries != NULL && !etl_json_is(&entries->json, json_type_boolean))
		etl_schema_add_limitation(reader->schema,
								  "Beside named properties, those without a name are not kept.");
	field->type = etl_type(properties != NIL || entries != NULL ? ETL_TYPE_STRUCT : ETL_TYPE_JSON);
	foreach(cell, properties)
	{
		const EtlProperty *property = lfirst(cell);

		prefetch_properties(properties, foreach_current_index(cell));
		etl_gather_facts(reader, property->rule, &child);
		if (child.kinds != 0 && (property->rule != NULL || property->required))
			build_field(reader, add_field(reader, field, property->name, property->required),
						&child, property->rule != NULL ? &property->rule->json : at, self);
	}
}

/*
 * Gives the field an integer type.  It has a width only if the format names one, or the bounds
 * are exactly those of a machine integer.  Other bounds are kept as details.
 */
static void
build_integer(EtlField *field, const EtlFacts *facts)
{
	if (facts->number_format != NULL &&
		etl_find_named_type(integer_formats, facts->number_format, &field->type))
		return;
	for (const EtlNamedType *type = integer_formats; type->name && isfinite(facts->maximum); type++)
	{
		double range = ldexp(1, type->size - (type->kind == ETL_TYPE_INT));

		if (facts->maximum == range - 1 &&
			facts->minimum == (type->kind == ETL_TYPE_INT ? -range : 0))
		{
			field->type = etl_type_sized(type->kind, type->size);
			return;
		}
	}
	field->type = etl_type_sized(ETL_TYPE_INT, ETL_UNSTATED);
	if (isfinite(facts->minimum))
		etl_field_set_detail(field, "jsonschema.minimum",
							 double_to_shortest_decimal(facts->minimum + 0.0));
	if (isfinite(facts->maximum))
		etl_field_set_detail(field, "jsonschema.maximum",
							 double_to_shortest_decimal(facts->maximum + 0.0));
}

/*
 * Gives the field an enum if the facts list values, else the type of a known format, else a
 * string.
 */
static void
build_string(EtlField *field, EtlFacts *facts)
{
	if (facts->has_labels)
	{
		field->type = etl_type_sized(ETL_TYPE_ENUM, ETL_UNSTATED);
		field->type.labels = etl_sorted_labels(facts->labels);
	}
	else if (facts->string_format == NULL ||
			 !etl_find_named_type(string_formats, facts->string_format, &field->type))
		field->type = etl_type_sized(ETL_TYPE_STRING, facts->max_length);
}

/* Gives the field the type and children for one kind of JSON value. */
static void
build_kind(EtlJsonSchema *reader, EtlField *field, EtlValueKind kind, EtlFacts *facts,
		   const EtlJson *at, const Ancestor *ancestor)
{
	Ancestor self = {ancestor, NIL, facts->definition};
	const char *format = NULL;

	switch (kind)
	{
		case ETL_VALUE_NULL:
			field->type = etl_type(ETL_TYPE_NULL);
			break;
		case ETL_VALUE_BOOLEAN:
			field->type = etl_type(ETL_TYPE_BOOLEAN);
			break;
		case ETL_VALUE_INTEGER:
			format = facts->number_format;
			build_integer(field, facts);
			break;
		case ETL_VALUE_NUMBER:
			format = facts->number_format;
			if (format == NULL || !etl_find_named_type(number_formats, format, &field->type))
				field->type = etl_type_sized(ETL_TYPE_DECIMAL, ETL_UNSTATED);
			break;
		case ETL_VALUE_STRING:
			format = facts->string_format;
			build_string(field, facts);
			break;
		case ETL_VALUE_ARRAY:
			if (!refer_if_recursive(field, facts->array, &self))
				build_array(reader, field, facts, at, &self);
			break;
		case ETL_VALUE_OBJECT:
			if (!refer_if_recursive(field, facts->object, &self))
				build_object(reader, field, facts, at, &self);
			break;
	}
	if (field->type.size == ETL_NO_LIMIT)
		field->type.size = ETL_UNBOUNDED;
	field->physical_type = format != NULL ? etl_annotated(etl_value_kinds.words[kind], format)
										  : etl_value_kinds.words[kind];
}

/*
 * Gives the field the type for a mask of kinds, or a union with one member for each if there
 * are several.  Null counts only if it stands alone, and "number" covers "integer".
 */
static void
build_kinds(EtlJsonSchema *reader, EtlField *field, uint32 kinds, EtlFacts *facts,
			const EtlJson *at, const Ancestor *ancestor)
{
	Assert((kinds & ~ETL_ANY_VALUE) == 0);
	if (kinds & ETL_VALUE(NUMBER))
		kinds &= ~ETL_VALUE(INTEGER);
	kinds &= ~ETL_VALUE(NULL);
	if ((kinds & (kinds - 1)) == 0)
	{
		build_kind(reader, field, kinds != 0 ? pg_rightmost_one_pos32(kinds) : ETL_VALUE_NULL,
				   facts, at, ancestor);
		return;
	}
	field->type = etl_type(ETL_TYPE_UNION);
	field->physical_type = "anyOf";
	for (int kind = 0; kind < etl_value_kinds.nwords; kind++)
	{
		EtlField *member;

		if (!(kinds & (1U << kind)))
			continue;
		member = add_field(reader, field, etl_value_kinds.words[kind], true);
		build_kind(reader, member, kind, facts, at, ancestor);
		etl_budget_charge_field(&reader->budget, at, member);
	}
}

/*
 * Fills a field from the facts about its value: type, children, nullability, comment and
 * default.
 */
static void
build_field(EtlJsonSchema *reader, EtlField *field, EtlFacts *facts, const EtlJson *at,
			const Ancestor *ancestor)
{
	uint32 kinds = etl_likely_kinds(facts);

	check_stack_depth();
	if (kinds != ETL_ANY_VALUE)
		build_kinds(reader, field, kinds, facts, at, ancestor);
	else
		field->type = facts->remote != NULL ? etl_type_named(ETL_TYPE_OPAQUE, facts->remote)
											: etl_type(ETL_TYPE_ANY);
	if (field->type.kind == ETL_TYPE_OPAQUE && field->nullability == ETL_NOT_NULL)
		field->nullability = ETL_NULLABILITY_UNSTATED;
	else if (kinds & ETL_VALUE(NULL))
		field->nullability = ETL_NULLABLE;
	if (field->type.size == ETL_UNSTATED && !reader->has_unstated_size)
	{
		reader->has_unstated_size = true;
		etl_schema_add_limitation(
			reader->schema, "The sizes of numbers and the precision of times are not stated.");
	}
	if (field->type.kind != ETL_TYPE_OPAQUE)
		etl_field_set_detail(field, "jsonschema.extends", facts->remote);
	field->comment = facts->description;
	field->expression =
		etl_constant_of_json(&facts->default_value, &field->type, ETL_BYTES_AS_TEXT);
	etl_budget_charge_field(&reader->budget, at, field);
}

/* Builds the field for the schema that is being read.  This is an EtlRootReader. */
static void
read_root_type(void *reader, EtlField *field, const EtlJson *json)
{
	EtlFacts facts;

	((EtlJsonSchema *) reader)->root_path = etl_field_path(field);
	etl_gather_facts(reader, etl_rule_of(json), &facts);
	if (facts.definition == NULL && json->parent != NULL)
		facts.definition = json->key;
	build_field(reader, field, &facts, json, NULL);
}

/* Returns the names under the document's "$defs", "definitions" and "components/schemas". */
static List *
definition_names(const EtlJson *root)
{
	List *names = NIL;

	for (size_t i = 0; i < lengthof(definition_sections); i++)
	{
		const EtlJson *section = etl_follow_pointer(root, definition_sections[i]);

		if (section == NULL)
			continue;
		for (EtlJsonMembers m = etl_json_members(section); etl_json_next(&m);)
			names = etl_append_text(names, m.member.key);
	}
	return names;
}

/*
 * Returns the schema that the reading's object names, or the root if there is none.  The object
 * is a definition's name, or a pointer such as "#/properties/lines/items".
 */
static const EtlJson *
pick_schema(const EtlReading *reading, const EtlJson *root)
{
	const char *object = reading->object;
	const EtlJson *found = NULL;

	if (object == NULL || strcmp(object, "#") == 0)
		return root;
	if (etl_after_prefix(object, "#/") != NULL)
		found = etl_follow_pointer(root, object + 1);
	for (size_t i = 0; i < lengthof(definition_sections) && found == NULL; i++)
	{
		const EtlJson *section = etl_follow_pointer(root, definition_sections[i]);

		if (section != NULL && etl_json_member(section, object).value != NULL)
			found = etl_json_keep(etl_json_member(section, object));
	}
	if (found == NULL)
		etl_reading_reject_object(reading, definition_names(root));
	return found;
}

static bool
has_member(const EtlJson *object, bool (*is_wanted)(const char *word))
{
	for (EtlJsonMembers m = etl_json_members(object); etl_json_next(&m);)
	{
		if (is_wanted(m.member.key))
			return true;
	}
	return false;
}

/*
 * Raises an error if the root says nothing of a value.  Any JSON object is a valid schema, but one
 * that only has definitions, or members of which none is a keyword, was probably passed by mistake.
 */
static void
require_content(const EtlReading *reading, const EtlJsonSchema *reader)
{
	const EtlJson *root = &reader->root;
	const EtlField *first = linitial(reader->schema->shape->fields);

	if (first->type.kind != ETL_TYPE_ANY || reading->object != NULL ||
		!etl_json_is(root, json_type_object) || json_object_object_length(root->value) == 0 ||
		has_member(root, etl_is_assertion_keyword))
		return;
	if (definition_names(root) != NIL)
		etl_reading_reject_object(reading, definition_names(root));
	if (!has_member(root, etl_is_schema_keyword))
		etl_json_error(root, "it states no type, properties or items");
}

/* Returns the number or year of the draft that the root names, or PG_INT32_MAX. */
static int
draft_of(const EtlJson *root)
{
	const char *uri =
		etl_json_is(root, json_type_boolean) ? NULL : etl_json_get_string(root, "$schema");
	const char *word = uri != NULL ? strstr(uri, "/draft") : NULL;

	if (word == NULL || word[6] == '\0' || !isdigit((unsigned char) word[7]))
		return PG_INT32_MAX;
	return (int) Min(strtol(word + 7, NULL, 10), PG_INT32_MAX);
}

/*
 * Reads a JSON Schema, or the part of it that the object names, and adds one schema to the
 * reading.
 */
void
etl_read_jsonschema(EtlReading *reading)
{
	List *references;
	EtlJsonSchema reader = {.schema = etl_reading_add_schema(
								reading, NULL, ETL_ALL_FACETS & ~ETL_FACET(ETL_FACET_DEFAULTS)),
							.root = etl_reading_unwrap_registry(reading, &references),
							.targets = etl_map_create(8),
							.budget = etl_budget_for(reading)};
	const EtlJson *json = pick_schema(reading, &reader.root);

	reader.references = references;
	reader.start = json;
	reader.draft = draft_of(&reader.root);
	reader.id_keyword = reader.draft == 4 ? "id" : "$id";
	reader.ref_stands_alone = reader.draft <= 7;
	etl_read_root(reader.schema, read_root_type, &reader, json);
	if (reader.schema->shape->fields != NIL)
		require_content(reading, &reader);
	etl_keep_assertions(&reader, json);
	if (etl_json_is(json, json_type_object))
		reader.schema->name = reader.schema->relation = etl_json_get_string(json, "title");
}
