/*
 * Changes to keys, constraints, indexes, partitioning and replica identity.
 *
 * Constraints are paired in rounds, from the surest sign of identity to the weakest;
 * what is left over was added or removed.
 */
#include "postgres.h"

#include "diff/state.h"
#include "miscadmin.h"
#include "model/map.h"

typedef struct Entry
{
	const EtlConstraint *constraint;
	const char *fields; /* its fields as indexes in the new shape; "-" for one that is gone */
	const char *rule;	/* all that it means, and nothing else */
	bool paired;
} Entry;

typedef struct Side
{
	Entry *entries;
	int count;
	EtlMap *rules;
} Side;

typedef const char *(*KeyOf)(const Entry *entry);

/*
 * Returns an entry for each constraint of one shape, in terms that compare with those of the other.
 */
static Side
describe_side(const EtlMatch *match, const EtlShape *shape, bool is_old)
{
	Side side = {.count = list_length(shape->constraints)};
	StringInfoData fields;
	ListCell *cell;

	side.entries = palloc0(sizeof(Entry) * side.count);
	side.rules = etl_map_create(side.count);
	initStringInfo(&fields);
	for (int i = 0; i < side.count; i++)
	{
		Entry *entry = &side.entries[i];

		CHECK_FOR_INTERRUPTS();
		entry->constraint = list_nth(shape->constraints, i);
		resetStringInfo(&fields);
		foreach(cell, entry->constraint->body.fields)
		{
			const EtlField *field = is_old ? etl_successor(match, lfirst(cell)) : lfirst(cell);

			if (field != NULL)
				appendStringInfo(&fields, "%d,", field->index);
			else
				appendStringInfoString(&fields, "-,");
		}
		entry->fields = pstrdup(fields.data);
		entry->rule = psprintf("%d:%s:%s", entry->constraint->kind, entry->fields,
							   entry->constraint->body.logical);
		*etl_map_slot(side.rules, entry->rule) = entry;
	}
	return side;
}

static const char *
rule_and_name(const Entry *entry)
{
	const char *name = entry->constraint->name ? entry->constraint->name : "";

	return psprintf("%zu:%s%s", strlen(name), name, entry->rule);
}

static const char *
rule_alone(const Entry *entry)
{
	return entry->rule;
}

static const char *
definition(const Entry *entry)
{
	if (entry->constraint->body.definition_id == 0)
		return NULL;
	return psprintf("%d:%s:" UINT64_FORMAT, entry->constraint->kind, entry->fields,
					entry->constraint->body.definition_id);
}

static bool
is_singular(EtlConstraintKind kind)
{
	return kind == ETL_PRIMARY_KEY || kind == ETL_PARTITION_KEY || kind == ETL_REPLICA_IDENTITY;
}

/* A domain's check has one name in every field of that domain. */
static const char *
kind_and_name(const Entry *entry)
{
	const EtlConstraint *constraint = entry->constraint;

	if (is_singular(constraint->kind))
		return etl_constraint_kinds.words[constraint->kind];
	if (constraint->name == NULL)
		return NULL;
	return psprintf("%d:%s:%s", constraint->kind, constraint->of_type ? entry->fields : "",
					constraint->name);
}

static const char *
path_of(const EtlConstraint *constraint)
{
	const List *fields = constraint->body.fields;

	return list_length(fields) == 1 ? etl_field_path(linitial(fields)) : NULL;
}

static EtlFacet
facet_of(EtlConstraintKind kind)
{
	return kind == ETL_PRIMARY_KEY		  ? ETL_FACET_KEY
		   : kind == ETL_PARTITION_KEY	  ? ETL_FACET_PARTITIONING
		   : kind == ETL_REPLICA_IDENTITY ? ETL_FACET_REPLICA_IDENTITY
										  : ETL_FACET_CONSTRAINTS;
}

