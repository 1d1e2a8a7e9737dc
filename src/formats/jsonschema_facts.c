/*
 * Sums up the JSON Schemas that apply to one value as EtlFacts.  It follows references and
 * combinations such as "allOf", but does not descend into properties or items.
 */
#include "postgres.h"

#include <math.h>

#include "formats/json_document.h"
#include "formats/jsonschema.h"
#include "miscadmin.h"

/* Text that is scanned but not kept is charged to the budget at one byte in this many. */
#define BYTES_PER_STEP 16

/* In the order of the words below, which is that of strcmp(). */
typedef enum Keyword
{
	K_DYNAMIC_REF,
	K_RECURSIVE_REF,
	K_REF,
	K_ADDITIONAL_PROPERTIES,
	K_ALL_OF,
	K_ANY_OF,
	K_CONST,
	K_CONTENT_ENCODING,
	K_DEFAULT,
	K_DEPENDENCIES,
	K_DEPENDENT_SCHEMAS,
	K_DESCRIPTION,
	K_ELSE,
	K_ENUM,
	K_EXCLUSIVE_MAXIMUM,
	K_EXCLUSIVE_MINIMUM,
	K_FORMAT,
	K_ITEMS,
	K_MAX_ITEMS,
	K_MAX_LENGTH,
	K_MAXIMUM,
	K_MINIMUM,
	K_NULLABLE,
	K_ONE_OF,
	K_PATTERN_PROPERTIES,
	K_PREFIX_ITEMS,
	K_PROPERTIES,
	K_REQUIRED,
	K_THEN,
	K_TYPE,
	NUM_KEYWORDS
} Keyword;

/* clang-format off */
static const char *const keywords[NUM_KEYWORDS] = {
	"$dynamicRef", "$recursiveRef", "$ref", "additionalProperties", "allOf", "anyOf", "const",
	"contentEncoding", "default", "dependencies", "dependentSchemas", "description", "else", "enum",
	"exclusiveMaximum", "exclusiveMinimum", "format", "items", "maxItems", "maxLength", "maximum",
	"minimum", "nullable", "oneOf", "patternProperties", "prefixItems", "properties", "required",
	"then", "type"};
/* clang-format on */

static const char *const kind_words[] = {"null",   "boolean", "integer", "number",
										 "string", "array",	  "object"};

const EtlVocabulary etl_value_kinds = ETL_VOCABULARY("type", kind_words);

/* The keywords of one schema, found in one pass over it. */
typedef struct Keywords
{
	const EtlJson *schema;
	uint32 present;
	EtlJsonValue *values[NUM_KEYWORDS];
} Keywords;

StaticAssertDecl(NUM_KEYWORDS <= 32, "Keywords.present needs a bit for each keyword");

#define BIT(keyword) (1U << (keyword))

static const EtlFacts no_facts = {.kinds = ETL_ANY_VALUE,
								  .minimum = -INFINITY,
								  .maximum = INFINITY,
								  .max_length = ETL_NO_LIMIT,
								  .max_items = ETL_NO_LIMIT};

static void gather_schema(EtlJsonSchema *reader, const EtlJson *json, EtlFacts *facts);

/* Compares a word with an entry of "keywords" for bsearch().  Most differ in the first byte. */
static int
compare_keywords(const void *word, const void *entry)
{
	const char *keyword = *(const char *const *) entry;
	int order = *(const unsigned char *) word - *keyword;

	return order != 0 ? order : strcmp(word, keyword);
}

/*
 * Fills "found" with the keywords of a schema.  Up to draft 7, a "$ref" hides all beside it but
 * the description, the default and "nullable".
 */
static void
find_keywords(EtlJsonSchema *reader, const EtlJson *json, Keywords *found)
{
	size_t steps = 0;

	for (EtlJsonMembers m = etl_json_members(json); etl_json_next(&m);)
	{
		const char *const *entry =
			bsearch(m.member.key, keywords, NUM_KEYWORDS, sizeof(char *), compare_keywords);

		steps += 1 + strlen(m.member.key) / BYTES_PER_STEP;
		if (entry != NULL && (m.member.value != NULL || entry == &keywords[K_CONST]))
		{
			found->present |= BIT(entry - keywords);
			found->values[entry - keywords] = m.member.value;
			steps += json_object_get_string_len(m.member.value) / BYTES_PER_STEP;
		}
	}
	etl_budget_charge(&reader->budget, json, steps);
	if (reader->ref_stands_alone && (found->present & BIT(K_REF)))
		found->present &= BIT(K_REF) | BIT(K_DESCRIPTION) | BIT(K_DEFAULT) | BIT(K_NULLABLE);
}

