/*
 * Verdicts for a change set alone, as etl_policy_evaluate() gets it.  It holds no
 * shapes, so they are found in the history by fingerprint, or else made up.
 */
#include "postgres.h"

#include "contract/contract.h"
#include "contract/registry.h"
#include "diff/lattice.h"
#include "model/map.h"

/* Returns the latest, previous or baseline version that has this fingerprint, or NULL. */
static EtlObservation *
recorded_with(const char *subject, const EtlHash *fingerprint)
{
	int32 latest = etl_latest_number(subject);
	const int32 likely[] = {latest, latest - 1, etl_baseline_number(subject)};

	for (size_t i = 0; i < lengthof(likely); i++)
	{
		EtlObservation *recorded = etl_visible_version(subject, likely[i]);

		if (recorded != NULL && etl_hash_equal(&recorded->fingerprint, fingerprint))
			return recorded;
	}
	return NULL;
}

static void
change_type(EtlField *field, const EtlType *type)
{
	if (type == NULL)
		return;
	if (!etl_types_nest_alike(&field->type, type))
		field->children = NIL;
	field->type = *type;
	field->physical_type = NULL;
	field->details = NIL;
}

static void
drop_constraints(EtlShape *shape, const List *changes)
{
	EtlMap *gone = etl_map_create(8);
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, changes)
	{
		const EtlChange *change = lfirst(cell);

		if (etl_kind_is(change->kind, ETL_KIND_ENDS_RULE) && change->before != NULL)
			*etl_map_slot(gone, etl_value_spelling(change->before)) = lfirst(cell);
	}
	foreach(cell, shape->constraints)
	{
		if (etl_map_get(gone, etl_value_spelling(etl_value_of_constraint(lfirst(cell)))) == NULL)
			kept = lappend(kept, lfirst(cell));
	}
	shape->constraints = kept;
}

/* Only what can break a promise is carried out. */
static void
apply(EtlField *field, const EtlChange *change)
{
	EtlChangeKind kind = change->kind;

	if (field == NULL)
		return;
	if (etl_kind_is(kind, ETL_KIND_VACATES_PATH))
		field->parent->children = list_delete_ptr(field->parent->children, field);
	else if (etl_kind_is(kind, ETL_KIND_TYPE))
		change_type(field, etl_value_type(change->after));
	else if (kind == ETL_NULLABILITY_CHANGED)
		field->nullability = change->breaks_readers ? ETL_NULLABLE : ETL_NOT_NULL;
}

/* Returns a copy of a schema with the changes carried out, as far as they can break a promise. */
static EtlObservation *
after_changes(const EtlObservation *before, const List *changes)
{
	EtlObservation *after = etl_without_identity(before);
	EtlShape *shape = etl_observation_shape(after);
	EtlMap *fields = etl_map_create(list_length(shape->fields));
	ListCell *cell;

	drop_constraints(shape, changes);
	foreach(cell, shape->fields)
		*etl_map_slot(fields, etl_field_path(lfirst(cell))) = lfirst(cell);
	foreach(cell, changes)
	{
		const EtlChange *change = lfirst(cell);

		apply(change->path != NULL ? etl_map_get(fields, change->path) : NULL, change);
	}
	return after;
}

/*
 * Does what etl_contract_judge() does, where only a change set is at hand.  It reads only what the
 * current role may see, and a verdict that needs more is "unverifiable".
 */
void
etl_contract_judge_changes(EtlEvaluation *evaluation, const EtlChangeSet *set)
{
	EtlObservation *before = recorded_with(set->subject, &set->baseline);
	EtlObservation *after = recorded_with(set->subject, &set->candidate);
	const EtlContract *contract = etl_contract_in_force(set->subject);
	bool lacks_after = after == NULL && !etl_hash_is_absent(&set->candidate);
	ListCell *cell;

	if (contract != NULL && before == NULL && !etl_hash_is_absent(&set->baseline))
		before = contract->promise;
	if ((lacks_after && before == NULL) || (contract != NULL && !etl_contract_is_visible(contract)))
	{
		if (contract != NULL)
		{
			foreach(cell, evaluation->findings)
				((EtlFinding *) lfirst(cell))->verdict = ETL_UNVERIFIABLE;
		}
		return;
	}
	if (lacks_after)
		after = after_changes(before, set->changes);
	etl_contract_judge(evaluation, before, after);
}