static EtlChangeKind
change_kind(EtlConstraintKind kind, bool was, bool is)
{
	switch (kind)
	{
		case ETL_PRIMARY_KEY:
			return ETL_KEY_CHANGED;
		case ETL_PARTITION_KEY:
			return ETL_PARTITION_CHANGED;
		case ETL_REPLICA_IDENTITY:
			return ETL_IDENTITY_CHANGED;
		case ETL_INDEX:
			return ETL_REPRESENTATION_CHANGED;
		default:
			return !was	 ? ETL_CONSTRAINT_ADDED
				   : !is ? ETL_CONSTRAINT_REMOVED
						 : ETL_CONSTRAINT_CHANGED;
	}
}

/* Either constraint may be NULL.  With a note, the difference is only informational. */
static void
report_difference(EtlDiffState *state, const EtlConstraint *a, const EtlConstraint *b,
				  const char *informational_note)
{
	const EtlConstraint *either = a != NULL ? a : b;
	EtlChangeKind kind = change_kind(either->kind, a != NULL, b != NULL);
	EtlChange *change;

	Assert(a == NULL || b == NULL || a->kind == b->kind);
	if (informational_note == NULL && either->kind != ETL_INDEX &&
		!etl_diff_states(state, facet_of(either->kind)))
		informational_note = ETL_UNSTATED_NOTE;
	change = etl_diff_report(
		state,
		etl_change_create(informational_note ? ETL_REPRESENTATION_CHANGED : kind, path_of(either),
						  etl_value_of_constraint(a), etl_value_of_constraint(b)));
	change->note = informational_note;
	if (informational_note == NULL && either->name != NULL)
		change->note =
			psprintf("%s %s.", either->kind == ETL_INDEX ? "Index" : "Constraint", either->name);

	if (change->kind == ETL_KEY_CHANGED && a == NULL)
	{
		change->risks = 0;
		change->breaks_readers = false;
		etl_change_set_impact(change, ETL_CONDITIONAL);
	}

	/* INSERT ... ON CONFLICT needs its unique index. */
	if (change->kind == ETL_CONSTRAINT_REMOVED && either->kind == ETL_UNIQUE)
		change->breaks_writers = true;
}

static void
report_same_meaning(EtlDiffState *state, const EtlConstraint *a, const EtlConstraint *b)
{
	if (!etl_same_text(a->name, b->name))
		etl_diff_report(state,
						etl_representation_change(path_of(a), etl_value_of_text(a->name),
												  etl_value_of_text(b->name),
												  "A constraint or index has another name."));
	else if (strcmp(a->body.printed, b->body.printed) != 0)
		state->echo = etl_representation_change(path_of(a), etl_value_of_constraint(a),
												etl_value_of_constraint(b),
												"The constraint is written differently.");
}

/* Pairs the unpaired constraints that have the same key, and reports how each pair differs. */
static void
pair_round(EtlDiffState *state, Side *old, Side *new, KeyOf key_of)
{
	EtlMap *unpaired = etl_map_create(old->count);

	for (int i = old->count - 1; i >= 0; i--)
	{
		const char *key = old->entries[i].paired ? NULL : key_of(&old->entries[i]);

		if (key != NULL)
			*etl_map_slot(unpaired, key) = &old->entries[i];
	}
	for (int i = 0; i < new->count; i++)
	{
		Entry *b = &new->entries[i];
		const char *key = b->paired ? NULL : key_of(b);
		Entry *a = key != NULL ? etl_map_get(unpaired, key) : NULL;

		if (a == NULL || a->paired)
			continue;
		if (strcmp(a->rule, b->rule) == 0 ||
			etl_same_definition(state->match, &a->constraint->body, &b->constraint->body))
			report_same_meaning(state, a->constraint, b->constraint);
		else if (key_of == kind_and_name && etl_map_get(new->rules, a->rule) == NULL &&
				 etl_map_get(old->rules, b->rule) == NULL)
			report_difference(state, a->constraint, b->constraint, NULL);
		else
			continue;
		a->paired = b->paired = true;
	}
}

