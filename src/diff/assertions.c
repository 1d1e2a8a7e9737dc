/* Values, equality and conjunctions of JSON Schemas.  See assertions.h. */
#include "postgres.h"

#include <math.h>

#include "diff/assertions.h"
#include "miscadmin.h"

#define SHORT_LIST 16

/* Counts work, and returns false once the comparison has done all that it may. */
bool
etl_take_steps(EtlSchemaPair *pair, int steps)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	return (pair->steps_left -= steps) >= 0;
}

/* Returns a number, with more digits than a double has for an int64.  Anything else gives NaN. */
long double
etl_exact_number(EtlJsonValue *value)
{
	if (!json_object_is_type(value, json_type_int) && !json_object_is_type(value, json_type_double))
		return NAN;
	return strtold(json_object_get_string(value), NULL);
}

/* Returns the ETL_JSON bit of a value.  1.0 is an integer. */
uint32
etl_kind_of_value(EtlJsonValue *value)
{
	static const uint32 kinds[] = {
		[json_type_null] = ETL_JSON_NULL,		[json_type_boolean] = ETL_JSON_BOOLEAN,
		[json_type_double] = ETL_JSON_FRACTION, [json_type_int] = ETL_JSON_INTEGER,
		[json_type_object] = ETL_JSON_OBJECT,	[json_type_array] = ETL_JSON_ARRAY,
		[json_type_string] = ETL_JSON_STRING};
	uint32 kind = kinds[json_object_get_type(value)];

	if (kind == ETL_JSON_FRACTION && etl_exact_number(value) == floorl(etl_exact_number(value)))
		return ETL_JSON_INTEGER;
	return kind;
}

static uint32
kinds_of_name(EtlJsonValue *name)
{
	static const char *const names[] = {"null",	  "boolean", "integer", "number",
										"string", "array",	 "object"};

	for (size_t i = 0; i < lengthof(names); i++)
	{
		if (etl_same_text(names[i], json_object_get_string(name)))
			return (1U << i) == ETL_JSON_FRACTION ? ETL_JSON_NUMBER : 1U << i;
	}
	return 0;
}

/* Returns the kinds that a schema's own "type" allows, or none for the schema false. */
uint32
etl_kinds_of_schema(EtlJsonValue *schema)
{
	EtlJsonValue *type = etl_keyword(schema, "type");
	uint32 kinds = 0;

	if (json_object_is_type(schema, json_type_boolean) && !json_object_get_boolean(schema))
		return 0;
	if (!json_object_is_type(type, json_type_array))
		return type != NULL ? kinds_of_name(type) : ETL_JSON_ANY;
	for (int i = 0; i < etl_count_of(type); i++)
		kinds |= kinds_of_name(etl_item_of(type, i));
	return kinds;
}

/* Returns whether two values are equal.  Only outside arrays and objects does 1 equal 1.0. */
bool
etl_same_json(EtlJsonValue *a, EtlJsonValue *b)
{
	if (etl_kind_of_value(a) & ETL_JSON_NUMBER)
		return etl_exact_number(a) == etl_exact_number(b);
	return json_object_equal(a, b);
}

/* Returns whether an array has a value.  A long one is indexed, and must outlive the pair. */
bool
etl_list_has(EtlSchemaPair *pair, EtlJsonValue *list, EtlJsonValue *value)
{
	if (etl_count_of(list) > SHORT_LIST && value != NULL)
	{
		void **slot = etl_id_map_slot(pair->members, (uintptr_t) list);
		EtlJsonValue *found;

		if (*slot == NULL)
		{
			*slot = etl_map_create(etl_count_of(list));
			for (int i = 0; i < etl_count_of(list); i++)
			{
				if ((found = etl_item_of(list, i)) != NULL)
					*etl_map_slot(*slot, pstrdup(json_object_get_string(found))) = found;
			}
		}
		found = etl_map_get(*slot, json_object_get_string(value));
		if (found != NULL && etl_same_json(found, value))
			return true;
		if (found == NULL && json_object_is_type(value, json_type_string))
			return false;
	}
	etl_take_steps(pair, etl_count_of(list) / SHORT_LIST);
	for (int i = 0; i < etl_count_of(list); i++)
	{
		if (etl_same_json(etl_item_of(list, i), value))
			return true;
	}
	return false;
}

/* Returns the schema that an item of "$ref" leads to, or NULL if that is in another document. */
EtlJsonValue *
etl_reference_target(EtlJsonValue *document, EtlJsonValue *reference)
{
	return json_object_is_type(reference, json_type_int)
			   ? etl_item_of(document, json_object_get_int(reference))
			   : NULL;
}

/*
 * Compares two parts of schemas.  A pair of references that was followed before is taken to be
 * equal, unless the comparison that followed it failed; "holds" is that flag for this one.
 */
