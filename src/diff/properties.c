/*
 * Changes to properties.
 *
 * The description of their kind says what each difference is reported as.  grants.c compares
 * privileges, and access.c adds the risks that depend on which way a change goes.
 */
#include "postgres.h"

#include "diff/properties.h"
#include "miscadmin.h"

#define BIT(position) (UINT64CONST(1) << (position))

static EtlChange *
report(EtlDiffState *state, EtlChangeKind kind, const EtlPropertyPair *pair, uint64 chosen)
{
	EtlChange *change = etl_property_change(kind, pair, chosen);

	etl_classify_access(state->match, pair, change);
	if (change->before != NULL && etl_value_attribute(change->after, "unlogged") != NULL)
		etl_classify_unlogged(change);
	return etl_diff_report(state, change);
}

/* Returns the flags of the attributes that can differ only because something was renamed. */
static uint32
flags_of_renames(const EtlMatch *match, const EtlProperty *a, const EtlProperty *b)
{
	if (a->definition_id == 0 || a->definition_id != b->definition_id || a->id != b->id ||
		!etl_property_ids_comparable(match))
		return 0;

	/* A definition refers to columns by number, which holds only within one relation. */
	return match->before->source_scope == match->after->source_scope ? ETL_ROLES | ETL_MENTIONS
																	 : ETL_ROLES;
}

/* Reports one change for each kind of change that the differing attributes call for. */
static void
report_attributes(EtlDiffState *state, const EtlPropertyPair *pair, uint64 differing)
{
	const EtlAttribute *attributes = pair->before->kind->attributes;

	for (int i = 0; differing != 0; i++)
	{
		EtlChangeKind kind = attributes[i].change;
		uint64 chosen = 0;

		if ((differing & BIT(i)) == 0)
			continue;
		for (int j = i; attributes[j].key != NULL; j++)
			chosen |= attributes[j].change == kind ? differing & BIT(j) : 0;
		differing &= ~chosen;
		if (kind == ETL_PRIVILEGE_REVOKED)
			etl_diff_owners_privileges(state, pair);
		else /* Whether row security is forced says little without whether it is enabled. */
			report(state, kind, pair,
				   kind == ETL_ROW_SECURITY_CHANGED ? ETL_ALL_ATTRIBUTES : chosen);
	}
}

/* Compares the attributes of a pair that has both properties. */
static void
diff_attributes(EtlDiffState *state, const EtlPropertyPair *pair)
{
	const EtlProperty *a = pair->before;
	const EtlProperty *b = pair->after;
	const EtlAttribute *attributes = a->kind->attributes;
	int revision = Min(state->match->before->revision, state->match->after->revision);
	uint64 differing = 0;
	uint64 renamed = 0;
	uint64 following = 0;

	for (int i = 0; attributes[i].key != NULL; i++)
	{
		if (attributes[i].since > revision || etl_same_text(a->values[i], b->values[i]))
			continue;
		if (a->values[i] != NULL && b->values[i] != NULL &&
			(attributes[i].flags & flags_of_renames(state->match, a, b)))
			renamed |= BIT(i);
		else if (attributes[i].flags & ETL_FOLLOWS)
			following |= BIT(i);
		else
			differing |= BIT(i);
	}
	report_attributes(state, pair, differing);
	if (following != 0)
	{
		EtlChange *echo = etl_property_change(ETL_REPRESENTATION_CHANGED, pair, following);

		etl_offer_echo(state, echo, NULL);
		if (etl_value_attribute(echo->after, "unlogged") != NULL)
			etl_classify_unlogged(echo);
	}
	if (renamed != 0)
		etl_offer_echo(state, etl_property_change(ETL_REPRESENTATION_CHANGED, pair, renamed),
					   "It is the same, but something that it mentions has another name.");
}

static bool
describes_constraint(const EtlPropertyKind *kind)
{
	return kind == &etl_constraint_property || kind == &etl_index_property ||
		   kind == &etl_index_key_property;
}

/* Returns whether a shape has the constraint or index that a property describes. */
static bool
has_constraint_of(const EtlShape *shape, const EtlProperty *property)
{
	const char *name = property->name != NULL ? property->name : "";
	const char *space = property->kind == &etl_index_key_property ? strrchr(name, ' ') : NULL;
	ListCell *cell;

	if (space != NULL)
		name = pnstrdup(name, space - name);
	foreach(cell, shape->constraints)
	{
		const EtlConstraint *constraint = lfirst(cell);

		if (constraint->name != NULL && strcmp(etl_name_sql(constraint->name), name) == 0)
			return true;
	}
	return false;
}