/* A dropped field takes its constraints along.  That is one change, but a lost key must show. */
static void
note_lost_key(EtlDiffState *state, const EtlConstraint *key)
{
	const char *note =
		psprintf("%s went with it.", etl_value_display(etl_value_of_constraint(key)));
	EtlMap *paths = etl_map_create(list_length(key->body.fields));
	ListCell *cell;

	foreach(cell, key->body.fields)
		*etl_map_slot(paths, etl_field_path(lfirst(cell))) = lfirst(cell);
	foreach(cell, state->changes)
	{
		EtlChange *change = lfirst(cell);

		if (change->kind == ETL_FIELD_REMOVED && etl_map_get(paths, change->path) != NULL)
		{
			change->risks |= ETL_RISK_SHADOW_CUTOVER;
			change->note = note;
		}
	}
}

static bool
comes_with_new_field(const EtlMatch *match, const EtlConstraint *constraint)
{
	return constraint->of_type && constraint->body.fields != NIL &&
		   etl_predecessor(match, linitial(constraint->body.fields)) == NULL;
}

/* Validating it makes the field NOT NULL, which is the one change to report. */
static bool
became_not_null(const EtlMatch *match, const EtlConstraint *constraint)
{
	return strcmp(constraint->body.logical, "NOT NULL $1 NOT VALID") == 0 &&
		   constraint->body.fields != NIL &&
		   etl_successor(match, linitial(constraint->body.fields))->nullability == ETL_NOT_NULL;
}

static void
report_unpaired(EtlDiffState *state, const Side *old, const Side *new)
{
	const char *repeated = "Another constraint enforces the same rule.";

	for (int i = 0; i < old->count; i++)
	{
		const Entry *entry = &old->entries[i];

		if (entry->paired)
			continue;
		if (strchr(entry->fields, '-') != NULL)
		{
			if (entry->constraint->kind == ETL_PRIMARY_KEY)
				note_lost_key(state, entry->constraint);
		}
		else if (!became_not_null(state->match, entry->constraint))
			report_difference(state, entry->constraint, NULL,
							  etl_map_get(new->rules, entry->rule) ? repeated : NULL);
	}
	for (int i = 0; i < new->count; i++)
	{
		const Entry *entry = &new->entries[i];

		if (!entry->paired && !comes_with_new_field(state->match, entry->constraint))
			report_difference(state, NULL, entry->constraint,
							  etl_map_get(old->rules, entry->rule) ? repeated : NULL);
	}
}

/* The usual case, which needs no pairing. */
static bool
unchanged(const EtlMatch *match)
{
	ListCell *x;
	ListCell *y;

	forboth(x, match->before->constraints, y, match->after->constraints)
	{
		const EtlConstraint *a = lfirst(x);
		const EtlConstraint *b = lfirst(y);

		if (a->kind != b->kind || !etl_same_text(a->name, b->name) ||
			strcmp(a->body.logical, b->body.logical) != 0 ||
			strcmp(a->body.printed, b->body.printed) != 0 ||
			!etl_same_fields(match, &a->body, &b->body))
			return false;
	}
	return list_length(match->before->constraints) == list_length(match->after->constraints);
}

/*
 * Pairs the constraints of the two shapes and reports their differences.  Call it after the fields
 * are compared, as a lost key is noted on the removal of its field.
 */
void
etl_diff_constraints(EtlDiffState *state)
{
	static const KeyOf rounds[] = {rule_and_name, definition, rule_alone, kind_and_name};
	Side old;
	Side new;

	if (unchanged(state->match))
		return;
	old = describe_side(state->match, state->match->before, true);
	new = describe_side(state->match, state->match->after, false);
	for (size_t i = 0; i < lengthof(rounds); i++)
		pair_round(state, &old, &new, rounds[i]);
	report_unpaired(state, &old, &new);
}
