/*
 * The verdicts that a policy gets.  The subject is compared with its contract before and after the
 * changes, and each new violation is attributed to the change that caused it.
 */
#include "postgres.h"

#include "contract/adapters.h"
#include "contract/contract.h"
#include "contract/registry.h"
#include "diff/lattice.h"
#include "miscadmin.h"
#include "model/map.h"
#include "store/rights.h"

typedef struct Judge
{
	EtlEvaluation *evaluation;
	EtlMap *findings;	/* by path, before and after a rename; "" for none */
	EtlMap *by_removal; /* those that take a constraint away, by its spelling */
	EtlComparison *before;
	EtlMap *old; /* its deviations that do not hold */
} Judge;

static const char *
key_of(EtlAspect aspect, const EtlField *promised, const EtlConstraint *constraint)
{
	/* Each comparison makes its own constraints for relationships, so pointers would differ. */
	if (constraint != NULL)
		return psprintf("%d %s", aspect, etl_value_spelling(etl_value_of_constraint(constraint)));
	return psprintf("%d %p", aspect, promised);
}

static void
add_to_index(EtlMap *map, const char *key, EtlFinding *finding)
{
	void **slot = etl_map_slot(map, key != NULL ? key : "");

	*slot = lappend(*slot, finding);
}

/* Sets every verdict to "holds", and indexes the findings and the earlier deviations. */
static Judge
begin_judging(EtlEvaluation *evaluation, EtlComparison *before)
{
	Judge judge = {evaluation, etl_map_create(list_length(evaluation->findings)), etl_map_create(8),
				   before, etl_map_create(8)};
	ListCell *cell;

	foreach(cell, evaluation->findings)
	{
		EtlFinding *finding = lfirst(cell);
		const EtlChange *change = finding->change;

		finding->verdict = ETL_HOLDS;
		add_to_index(judge.findings, change->path, finding);
		if (etl_kind_is(change->kind, ETL_KIND_NEW_PATH))
			add_to_index(judge.findings, etl_value_path(change->after), finding);
		if (etl_kind_is(change->kind, ETL_KIND_ROW_RULE) ||
			change->kind == ETL_REPRESENTATION_CHANGED)
			add_to_index(judge.by_removal, etl_value_spelling(change->before), finding);
	}
	foreach(cell, before->deviations)
	{
		EtlDeviation *old = lfirst(cell);

		if (old->verdict != ETL_HOLDS)
			*etl_map_slot(judge.old, key_of(old->aspect, old->promised, old->constraint)) = old;
	}
	return judge;
}

/* Returns whether a promised field, or one around it, was missing before the changes. */
static bool
was_missing(const Judge *judge, const EtlField *promised)
{
	for (; promised != NULL; promised = promised->parent)
	{
		const EtlDeviation *old = etl_map_get(judge->old, key_of(ETL_OF_PRESENCE, promised, NULL));

		if (old != NULL && old->verdict == ETL_VIOLATED)
			return true;
	}
	return false;
}

/* Whether a wrong type stayed, or moved towards the promised one without reaching it. */
static bool
type_is_no_worse(const EtlDeviation *old, const EtlDeviation *now)
{
	EtlTypeRelation step = etl_type_relation(&old->actual->type, &now->actual->type);

	return step <= ETL_TYPES_UNSTATED ||
		   (step <= ETL_TYPES_NARROWER &&
			step == etl_type_relation(&now->actual->type, &now->promised->type));
}

/* Returns whether a violation is no worse than it was before the changes. */
static bool
was_already_broken(const Judge *judge, const EtlDeviation *now)
{
	const EtlDeviation *old =
		etl_map_get(judge->old, key_of(now->aspect, now->promised, now->constraint));
	ListCell *cell;

	/* A promised field may arrive in steps: added, filled, and only then constrained. */
	if (now->aspect == ETL_OF_NULLS && was_missing(judge, now->promised))
		return true;
	if (now->constraint != NULL)
	{
		foreach(cell, now->constraint->body.fields)
		{
			if (was_missing(judge, lfirst(cell)))
				return true;
		}
	}
	if (old == NULL || old->verdict != ETL_VIOLATED)
		return false;
	if (now->aspect == ETL_OF_TYPE)
		return type_is_no_worse(old, now);
	return etl_labels_outside(now->labels, old->labels) == NIL;
}

/* Returns whether a side of a change is a check that could limit a field to listed values. */
static bool
is_check(const EtlValue *side)
{
	return side != NULL && side->kind == ETL_VALUE_CONSTRAINT &&
		   side->constraint_kind == ETL_CHECK &&
		   strncmp(side->text, "NOT NULL", strlen("NOT NULL")) != 0;
}

/* Returns whether a change at the right place is of a kind that can cause the deviation. */
static bool
explains(const EtlChange *change, const EtlDeviation *deviation)
{
	EtlChangeKind kind = change->kind;
	bool brings_type = etl_kind_is(kind, ETL_KIND_TYPE | ETL_KIND_NEW_VALUES | ETL_KIND_NEW_PATH);

	/* Comments are representation too; these are changes in what a source can state. */
	bool is_unstated =
		kind == ETL_REPRESENTATION_CHANGED && etl_same_text(change->note, ETL_UNSTATED_NOTE);

	switch (deviation->aspect)
	{
		case ETL_OF_SUBJECT:
			return etl_kind_is(kind, ETL_KIND_VACATES_SUBJECT);
		case ETL_OF_PRESENCE:
			return etl_kind_is(kind, ETL_KIND_VACATES_PATH);
		case ETL_OF_TYPE:
			return brings_type || is_unstated ||
				   (kind == ETL_REPRESENTATION_CHANGED && deviation->change->kind == kind &&
					change->after != NULL &&
					etl_same_text(change->after->text, deviation->actual->physical_type));
		case ETL_OF_LABELS:
			return brings_type || (etl_kind_is(kind, ETL_KIND_ROW_RULE) &&
								   (is_check(change->before) || is_check(change->after)));
		case ETL_OF_NULLS:
			return kind == ETL_NULLABILITY_CHANGED || etl_kind_is(kind, ETL_KIND_NEW_VALUES) ||
				   is_unstated;
		default:
			return true;
	}
}

