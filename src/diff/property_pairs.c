/* Which property of one shape is which of another: by id, then by name, then by definition. */
#include "postgres.h"

#include "diff/properties.h"
#include "miscadmin.h"
#include "model/map.h"

typedef enum Round
{
	BY_ID_AND_NAME,
	BY_ID,
	BY_NAME,
	BY_DEFINITION /* only policies, whose names bear on nothing */
} Round;

/*
 * Returns whether the ids in both shapes' properties are OIDs of one database.  The source scopes
 * do not settle that, since capture gives a restored object's last version the new scope.
 */
bool
etl_property_ids_comparable(const EtlMatch *match)
{
	const EtlProperty *a = etl_shape_property(match->before, &etl_owner_property);
	const EtlProperty *b = etl_shape_property(match->after, &etl_owner_property);

	if (a != NULL && b != NULL)
		return a->id != 0 && a->id == b->id;
	return match->before->source_scope != 0 &&
		   match->before->source_scope == match->after->source_scope;
}

/*
 * Returns whether the new shape is of another object that has taken the old one's place, and not of
 * the same object or of one in another database.
 */
bool
etl_object_was_made_again(const EtlMatch *match)
{
	const EtlShape *a = match->before;
	const EtlShape *b = match->after;

	if (a->source_scope == 0 || b->source_scope == 0 || a->source_scope == b->source_scope)
		return false;

	/* After a restore only the history knows.  The upper half of a scope marks the database. */
	if (a->history_scope != 0 && b->history_scope != 0)
		return a->history_scope != b->history_scope;
	return a->source_scope >> 32 == b->source_scope >> 32;
}

static bool
takes_part(const EtlProperty *property, Round round)
{
	if (round == BY_DEFINITION)
		return property->kind == &etl_policy_property &&
			   !etl_same_text(etl_property_get(property, "using"), ETL_UNPRINTED) &&
			   !etl_same_text(etl_property_get(property, "check"), ETL_UNPRINTED);
	return round == BY_NAME || property->id != 0;
}

static const char *
definition_of(const EtlProperty *property)
{
	List *parts = NIL;

	for (int i = 0; property->kind->attributes[i].key != NULL; i++)
		parts = lappend(parts, etl_literal(property->values[i] != NULL ? property->values[i] : ""));
	return etl_join(parts, " ");
}

/* Returns the key under which a property of the new shape, or its counterpart, is found. */
static const char *
key_of(const EtlProperty *property, const EtlField *field, Round round)
{
	if (round == BY_DEFINITION)
		return definition_of(property);
	return psprintf("%s %d %u %s", property->kind->word, field != NULL ? field->index : -1,
					round != BY_NAME ? property->id : 0,
					round != BY_ID && property->name != NULL ? property->name : "");
}

static const EtlField *
new_field_of(const EtlMatch *match, const EtlProperty *old)
{
	return old->field != NULL ? etl_successor(match, old->field) : NULL;
}

/* Completes the pairs that have no new property yet, and replaces those in "new" with NULL. */
static void
pair_round(const EtlMatch *match, List *pairs, List *new, Round round)
{
	EtlMap *unpaired = etl_map_create(list_length(new));
	ListCell *cell;

	foreach(cell, new)
	{
		const EtlProperty *b = lfirst(cell);

		if (b != NULL && takes_part(b, round))
			*etl_map_slot(unpaired, key_of(b, b->field, round)) = cell;
	}
	foreach(cell, pairs)
	{
		EtlPropertyPair *pair = lfirst(cell);
		ListCell *found;

		CHECK_FOR_INTERRUPTS();
		if (pair->after != NULL || !takes_part(pair->before, round))
			continue;
		found =
			etl_map_get(unpaired, key_of(pair->before, new_field_of(match, pair->before), round));
		if (found != NULL)
		{
			pair->after = lfirst(found);
			lfirst(found) = NULL;
		}
	}
}

static List *
append_pair(List *pairs, const EtlProperty *before, const EtlProperty *after)
{
	EtlPropertyPair *pair = palloc(sizeof(EtlPropertyPair));

	*pair = (EtlPropertyPair){before, after};
	return lappend(pairs, pair);
}

/*
 * Returns an EtlPropertyPair for each property of either shape.  It leaves out those of a dropped
 * column, which go with it as one change.
 */
List *
etl_pair_properties(const EtlMatch *match)
{
	List *new = list_copy(match->after->properties);
	List *pairs = NIL;
	ListCell *cell;

	foreach(cell, match->before->properties)
	{
		const EtlProperty *a = lfirst(cell);

		if (a->field == NULL || new_field_of(match, a) != NULL)
			pairs = append_pair(pairs, a, NULL);
	}
	for (int round = etl_property_ids_comparable(match) ? BY_ID_AND_NAME : BY_NAME;
		 round <= BY_DEFINITION; round++)
		pair_round(match, pairs, new, (Round) round);
	foreach(cell, new)
	{
		if (lfirst(cell) != NULL)
			pairs = append_pair(pairs, NULL, lfirst(cell));
	}
	return pairs;
}

/* Returns a change between the properties of a pair, with the chosen attributes of each. */
EtlChange *
etl_property_change(EtlChangeKind kind, const EtlPropertyPair *pair, uint64 chosen)
{
	const EtlField *field = etl_either_property(pair)->field;

	return etl_change_create(kind, field != NULL ? etl_field_path(field) : NULL,
							 etl_value_of_property(pair->before, chosen),
							 etl_value_of_property(pair->after, chosen));
}

/* Makes a change the one to report if nothing else is, unless there is such a one already. */
void
etl_offer_echo(EtlDiffState *state, EtlChange *change, const char *note)
{
	change->note = note;
	if (state->echo == NULL)
		state->echo = change;
}
