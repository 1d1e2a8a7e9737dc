/* Whether a set of JSON values keeps within one keyword, such as "maximum" or "enum". */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "diff/inclusion_limits.h"

/* The most integers that are looked up one by one in an "enum". */
#define MAX_RANGE 1000

#define MAX_QUOTIENT_ERROR 1e-6

/* The upper end of a range of numbers.  A lower end is that of the negated numbers. */
typedef struct Bound
{
	long double value;
	bool is_exclusive;
} Bound;

/* Returns the bound of a set's numbers: the upper if "sign" is 1, the negated lower if it is -1. */
static Bound
bound_of(const EtlValueSet *set, int sign)
{
	Bound bound = {INFINITY};
	ListCell *cell;

	if (set->is_single)
		return (Bound){sign * etl_exact_number(set->value)};
	foreach(cell, set->all->schemas)
	{
		long double closed =
			sign * etl_exact_number(etl_keyword(lfirst(cell), sign > 0 ? "maximum" : "minimum"));
		long double open =
			sign * etl_exact_number(etl_keyword(lfirst(cell), sign > 0 ? "exclusiveMaximum"
																	   : "exclusiveMinimum"));

		if (closed < bound.value)
			bound = (Bound){closed};
		if (open <= bound.value)
			bound = (Bound){open, true};
	}
	if (set->kind == ETL_JSON_INTEGER)
		return (Bound){bound.is_exclusive ? ceill(bound.value) - 1 : floorl(bound.value)};
	bound.is_exclusive |= bound.value == floorl(bound.value);
	return bound;
}

static bool
within_bound(const EtlValueSet *set, const char *keyword, EtlJsonValue *limit)
{
	int sign = strstr(keyword, "aximum") != NULL ? 1 : -1;
	Bound bound = bound_of(set, sign);
	long double most = sign * etl_exact_number(limit);

	return bound.value < most || (bound.value == most && (bound.is_exclusive || *keyword != 'e'));
}

/*
 * Decimal fractions are not exact in binary, so the quotient may be off by its last digits.  One
 * that is so large that those hide its fraction proves nothing.
 */
static bool
is_multiple(long double number, long double factor)
{
	long double quotient = fabsl(number / factor);
	long double error = quotient * 4 * LDBL_EPSILON;

	if (number == floorl(number) && factor == floorl(factor))
		return fmodl(number, factor) == 0;
	return error < MAX_QUOTIENT_ERROR && fabsl(quotient - rintl(quotient)) <= error;
}

static bool
all_are_multiples(const EtlValueSet *set, long double factor)
{
	ListCell *cell;

	if (set->is_single)
		return is_multiple(etl_exact_number(set->value), factor);
	foreach(cell, set->all->schemas)
	{
		if (is_multiple(etl_exact_number(etl_keyword(lfirst(cell), "multipleOf")), factor))
			return true;
	}
	return set->kind == ETL_JSON_INTEGER && is_multiple(1, factor);
}

/* Returns the number of characters, items or properties of a value. */
static int
size_of(EtlJsonValue *value)
{
	int size = etl_count_of(value);

	if (json_object_is_type(value, json_type_object))
		return json_object_object_length(value);
	for (int i = 0; i < json_object_get_string_len(value); i++)
		size += (json_object_get_string(value)[i] & 0xC0) != 0x80;
	return size;
}

/* Returns the tightest value of a keyword such as "minLength" or "maxItems" that a set keeps to. */
long double
etl_size_limit(const EtlValueSet *set, const char *keyword)
{
	bool is_most = strncmp(keyword, "max", 3) == 0;
	bool is_array = set->kind == ETL_JSON_ARRAY;
	long double limit = is_most ? INFINITY : 0;
	ListCell *cell;

	if (set->is_single)
		return size_of(set->value);
	foreach(cell, set->all->schemas)
	{
		EtlJsonValue *schema = lfirst(cell);
		EtlJsonValue *named = etl_keyword(schema, "properties");
		long double stated = etl_exact_number(etl_keyword(schema, keyword));

		limit = is_most ? fminl(limit, stated) : fmaxl(limit, stated);
		if (is_most && is_array && etl_kinds_of_schema(etl_keyword(schema, "items")) == 0)
			limit = fminl(limit, etl_count_of(etl_keyword(schema, "prefixItems")));
		if (set->kind != ETL_JSON_OBJECT)
			continue;
		if (!is_most)
			limit = fmaxl(limit, etl_count_of(etl_keyword(schema, "required")));
		else if (etl_kinds_of_schema(etl_keyword(schema, "additionalProperties")) == 0 &&
				 etl_keyword(schema, "patternProperties") == NULL)
			limit = fminl(limit, size_of(named));
	}
	return limit;
}

/* Returns whether every object of a set has the property of this name. */
bool
etl_set_requires(EtlSchemaPair *pair, const EtlValueSet *set, EtlJsonValue *name)
{
	ListCell *cell;

	if (set->is_single)
		return name != NULL &&
			   json_object_object_get_ex(set->value, json_object_get_string(name), NULL);
	foreach(cell, set->all->schemas)
	{
		if (etl_list_has(pair, etl_keyword(lfirst(cell), "required"), name))
			return true;
	}
	return false;
}

