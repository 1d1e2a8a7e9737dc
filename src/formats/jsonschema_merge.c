/*
 * Merging the facts of two schemas.  Alternatives are merged kind by kind, never
 * multiplied out, so the work is proportional to the number of schemas visited.
 */
#include "postgres.h"

#include "diff/lattice.h"
#include "formats/jsonschema.h"

static void
inherit_annotations(EtlFacts *a, const EtlFacts *b)
{
	a->description = etl_first_of(a->description, b->description);
	a->definition = etl_first_of(a->definition, b->definition);
	a->remote = etl_first_of(a->remote, b->remote);
}

static List *
common_labels(const List *a, const List *b)
{
	return etl_labels_outside(b, etl_labels_outside(b, a));
}

/* What holds only under a condition can add optional children, but cannot narrow a value. */
void
etl_facts_allow_for(EtlFacts *a, const EtlFacts *b)
{
	a->object = etl_rule_combine(ETL_RULE_ALL, a->object, etl_rule_maybe(b->object));
	a->array = etl_rule_combine(ETL_RULE_ALL, a->array, etl_rule_maybe(b->array));
}

static void
join_numbers(EtlFacts *a, const EtlFacts *b, bool take)
{
	a->number_format =
		take || etl_same_text(a->number_format, b->number_format) ? b->number_format : NULL;
	a->minimum = take ? b->minimum : Min(a->minimum, b->minimum);
	a->maximum = take ? b->maximum : Max(a->maximum, b->maximum);
}

static void
join_strings(EtlFacts *a, const EtlFacts *b, bool take)
{
	a->string_format =
		take || etl_same_text(a->string_format, b->string_format) ? b->string_format : NULL;
	a->has_labels = (take || a->has_labels) && b->has_labels;
	a->labels = take ? b->labels : list_concat(a->labels, b->labels);
	a->max_length = take ? b->max_length : Max(a->max_length, b->max_length);
}

/* One of the two holds.  Of each kind of value, only a side that allows it has a say. */
void
etl_facts_join(EtlFacts *a, const EtlFacts *b)
{
	uint32 only_b = b->kinds & ~a->kinds;

	if (b->kinds & ETL_NUMERIC_VALUES)
		join_numbers(a, b, !(a->kinds & ETL_NUMERIC_VALUES));
	if (b->kinds & ETL_VALUE(STRING))
		join_strings(a, b, only_b & ETL_VALUE(STRING));
	if (b->kinds & ETL_VALUE(ARRAY))
	{
		bool take = only_b & ETL_VALUE(ARRAY);

		a->array = take ? b->array : etl_rule_combine(ETL_RULE_ANY, a->array, b->array);
		a->max_items = take ? b->max_items : Max(a->max_items, b->max_items);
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

/* Both hold. */
void
etl_facts_meet(EtlFacts *a, const EtlFacts *b)
{
	if (a->is_conditional && b->is_conditional)
		etl_facts_join(a, b);
	else if (b->is_conditional)
		etl_facts_allow_for(a, b);
	else if (a->is_conditional)
	{
		EtlFacts conditional = *a;

		*a = *b;
		etl_facts_allow_for(a, &conditional);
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