/* If the schema has this keyword, sets *json to its value and returns true. */
static bool
get_keyword(const Keywords *found, Keyword keyword, EtlJson *json)
{
	if (!(found->present & BIT(keyword)))
		return false;
	*json = (EtlJson){found->values[keyword], found->schema, keywords[keyword]};
	return true;
}

/* Returns true if the value is a JSON number. */
static bool
is_number(const EtlJson *json)
{
	return etl_json_is(json, json_type_int) || etl_json_is(json, json_type_double);
}

/* Returns the value of a JSON number.  Any other value is an error. */
static double
number_of(const EtlJson *json)
{
	if (!is_number(json))
		etl_json_error(json, "expected a number");
	return json_object_get_double(json->value);
}

/* Returns a "maxLength" or "maxItems", capped at ETL_NO_LIMIT.  A negative one is an error. */
static int32
limit_of(const EtlJson *json)
{
	double limit = number_of(json);

	if (!(limit >= 0))
		etl_json_error(json, "a limit cannot be negative");
	return (int32) Min(limit, ETL_NO_LIMIT);
}

/*
 * Returns the highest integer that a schema allows if "sign" is 1, or the lowest if it is -1,
 * or an infinity if there is no bound.  Draft 4 marks a bound as exclusive with a boolean, and
 * later drafts give the exclusive bound as a number.
 */
static double
read_bound(const Keywords *found, Keyword inclusive, Keyword exclusive, double sign)
{
	EtlJson json;
	double bound = get_keyword(found, inclusive, &json) ? sign * number_of(&json) : INFINITY;

	Assert(sign == 1 || sign == -1);
	if (get_keyword(found, exclusive, &json))
	{
		if (!etl_json_is(&json, json_type_boolean))
			bound = Min(bound, ceil(sign * number_of(&json)) - 1);
		else if (etl_json_bool(&json))
			bound = ceil(bound) - 1;
	}
	return sign * floor(bound);
}

/* Adds the kind of one value of an "enum" or "const" to the facts, and a string to their labels. */
static void
allow_value(EtlJsonSchema *reader, const EtlJson *value, EtlFacts *facts)
{
	static const uint32 kinds[] = {
		[json_type_null] = ETL_VALUE(NULL),		 [json_type_boolean] = ETL_VALUE(BOOLEAN),
		[json_type_double] = ETL_NUMERIC_VALUES, [json_type_int] = ETL_VALUE(INTEGER),
		[json_type_object] = ETL_VALUE(OBJECT),	 [json_type_array] = ETL_VALUE(ARRAY),
		[json_type_string] = ETL_VALUE(STRING)};

	etl_budget_charge(&reader->budget, value, json_object_get_string_len(value->value));
	facts->kinds |= kinds[json_object_get_type(value->value)];
	if (etl_json_is(value, json_type_string))
		facts->labels = etl_append_text(facts->labels, etl_json_string(value));
}

/* Sets the kinds and labels that "const", "enum" and "type" allow. */
static void
read_kinds(EtlJsonSchema *reader, const Keywords *found, EtlFacts *facts)
{
	EtlJson json;

	if (found->present & (BIT(K_CONST) | BIT(K_ENUM)))
	{
		facts->kinds = 0;
		facts->has_labels = true;
		if (get_keyword(found, K_CONST, &json))
			allow_value(reader, &json, facts);
		else if (get_keyword(found, K_ENUM, &json))
		{
			for (int i = 0; i < etl_json_length(&json); i++)
			{
				EtlJson value = etl_json_item(&json, i);

				allow_value(reader, &value, facts);
			}
		}
	}
	if (get_keyword(found, K_TYPE, &json))
	{
		uint32 kinds = etl_json_is(&json, json_type_array)
						   ? etl_json_get_mask(found->schema, "type", &etl_value_kinds)
						   : 1U << etl_json_word(&json, &etl_value_kinds);

		if (etl_json_is(&json, json_type_array))
			etl_budget_charge(&reader->budget, &json, etl_json_length(&json));
		facts->kinds &= kinds & ETL_VALUE(NUMBER) ? kinds | ETL_NUMERIC_VALUES : kinds;
	}
}