/* Returns whether a set is a short range of integers, each of which is in the list. */
static bool
range_is_listed(EtlSchemaPair *pair, const EtlValueSet *set, EtlJsonValue *list)
{
	long double lowest = -bound_of(set, -1).value;
	long double count = bound_of(set, 1).value - lowest + 1;
	bool listed[MAX_RANGE] = {false};

	if (set->kind != ETL_JSON_INTEGER || !(count <= MAX_RANGE) ||
		!etl_take_steps(pair, etl_count_of(list)))
		return false;
	for (int i = 0; i < etl_count_of(list); i++)
	{
		long double offset = etl_exact_number(etl_item_of(list, i)) - lowest;

		if (offset >= 0 && offset < count && offset == floorl(offset))
			listed[(int) offset] = true;
	}
	for (int i = 0; i < count; i++)
	{
		if (!listed[i])
			return false;
	}
	return true;
}

/* Returns whether all numbers of one format, such as "int32", are also of another. */
static bool
format_widens(const char *from, const char *to)
{
	bool from_unsigned = *from == 'u';
	bool to_unsigned = *to == 'u';

	if (strncmp(from + from_unsigned, "int", 3) != 0 || strncmp(to + to_unsigned, "int", 3) != 0)
		return strcmp(to, "double") == 0 &&
			   (strcmp(from, "float") == 0 || strcmp(from, "int32") == 0);
	return from_unsigned >= to_unsigned &&
		   strtol(from + from_unsigned + 3, NULL, 10) < strtol(to + to_unsigned + 3, NULL, 10);
}

/* Judges "pattern" and "format", which are compared as text and never run. */
static EtlInclusion
within_text_rule(const EtlValueSet *set, const char *keyword, EtlJsonValue *limit)
{
	const char *text = json_object_get_string(limit);
	bool is_pattern = strcmp(keyword, "pattern") == 0;
	bool is_limited = set->is_single;
	ListCell *cell;

	if (text == NULL || (is_pattern && (*text == '\0' || strcmp(text, ".*") == 0)))
		return ETL_INCLUDED;
	foreach(cell, set->all->schemas)
	{
		const char *old = json_object_get_string(etl_keyword(lfirst(cell), keyword));

		if (old != NULL && (strcmp(old, text) == 0 || (!is_pattern && format_widens(old, text))))
			return ETL_INCLUDED;
		is_limited |= old != NULL && is_pattern;
	}
	return is_limited ? ETL_MAYBE_INCLUDED : ETL_NOT_INCLUDED;
}

static bool
items_are_unique(const EtlValueSet *set)
{
	ListCell *cell;

	foreach(cell, set->all->schemas)
	{
		if (json_object_get_boolean(etl_keyword(lfirst(cell), "uniqueItems")))
			return true;
	}
	return etl_size_limit(set, "maxItems") <= 1;
}

/* Returns the kinds of value whose size a keyword limits, or 0 for another keyword. */
static uint32
sized_kind(const char *keyword)
{
	if (strncmp(keyword, "min", 3) != 0 && strncmp(keyword, "max", 3) != 0)
		return 0;
	return strcmp(keyword + 3, "Length") == 0		? ETL_JSON_STRING
		   : strcmp(keyword + 3, "Items") == 0		? ETL_JSON_ARRAY
		   : strcmp(keyword + 3, "Properties") == 0 ? ETL_JSON_OBJECT
													: 0;
}

/*
 * Returns whether a set keeps within one keyword of the reader's schema.  A keyword that holds
 * schemas, or is for another kind of value, gives ETL_INCLUDED.
 */
EtlInclusion
etl_within_limit(EtlSchemaPair *pair, const EtlValueSet *set, const char *keyword,
				 EtlJsonValue *limit)
{
	bool is_number = (set->kind & ETL_JSON_NUMBER) != 0;
	bool holds = true;

	if (strcmp(keyword, "const") == 0)
		holds = set->is_single && etl_same_json(set->value, limit);
	else if (strcmp(keyword, "enum") == 0)
		holds = set->is_single ? etl_list_has(pair, limit, set->value)
							   : range_is_listed(pair, set, limit);
	else if (is_number && strstr(keyword, "imum") != NULL)
		holds = within_bound(set, keyword, limit);
	else if (is_number && strcmp(keyword, "multipleOf") == 0)
		holds = all_are_multiples(set, etl_exact_number(limit));
	else if (sized_kind(keyword) == set->kind)
		holds = keyword[1] == 'a' ? etl_size_limit(set, keyword) <= etl_exact_number(limit)
								  : etl_size_limit(set, keyword) >= etl_exact_number(limit);
	else if (set->kind == ETL_JSON_ARRAY && strcmp(keyword, "uniqueItems") == 0)
		holds = !json_object_get_boolean(limit) || items_are_unique(set);
	else if ((set->kind == ETL_JSON_STRING && strcmp(keyword, "pattern") == 0) ||
			 ((set->kind == ETL_JSON_STRING || is_number) && strcmp(keyword, "format") == 0))
		return within_text_rule(set, keyword, limit);
	return holds ? ETL_INCLUDED : ETL_NOT_INCLUDED;
}