/*
 * Returns true if a property that only one side has came or went with a column, an identity, a NOT
 * NULL or a constraint.  That is reported, and is the one change.
 */
static bool
is_part_of_another_change(const EtlMatch *match, const EtlPropertyPair *pair)
{
	const EtlProperty *property = etl_either_property(pair);
	const EtlField *field = property->field;
	bool is_old = pair->before != NULL;
	const EtlField *other;

	if (describes_constraint(property->kind))
		return has_constraint_of(is_old ? match->before : match->after, property) &&
			   !has_constraint_of(is_old ? match->after : match->before, property);
	if (field == NULL)
		return false;
	other = is_old ? etl_successor(match, field) : etl_predecessor(match, field);
	return other == NULL ||
		   (property->kind == &etl_owned_sequence_property &&
			field->generation != other->generation) ||
		   (property->kind == &etl_not_null_property && field->nullability != other->nullability);
}

/* Reports a property that only one side has. */
static void
diff_unpaired(EtlDiffState *state, const EtlPropertyPair *pair)
{
	const EtlProperty *property = etl_either_property(pair);
	int kind = pair->before == NULL ? property->kind->added : property->kind->removed;
	const EtlProperty *blank;

	if (is_part_of_another_change(state->match, pair))
		return;
	if (kind != ETL_BY_ATTRIBUTES)
	{
		report(state, (EtlChangeKind) kind, pair, ETL_ALL_ATTRIBUTES);
		return;
	}
	blank = etl_property_create(property->kind, property->field, property->name);
	diff_attributes(state, pair->before == NULL ? &(EtlPropertyPair){blank, property}
												: &(EtlPropertyPair){property, blank});
}

static void
diff_pair(EtlDiffState *state, const EtlPropertyPair *pair)
{
	const EtlPropertyKind *kind = etl_either_property(pair)->kind;

	if (pair->before == NULL || pair->after == NULL)
	{
		diff_unpaired(state, pair);
		return;
	}
	if (!etl_same_text(pair->before->name, pair->after->name) && !describes_constraint(kind) &&
		kind != &etl_owned_sequence_property)
		report(state, ETL_REPRESENTATION_CHANGED, pair, 0)->note = "It has another name.";
	diff_attributes(state, pair);
}

/* Returns true if both shapes list the same properties in the same order, which is the usual case.
 */
static bool
unchanged(const EtlMatch *match)
{
	ListCell *x;
	ListCell *y;

	if (list_length(match->before->properties) != list_length(match->after->properties))
		return false;
	forboth(x, match->before->properties, y, match->after->properties)
	{
		const EtlProperty *a = lfirst(x);
		const EtlProperty *b = lfirst(y);

		if (a->kind != b->kind || !etl_same_text(a->name, b->name) ||
			(a->field == NULL) != (b->field == NULL) ||
			(a->field != NULL && etl_successor(match, a->field) != b->field))
			return false;
		for (int i = 0; a->kind->attributes[i].key != NULL; i++)
		{
			if (!etl_same_text(a->values[i], b->values[i]))
				return false;
		}
	}
	return true;
}

/*
 * Reports the changes to the kind of subject and to its properties.  There are none if either side
 * does not state them.
 */
void
etl_diff_properties(EtlDiffState *state)
{
	const EtlMatch *match = state->match;
	List *grants = NIL;
	ListCell *cell;

	if (match->before->revision == 0 || match->after->revision == 0)
		return;
	etl_diff_kind(state);
	if (unchanged(match))
		return;
	foreach(cell, etl_pair_properties(match))
	{
		const EtlPropertyKind *kind = etl_either_property(lfirst(cell))->kind;

		CHECK_FOR_INTERRUPTS();
		if (kind->added == ETL_PRIVILEGE_GRANTED)
			grants = lappend(grants, lfirst(cell));
		else if (kind != &etl_operations_property)
			diff_pair(state, lfirst(cell));
	}
	if (grants != NIL)
		etl_diff_grants(state, grants);
}