/*
 * Fills the facts from the keywords that describe the value itself, and notes whether the
 * schema has keywords for items or properties.
 */
static void
read_assertions(EtlJsonSchema *reader, const Keywords *found, EtlFacts *facts)
{
	EtlJson json;

	read_kinds(reader, found, facts);
	facts->minimum = read_bound(found, K_MINIMUM, K_EXCLUSIVE_MINIMUM, -1);
	facts->maximum = read_bound(found, K_MAXIMUM, K_EXCLUSIVE_MAXIMUM, 1);
	if (get_keyword(found, K_FORMAT, &json) || get_keyword(found, K_CONTENT_ENCODING, &json))
		facts->number_format = facts->string_format = etl_json_string(&json);
	if (get_keyword(found, K_MAX_LENGTH, &json))
		facts->max_length = limit_of(&json);
	if (get_keyword(found, K_MAX_ITEMS, &json))
		facts->max_items = limit_of(&json);
	if (get_keyword(found, K_DESCRIPTION, &json))
		facts->description = etl_json_string(&json);
	get_keyword(found, K_DEFAULT, &facts->default_value);
	if (found->present & (BIT(K_ITEMS) | BIT(K_PREFIX_ITEMS)))
	{
		facts->array = etl_rule_of(found->schema);
		facts->implied |= ETL_VALUE(ARRAY);
	}
	if (found->present & (BIT(K_PROPERTIES) | BIT(K_REQUIRED) | BIT(K_ADDITIONAL_PROPERTIES) |
						  BIT(K_PATTERN_PROPERTIES)))
	{
		facts->object = etl_rule_of(found->schema);
		facts->implied |= ETL_VALUE(OBJECT);
	}
}

/*
 * Narrows the facts by those of the schema that a reference leads to.  A reference to another
 * document is only noted, and one that leads back to itself is an error.
 */
static void
follow_ref(EtlJsonSchema *reader, const EtlJson *ref, EtlFacts *facts)
{
	EtlRefTarget *target = etl_resolve_ref(reader, ref);
	EtlFacts referred;

	if (target->json == NULL)
	{
		facts->remote = etl_first_of(facts->remote, etl_json_string(ref));
		etl_schema_add_limitation(reader->schema, "References to other documents are not read.");
		return;
	}
	if (target->is_open)
		etl_json_error(ref, "\"%s\" leads back to itself, with no property or item between",
					   etl_json_string(ref));
	target->is_open = true;
	gather_schema(reader, target->json, &referred);
	target->is_open = false;
	facts->definition = etl_first_of(facts->definition, target->name);
	etl_facts_intersect(facts, &referred);
}

/*
 * Narrows the facts by a list of schemas, of which all hold ("allOf") if "needs_all" is set,
 * and otherwise at least one ("anyOf", "oneOf").
 */
static void
read_schema_list(EtlJsonSchema *reader, const EtlJson *list, bool needs_all, EtlFacts *facts)
{
	EtlFacts together = no_facts;

	if (etl_json_length(list) == 0)
		etl_json_error(list, "expected at least one schema");
	for (int i = 0; i < etl_json_length(list); i++)
	{
		EtlFacts part;

		gather_schema(reader, etl_json_keep(etl_json_item(list, i)), i == 0 ? &together : &part);
		if (i > 0 && needs_all)
			etl_facts_intersect(&together, &part);
		else if (i > 0)
			etl_facts_unite(&together, &part);
	}
	etl_facts_intersect(facts, &together);
}

/* Adds the properties and items of a schema that holds only under a condition, as optional ones. */
static void
read_conditional(EtlJsonSchema *reader, const EtlJson *json, EtlFacts *facts)
{
	EtlFacts conditional;

	/* "dependencies" can also hold a list of names. */
	if (etl_json_is(json, json_type_array))
	{
		etl_budget_charge(&reader->budget, json, 0);
		return;
	}
	gather_schema(reader, etl_json_keep(*json), &conditional);
	etl_facts_add_conditional(facts, &conditional);
	etl_schema_add_limitation(reader->schema,
							  "Conditions are not weighed: what they add is read as optional.");
}