/*
 * Returns the findings at the place of a deviation: at its field, or on the constraint that kept
 * the promise.
 */
static List *
possible_causes(const Judge *judge, const EtlDeviation *deviation)
{
	const EtlConstraint *enforcing;

	if (deviation->constraint == NULL)
		return etl_map_get(judge->findings, deviation->promised == NULL ? ""
											: deviation->aspect == ETL_OF_PRESENCE
												? deviation->change->path
												: etl_field_path(deviation->actual));
	enforcing = judge->before->match
					? etl_enforcing_constraint(judge->before, deviation->constraint)
					: NULL;
	return enforcing != NULL ? etl_map_get(judge->by_removal,
										   etl_value_spelling(etl_value_of_constraint(enforcing)))
							 : NIL;
}

/*
 * Marks a finding as violating the contract, and gives a copy of its change the violation's impact
 * and note.
 */
static void
blame(EtlFinding *finding, const EtlChange *violation)
{
	EtlChange *change = palloc(sizeof(EtlChange));

	*change = *finding->change;
	etl_change_set_impact(change, Max(change->impact, violation->impact));
	if (change->note == NULL)
		change->note = violation->note;
	else if (strstr(change->note, violation->note) == NULL)
		change->note = psprintf("%s %s", change->note, violation->note);
	finding->change = change;
	finding->verdict = ETL_VIOLATED;
}

/*
 * Gives a deviation's verdict to the findings that explain it.  A violation that none explains
 * becomes a finding.
 */
static void
attribute(Judge *judge, const EtlDeviation *deviation)
{
	bool is_explained = false;
	ListCell *cell;

	foreach(cell, possible_causes(judge, deviation))
	{
		EtlFinding *finding = lfirst(cell);

		if (!explains(finding->change, deviation))
			continue;
		is_explained = true;
		if (deviation->verdict == ETL_VIOLATED)
			blame(finding, deviation->change);
		else if (finding->verdict == ETL_HOLDS)
			finding->verdict = ETL_UNVERIFIABLE;
	}
	if (!is_explained && deviation->verdict == ETL_VIOLATED)
		etl_evaluation_add(judge->evaluation, deviation->change)->verdict = ETL_VIOLATED;
}

static void
judge_promises(EtlEvaluation *evaluation, EtlObservation *promise, EtlObservation *before,
			   EtlObservation *after)
{
	const EtlComparison *now = etl_compare(promise, after);
	bool is_unverifiable = false;
	Judge judge = begin_judging(evaluation, etl_compare(promise, before));
	ListCell *cell;

	if (etl_comparison_verdict(now) == ETL_UNVERIFIABLE)
	{
		foreach(cell, now->deviations)
		{
			const EtlDeviation *deviation = lfirst(cell);

			is_unverifiable |= deviation->verdict != ETL_HOLDS && deviation->aspect != ETL_OF_ROWS;
		}
	}
	foreach(cell, evaluation->findings)
	{
		EtlFinding *finding = lfirst(cell);

		if (finding->change->kind == ETL_SUBJECT_ADDED && is_unverifiable)
			finding->verdict = ETL_UNVERIFIABLE;
	}

	/* What etl_watch() finds was there before it. */
	if (evaluation->mode == ETL_MODE_BASELINE)
		return;
	foreach(cell, now->deviations)
	{
		const EtlDeviation *deviation = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if ((deviation->verdict == ETL_UNVERIFIABLE && deviation->aspect != ETL_OF_ROWS) ||
			(deviation->verdict == ETL_VIOLATED && !was_already_broken(&judge, deviation)))
			attribute(&judge, deviation);
	}
}

/*
 * The owner reads the findings, so they must not quote a contract that is hidden from it.
 * Those from "first_added" on are the ones that no change explains.
 */
static void
hide_promises(EtlEvaluation *evaluation, const EtlContract *contract, int first_added)
{
	bool is_checked = false;
	ListCell *cell;

	foreach(cell, evaluation->findings)
	{
		EtlFinding *finding = lfirst(cell);
		EtlChange *change;

		if (finding->verdict != ETL_VIOLATED)
			continue;
		if (!is_checked && etl_owner_may_read_at(evaluation->subject, contract->registered_at))
			return;
		is_checked = true;
		change = palloc(sizeof(EtlChange));
		*change = *finding->change;
		change->note = ETL_HIDDEN_CONTRACT;
		if (foreach_current_index(cell) >= first_added)
			change->before = change->after = NULL;
		finding->change = change;
	}
}

/*
 * Sets each finding's verdict and adapter.  A change that newly breaks a promise is replaced by a
 * copy with the violation's impact, and a violation that no change explains gets a finding of its
 * own.  A NULL observation is an absent subject.
 */
void
etl_contract_judge(EtlEvaluation *evaluation, EtlObservation *before, EtlObservation *after)
{
	int nchanges = list_length(evaluation->findings);
	const EtlContract *contract;

	if (evaluation->subject == NULL || evaluation->findings == NIL)
		return;
	if ((contract = etl_contract_in_force(evaluation->subject)) != NULL)
	{
		judge_promises(evaluation, contract->promise, before, after);
		hide_promises(evaluation, contract, nchanges);
	}
	etl_adapters_absorb(evaluation, before);
}
