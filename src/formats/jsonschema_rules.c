/*
 * Builds rules, which are combinations of JSON Schemas, and derives from the rule for an object
 * or array the rules for its properties and items.
 */
#include "postgres.h"

#include "formats/json_document.h"
#include "formats/jsonschema.h"
#include "miscadmin.h"

/* An object's EtlProperty entries, in the order of first appearance and by name. */
typedef struct Properties
{
	List *in_order;
	EtlMap *by_name;
} Properties;

typedef EtlRule *(*Projection)(EtlJsonSchema *reader, const EtlJson *schema);

/* Returns a new rule that consists of one schema. */
EtlRule *
etl_rule_of(const EtlJson *json)
{
	EtlRule *rule = palloc(sizeof(EtlRule));

	*rule = (EtlRule){ETL_RULE_SCHEMA, NIL, *json};
	return rule;
}

/* Returns a new rule of this kind with one part, which may be NULL.  Errors will name "place". */
static EtlRule *
rule_with_part(EtlRuleKind kind, EtlRule *part, const EtlJson *place)
{
	EtlRule *rule = etl_rule_of(place);

	rule->kind = kind;
	rule->parts = list_make1(part);
	return rule;
}

/* Returns a rule by which "rule" holds only under some condition.  NULL stays NULL. */
EtlRule *
etl_rule_maybe(EtlRule *rule)
{
	return rule == NULL || rule->kind == ETL_RULE_MAYBE
			   ? rule
			   : rule_with_part(ETL_RULE_MAYBE, rule, &rule->json);
}

/*
 * Returns the rule by which both of two rules hold (ETL_RULE_ALL) or either does
 * (ETL_RULE_ANY).  NULL is the rule that allows everything.  It may append to "first", which
 * the caller must own.
 */
EtlRule *
etl_rule_combine(EtlRuleKind kind, EtlRule *first, EtlRule *second)
{
	Assert(kind == ETL_RULE_ALL || kind == ETL_RULE_ANY);
	if (kind == ETL_RULE_ALL ? first == NULL || second == NULL : first == second)
		return first != NULL ? first : second;
	if (first == NULL || first->kind != kind)
		first = rule_with_part(kind, first, first != NULL ? &first->json : &second->json);
	first->parts = lappend(first->parts, second);
	return first;
}

/* Returns the property of this name, and appends an empty one if it is new. */
static EtlProperty *
find_or_add_property(Properties *properties, const char *name)
{
	const char *copy = pstrdup(name); /* close to the others, unlike a key in the tree */
	void **slot = etl_map_slot(properties->by_name, copy);

	if (*slot == NULL)
	{
		EtlProperty *property = *slot = palloc0(sizeof(EtlProperty));

		property->name = copy;
		properties->in_order = lappend(properties->in_order, property);
	}
	return *slot;
}

/*
 * Returns the properties that one schema declares or requires.  One that is only required has
 * no rule.
 */
static Properties
properties_of_schema(EtlJsonSchema *reader, const EtlJson *schema)
{
	EtlJsonMembers m = etl_json_members(etl_json_keep(etl_json_member(schema, "properties")));
	EtlJson required = etl_json_member(schema, "required");
	Properties properties = {
		NIL, etl_map_create(m.next ? json_object_object_length(m.member.parent->value) : 0)};

	while (etl_json_next(&m))
	{
		etl_budget_charge(&reader->budget, &m.member, strlen(m.member.key));
		find_or_add_property(&properties, m.member.key)->rule = etl_rule_of(&m.member);
	}
	for (int i = 0; i < etl_json_length(&required); i++)
	{
		EtlJson item = etl_json_item(&required, i);
		const char *name = etl_json_string(&item);

		etl_budget_charge(&reader->budget, &item, strlen(name));
		find_or_add_property(&properties, name)->required = 1;
	}
	return properties;
}

/*
 * Returns the properties of all schemas in a rule, merged by name.  One that only some
 * alternatives declare is conditional, and one that only some require is optional.
 */
