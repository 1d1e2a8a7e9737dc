/*
 * Merges the facts of two JSON Schemas.  Each function leaves its result in "a".
 *
 * Alternatives are merged kind by kind, never multiplied out, so the work is proportional to
 * the number of schemas that are read.
 */
#include "postgres.h"

#include "diff/lattice.h"
#include "formats/jsonschema.h"

/* Gives "a" the description, definition name and remote reference of "b" where it has none. */
static void
inherit_annotations(EtlFacts *a, const EtlFacts *b)
{
	a->description = etl_first_of(a->description, b->description);
	a->definition = etl_first_of(a->definition, b->definition);
	a->remote = etl_first_of(a->remote, b->remote);
}

/* Returns the labels of "b" that "a" has too. */
static List *
common_labels(const List *a, const List *b)
{
	return etl_labels_outside(b, etl_labels_outside(b, a));
}

/*
 * Merges facts "b" that hold only under a condition.  They can add optional properties and
 * items, but cannot narrow the value.
 */
void
etl_facts_add_conditional(EtlFacts *a, const EtlFacts *b)
{
	a->object = etl_rule_combine(ETL_RULE_ALL, a->object, etl_rule_maybe(b->object));
	a->array = etl_rule_combine(ETL_RULE_ALL, a->array, etl_rule_maybe(b->array));
}

/*
 * Widens the numeric facts of "a" to cover "b".  If "only_b_allows" is set, "a" allowed no number,
 * and simply takes those of "b".
 */
static void
unite_numbers(EtlFacts *a, const EtlFacts *b, bool only_b_allows)
{
	a->number_format = only_b_allows || etl_same_text(a->number_format, b->number_format)
						   ? b->number_format
						   : NULL;
	a->minimum = only_b_allows ? b->minimum : Min(a->minimum, b->minimum);
	a->maximum = only_b_allows ? b->maximum : Max(a->maximum, b->maximum);
}

/*
 * Widens the string facts of "a" to cover "b".  If "only_b_allows" is set, "a" allowed no string,
 * and simply takes those of "b".
 */
static void
unite_strings(EtlFacts *a, const EtlFacts *b, bool only_b_allows)
{
	a->string_format = only_b_allows || etl_same_text(a->string_format, b->string_format)
						   ? b->string_format
						   : NULL;
	a->has_labels = (only_b_allows || a->has_labels) && b->has_labels;
	a->labels = only_b_allows ? b->labels : list_concat(a->labels, b->labels);
	a->max_length = only_b_allows ? b->max_length : Max(a->max_length, b->max_length);
}

/*
 * Makes "a" describe a value for which "a" or "b" holds.  For each kind of value, only a side
 * that allows that kind contributes its limits.
 */
void
etl_facts_unite(EtlFacts *a, const EtlFacts *b)
{
	uint32 only_b = b->kinds & ~a->kinds;

	if (b->kinds & ETL_NUMERIC_VALUES)
		unite_numbers(a, b, !(a->kinds & ETL_NUMERIC_VALUES));
	if (b->kinds & ETL_VALUE(STRING))
		unite_strings(a, b, only_b & ETL_VALUE(STRING));
	if (b->kinds & ETL_VALUE(ARRAY))
	{
		bool only_b_allows = only_b & ETL_VALUE(ARRAY);

		a->array = only_b_allows ? b->array : etl_rule_combine(ETL_RULE_ANY, a->array, b->array);
		a->max_items = only_b_allows ? b->max_items : Max(a->max_items, b->max_items);
	}
	if (b->kinds & ETL_VALUE(OBJECT))
		a->object = only_b & ETL_VALUE(OBJECT)
						? b->object
						: etl_rule_combine(ETL_RULE_ANY, a->object, b->object);
	a->implied = etl_likely_kinds(a) | etl_likely_kinds(b);
	a->implied = a->implied == ETL_ANY_VALUE ? 0 : a->implied;
	a->kinds |= b->kinds;
	a->is_conditional |= b->is_conditional;
	inherit_annotations(a, b);
}

/*
 * Makes "a" describe a value for which both "a" and "b" hold.  A side that is conditional
 * narrows nothing.
 */
void
etl_facts_intersect(EtlFacts *a, const EtlFacts *b)
{
	if (a->is_conditional && b->is_conditional)
		etl_facts_unite(a, b);
	else if (b->is_conditional)
		etl_facts_add_conditional(a, b);
	else if (a->is_conditional)
	{
		EtlFacts conditional = *a;

		*a = *b;
		etl_facts_add_conditional(a, &conditional);
	}
	else
	{
		a->kinds &= b->kinds;
		a->implied |= b->implied;
		a->number_format = etl_first_of(a->number_format, b->number_format);
		a->minimum = Max(a->minimum, b->minimum);
		a->maximum = Min(a->maximum, b->maximum);
		a->string_format = etl_first_of(a->string_format, b->string_format);
		if (b->has_labels)
			a->labels = a->has_labels ? common_labels(a->labels, b->labels) : b->labels;
		a->has_labels |= b->has_labels;
		a->max_length = Min(a->max_length, b->max_length);
		a->max_items = Min(a->max_items, b->max_items);
		a->array = etl_rule_combine(ETL_RULE_ALL, a->array, b->array);
		a->object = etl_rule_combine(ETL_RULE_ALL, a->object, b->object);
		if (a->default_value.value == NULL)
			a->default_value = b->default_value;
		inherit_annotations(a, b);
	}
}