static bool
same_parts(EtlSchemaPair *pair, EtlJsonValue *a, EtlJsonValue *b, const char *key, bool *holds)
{
	if (!etl_take_steps(pair, 1))
		return false;
	if (json_object_is_type(a, json_type_int) && etl_same_text(key, "$ref"))
	{
		void **slot;

		if (!json_object_is_type(b, json_type_int))
			return false;
		slot = etl_id_map_slot(pair->compared,
							   etl_id_pair(json_object_get_int(a), json_object_get_int(b)));
		if (*slot != NULL && *(bool *) *slot)
			return true;
		*slot = holds;
		return same_parts(pair, etl_reference_target(pair->written, a),
						  etl_reference_target(pair->read, b), NULL, holds);
	}
	if (json_object_is_type(a, json_type_array) && json_object_is_type(b, json_type_array))
	{
		for (int i = 0; i < etl_count_of(a); i++)
		{
			if (!same_parts(pair, etl_item_of(a, i), etl_item_of(b, i), key, holds))
				return false;
		}
		return etl_count_of(a) == etl_count_of(b);
	}
	if (!json_object_is_type(a, json_type_object) || !json_object_is_type(b, json_type_object))
		return etl_same_json(a, b);
	if (json_object_object_length(a) != json_object_object_length(b))
		return false;
	for (struct lh_entry *m = etl_first_member(a); m != NULL; m = m->next)
	{
		EtlJsonValue *other;

		if (!json_object_object_get_ex(b, lh_entry_k(m), &other) ||
			!same_parts(pair, lh_entry_v(m), other, lh_entry_k(m), holds))
			return false;
	}
	return true;
}

/* Returns whether a part of each document says the same, through all its references. */
bool
etl_same_assertions(EtlSchemaPair *pair, EtlJsonValue *written, EtlJsonValue *read)
{
	bool *holds = palloc(sizeof(bool));

	*holds = true;
	*holds = same_parts(pair, written, read, NULL, holds);
	return *holds;
}

/* Adds a schema of this document to a conjunction, whose lists the caller must own. */
void
etl_all_of_add(EtlSchemaPair *pair, EtlAllOf *all, EtlJsonValue *document, EtlJsonValue *schema)
{
	EtlJsonValue *references = etl_keyword(schema, "$ref");
	EtlJsonValue *parts = etl_keyword(schema, "allOf");

	if (schema == NULL || !etl_take_steps(pair, 1 + list_length(all->schemas)) ||
		list_member_ptr(all->schemas, schema))
		return;
	all->schemas = lappend(all->schemas, schema);
	all->kinds &= etl_kinds_of_schema(schema);
	all->has_unread |= etl_keyword(schema, "not") != NULL || etl_keyword(schema, "if") != NULL;
	if (etl_count_of(etl_keyword(schema, "anyOf")) > 0)
		all->choices = lappend(all->choices, etl_keyword(schema, "anyOf"));
	if (etl_count_of(etl_keyword(schema, "oneOf")) > 0)
		all->choices = lappend(all->choices, etl_keyword(schema, "oneOf"));
	for (int i = 0; i < etl_count_of(references); i++)
	{
		EtlJsonValue *target = etl_reference_target(document, etl_item_of(references, i));

		all->has_unread |= target == NULL;
		etl_all_of_add(pair, all, document, target);
	}
	for (int i = 0; i < etl_count_of(parts); i++)
		etl_all_of_add(pair, all, document, etl_item_of(parts, i));
}

/*
 * Returns whether a conjunction lists its values, by "const" or "enum".  If so, sets *values to a
 * list that has at least all valid ones.
 */
bool
etl_all_of_values(EtlSchemaPair *pair, const EtlAllOf *all, List **values)
{
	EtlJsonValue *shortest = NULL;
	EtlJsonValue *constant;
	ListCell *cell;

	*values = NIL;
	foreach(cell, all->schemas)
	{
		EtlJsonValue *list = etl_keyword(lfirst(cell), "enum");

		if (json_object_object_get_ex(lfirst(cell), "const", &constant))
		{
			*values = (etl_kind_of_value(constant) & all->kinds) ? list_make1(constant) : NIL;
			return true;
		}
		if (json_object_is_type(list, json_type_array) &&
			(shortest == NULL || etl_count_of(list) < etl_count_of(shortest)))
			shortest = list;
	}
	etl_take_steps(pair, etl_count_of(shortest));
	for (int i = 0; i < etl_count_of(shortest); i++)
	{
		if (etl_kind_of_value(etl_item_of(shortest, i)) & all->kinds)
			*values = lappend(*values, etl_item_of(shortest, i));
	}
	return shortest != NULL;
}

/* Returns the schemas that surely apply to an object's property of this name, which is in UTF-8. */
List *
etl_all_of_property(const EtlAllOf *all, const char *name)
{
	List *schemas = NIL;
	ListCell *cell;

	foreach(cell, all->schemas)
	{
		EtlJsonValue *schema = etl_keyword(etl_keyword(lfirst(cell), "properties"), name);

		if (schema == NULL && etl_keyword(lfirst(cell), "patternProperties") == NULL)
			schema = etl_keyword(lfirst(cell), "additionalProperties");
		if (schema != NULL)
			schemas = lappend(schemas, schema);
	}
	return schemas;
}