static Properties
properties_of(EtlJsonSchema *reader, const EtlRule *rule)
{
	Properties merged = {0};
	int needed;
	ListCell *part;
	ListCell *cell;

	check_stack_depth();
	if (rule == NULL)
		return merged;
	if (rule->kind == ETL_RULE_SCHEMA)
		return properties_of_schema(reader, &rule->json);
	merged.by_name = etl_map_create(8);
	foreach(part, rule->parts)
	{
		List *declared = properties_of(reader, lfirst(part)).in_order;

		foreach(cell, declared)
		{
			const EtlProperty *found = lfirst(cell);
			EtlProperty *property = find_or_add_property(&merged, found->name);

			etl_budget_charge(&reader->budget, &rule->json, sizeof(EtlProperty));
			property->required += found->required;
			if (found->rule != NULL)
				property->rule = property->declared++ == 0
									 ? found->rule
									 : etl_rule_combine(rule->kind, property->rule, found->rule);
		}
	}

	/* One part of ALL is enough, ANY needs every part, and the one part of MAYBE is too few. */
	needed =
		rule->kind == ETL_RULE_ALL ? 1 : list_length(rule->parts) + (rule->kind != ETL_RULE_ANY);
	foreach(cell, merged.in_order)
	{
		EtlProperty *property = lfirst(cell);

		property->required = property->required >= needed;
		if (property->declared < needed)
			property->rule = etl_rule_maybe(property->rule);
	}
	return merged;
}

/*
 * Returns the rule for a part of a value, from the rule for the whole.  It applies "part_of" to
 * each schema, and combines the results as the schemas were combined.
 */
static EtlRule *
project(EtlJsonSchema *reader, const EtlRule *rule, Projection part_of)
{
	EtlRule *projected;

	check_stack_depth();
	if (rule == NULL)
		return NULL;
	if (rule->kind == ETL_RULE_SCHEMA)
		return part_of(reader, &rule->json);
	projected = project(reader, linitial(rule->parts), part_of);
	for (int i = 1; i < list_length(rule->parts); i++)
		projected = etl_rule_combine(rule->kind, projected,
									 project(reader, list_nth(rule->parts, i), part_of));
	return rule->kind == ETL_RULE_MAYBE ? etl_rule_maybe(projected) : projected;
}

/* Returns "choices" with the schema as one more alternative.  Here NULL means none so far. */
static EtlRule *
add_choice(EtlRule *choices, const EtlJson *schema)
{
	return choices == NULL ? etl_rule_of(schema)
						   : etl_rule_combine(ETL_RULE_ANY, choices, etl_rule_of(schema));
}

/*
 * Returns the rule for the items of an array that one schema describes, or NULL if it has none.
 * A tuple is read as a list whose elements have any of its types.
 */
static EtlRule *
elements_of(EtlJsonSchema *reader, const EtlJson *schema)
{
	EtlJson items = etl_json_member(schema, "items");
	bool is_old_tuple = etl_json_is(&items, json_type_array);
	EtlJson *tuple = etl_json_keep(is_old_tuple ? items : etl_json_member(schema, "prefixItems"));
	EtlJson rest = is_old_tuple ? etl_json_member(schema, "additionalItems") : items;
	EtlRule *choices = NULL;

	for (int i = 0; i < etl_json_length(tuple); i++)
	{
		EtlJson item = etl_json_item(tuple, i);

		choices = add_choice(choices, &item);
	}
	if (choices != NULL)
		etl_schema_add_limitation(reader->schema, "The positions in a tuple are not kept.");
	return rest.value != NULL ? add_choice(choices, &rest) : choices;
}

/*
 * Returns the rule for the values of the properties that one schema does not name, from
 * "patternProperties" and "additionalProperties", or NULL if it says nothing of them.
 */
static EtlRule *
entries_of(EtlJsonSchema *reader, const EtlJson *schema)
{
	EtlJson *patterns = etl_json_keep(etl_json_member(schema, "patternProperties"));
	EtlJson others = etl_json_member(schema, "additionalProperties");
	EtlRule *choices = NULL;

	for (EtlJsonMembers m = etl_json_members(patterns); etl_json_next(&m);)
	{
		etl_budget_charge(&reader->budget, &m.member, strlen(m.member.key));
		choices = add_choice(choices, &m.member);
	}
	if (others.value == NULL ||
		(etl_json_is(&others, json_type_boolean) && etl_json_bool(&others) && choices == NULL))
		return choices;
	return add_choice(choices, &others);
}

/* Returns the named properties under an object's rule, as a list of EtlProperty. */
List *
etl_rule_properties(EtlJsonSchema *reader, const EtlRule *rule)
{
	return properties_of(reader, rule).in_order;
}

/* Returns the rule for the items under an array's rule, or NULL if there is none. */
EtlRule *
etl_rule_elements(EtlJsonSchema *reader, const EtlRule *rule)
{
	return project(reader, rule, elements_of);
}

/* Returns the rule for the unnamed properties under an object's rule, or NULL if there is none. */
EtlRule *
etl_rule_entries(EtlJsonSchema *reader, const EtlRule *rule)
{
	return project(reader, rule, entries_of);
}
