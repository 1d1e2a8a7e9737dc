/*
 * Changes to properties.
 *
 * Properties are paired by id where that is known, and then by name.  The description of their
 * kind says what each difference is reported as.
 */
#include "postgres.h"

#include "diff/state.h"
#include "miscadmin.h"
#include "model/map.h"
#include "model/property_forms.h"

/* Returns the key under which a property of the new shape, or its counterpart, is found. */
static const char *
key_of(const EtlProperty *property, const EtlField *field, bool by_id)
{
	int column = field != NULL ? field->index : -1;

	if (by_id)
		return psprintf("%s %d #%u", property->kind->word, column, property->id);
	return psprintf("%s %d =%s", property->kind->word, column,
					property->name ? property->name : "");
}

static bool
same_source(const EtlMatch *match)
{
	return match->before->source_scope != 0 &&
		   match->before->source_scope == match->after->source_scope;
}

static EtlChange *
report(EtlDiffState *state, EtlChangeKind kind, const EtlProperty *a, const EtlProperty *b,
	   uint64 chosen)
{
	const EtlField *field = (a != NULL ? a : b)->field;

	return etl_diff_report(state,
						   etl_change_create(kind, field != NULL ? etl_field_path(field) : NULL,
											 etl_value_of_property(a, chosen),
											 etl_value_of_property(b, chosen)));
}

/* Reports one change for each kind of change that the differing attributes call for. */
static void
diff_attributes(EtlDiffState *state, const EtlProperty *a, const EtlProperty *b)
{
	const EtlAttribute *attributes = a->kind->attributes;
	int revision = Min(state->match->before->revision, state->match->after->revision);
	bool same_definition =
		same_source(state->match) && a->definition_id != 0 && a->definition_id == b->definition_id;
	uint64 differing = 0;
	uint64 renamed = 0;

	for (int i = 0; attributes[i].key != NULL; i++)
	{
		if (attributes[i].since > revision || etl_same_text(a->values[i], b->values[i]))
			continue;
		if (same_definition && (attributes[i].flags & (ETL_MENTIONS | ETL_ROLES)))
			renamed |= UINT64CONST(1) << i;
		else
			differing |= UINT64CONST(1) << i;
	}
	for (int i = 0; differing != 0; i++)
	{
		uint64 chosen = 0;

		if ((differing & UINT64CONST(1) << i) == 0)
			continue;
		for (int j = i; attributes[j].key != NULL; j++)
			chosen |=
				attributes[j].change == attributes[i].change ? differing & UINT64CONST(1) << j : 0;
		report(state, attributes[i].change, a, b, chosen);
		differing &= ~chosen;
	}
	if (renamed != 0)
	{
		state->echo = report(state, ETL_REPRESENTATION_CHANGED, a, b, renamed);
		state->echo->note = "It is the same, but something that it mentions has another name.";
		state->changes = list_delete_last(state->changes);
	}
}

/* Reports the differences between counterparts.  Either may be NULL. */
static void
diff_pair(EtlDiffState *state, const EtlProperty *a, const EtlProperty *b)
{
	const EtlProperty *either = a != NULL ? a : b;
	int kind = a == NULL   ? either->kind->added
			   : b == NULL ? either->kind->removed
						   : ETL_BY_ATTRIBUTES;
	const EtlProperty *blank;

	if (kind != ETL_BY_ATTRIBUTES)
	{
		report(state, (EtlChangeKind) kind, a, b, ETL_ALL_ATTRIBUTES);
		return;
	}
	if (a != NULL && b != NULL && !etl_same_text(a->name, b->name))
		report(state, ETL_REPRESENTATION_CHANGED, a, b, 0)->note = "It has another name.";
	blank = etl_property_create(either->kind, either->field, either->name);
	diff_attributes(state, a != NULL ? a : blank, b != NULL ? b : blank);
}

/* Fills in the counterparts of old properties that have none yet, and takes those out of "new". */
static void
pair_round(const EtlMatch *match, const EtlProperty **counterparts, List *new, bool by_id)
{
	EtlMap *unpaired = etl_map_create(list_length(new));
	ListCell *cell;

	foreach(cell, new)
	{
		const EtlProperty *b = lfirst(cell);

		if (b != NULL && (!by_id || b->id != 0))
			*etl_map_slot(unpaired, key_of(b, b->field, by_id)) = cell;
	}
	foreach(cell, match->before->properties)
	{
		const EtlProperty *a = lfirst(cell);
		const EtlField *field = a->field != NULL ? etl_successor(match, a->field) : NULL;
		ListCell *found;

		CHECK_FOR_INTERRUPTS();
		if (counterparts[foreach_current_index(cell)] != NULL ||
			(a->field != NULL && field == NULL))
			continue;
		if ((found = etl_map_get(unpaired, key_of(a, field, by_id))) != NULL)
		{
			counterparts[foreach_current_index(cell)] = lfirst(found);
			lfirst(found) = NULL;
		}
	}
}

/* Reports the changes to properties.  There are none if either side states no properties. */
void
etl_diff_properties(EtlDiffState *state)
{
	const EtlMatch *match = state->match;
	const EtlProperty **counterparts;
	List *new;
	ListCell *cell;

	if (match->before->revision == 0 || match->after->revision == 0)
		return;
	counterparts = palloc0(sizeof(EtlProperty *) * list_length(match->before->properties));
	new = list_copy(match->after->properties);
	if (same_source(match))
		pair_round(match, counterparts, new, true);
	pair_round(match, counterparts, new, false);

	foreach(cell, match->before->properties)
	{
		const EtlProperty *a = lfirst(cell);

		/* A dropped column takes its properties along, which is one change. */
		if (a->field == NULL || etl_successor(match, a->field) != NULL)
			diff_pair(state, a, counterparts[foreach_current_index(cell)]);
	}
	foreach(cell, new)
	{
		if (lfirst(cell) != NULL)
			diff_pair(state, NULL, lfirst(cell));
	}
}