/*
 * Merges into the facts those of the schemas that this one refers to, combines or applies under
 * a condition.  Then applies OpenAPI's "nullable".
 */
static void
read_applicators(EtlJsonSchema *reader, const Keywords *found, EtlFacts *facts)
{
	EtlJson json;

	if (get_keyword(found, K_REF, &json) || get_keyword(found, K_DYNAMIC_REF, &json) ||
		get_keyword(found, K_RECURSIVE_REF, &json))
		follow_ref(reader, &json, facts);
	if (get_keyword(found, K_ALL_OF, &json))
		read_schema_list(reader, etl_json_keep(json), true, facts);
	if (get_keyword(found, K_ANY_OF, &json))
		read_schema_list(reader, etl_json_keep(json), false, facts);
	if (get_keyword(found, K_ONE_OF, &json))
		read_schema_list(reader, etl_json_keep(json), false, facts);
	if (get_keyword(found, K_THEN, &json))
		read_conditional(reader, &json, facts);
	if (get_keyword(found, K_ELSE, &json))
		read_conditional(reader, &json, facts);
	if (get_keyword(found, K_DEPENDENT_SCHEMAS, &json) || get_keyword(found, K_DEPENDENCIES, &json))
	{
		for (EtlJsonMembers m = etl_json_members(etl_json_keep(json)); etl_json_next(&m);)
			read_conditional(reader, &m.member, facts);
	}

	/* OpenAPI 3.0 */
	if (get_keyword(found, K_NULLABLE, &json) && json_object_get_boolean(json.value))
	{
		facts->kinds |= ETL_VALUE(NULL);
		facts->implied |= facts->implied != 0 ? ETL_VALUE(NULL) : 0;
	}
}

/* Overwrites *facts with those of one schema, which is an object or a boolean. */
static void
gather_schema(EtlJsonSchema *reader, const EtlJson *json, EtlFacts *facts)
{
	Keywords found = {.schema = json};

	check_stack_depth();
	*facts = no_facts;
	if (etl_json_is(json, json_type_boolean))
	{
		etl_budget_charge(&reader->budget, json, 0);
		facts->kinds = etl_json_bool(json) ? ETL_ANY_VALUE : 0;
		return;
	}
	if (!etl_json_is(json, json_type_object))
		etl_json_error(json, "a schema must be an object or a boolean");
	if (++reader->depth > ETL_MAX_JSON_DEPTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("references are nested more than %d levels deep", ETL_MAX_JSON_DEPTH),
				errdetail("The limit is passed at %s.", etl_json_place(json)));
	find_keywords(reader, json, &found);
	read_assertions(reader, &found, facts);
	read_applicators(reader, &found, facts);
	reader->depth--;

	/* Each schema around this one may copy its labels. */
	if (facts->labels != NIL)
		etl_budget_charge(&reader->budget, json, sizeof(ListCell) * list_length(facts->labels));
}

/* Overwrites *facts with those of all schemas in a rule.  A NULL rule allows any value. */
void
etl_gather_facts(EtlJsonSchema *reader, const EtlRule *rule, EtlFacts *facts)
{
	Assert(rule == NULL || (rule->kind == ETL_RULE_SCHEMA) == (rule->parts == NIL));
	check_stack_depth();
	if (rule == NULL)
		*facts = no_facts;
	else if (rule->kind == ETL_RULE_SCHEMA)
		gather_schema(reader, &rule->json, facts);
	else
	{
		etl_gather_facts(reader, linitial(rule->parts), facts);
		facts->is_conditional |= rule->kind == ETL_RULE_MAYBE;
		for (int i = 1; i < list_length(rule->parts); i++)
		{
			EtlFacts part;

			etl_gather_facts(reader, list_nth(rule->parts, i), &part);
			if (rule->kind == ETL_RULE_ALL)
				etl_facts_intersect(facts, &part);
			else
				etl_facts_unite(facts, &part);
		}
	}
}
