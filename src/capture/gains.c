/*
 * The commonest statements only add something to a relation: a column, a privilege or a partition.
 * All else is then as the latest version has it, so only the addition is read from the catalogs.
 *
 * That holds only while the history is up to date.  Whenever there is a sign that it may not be,
 * the relation is inspected whole, as the monitor and the gate always do.
 */
#include "postgres.h"

#include "capture/gains.h"
#include "capture/notes.h"
#include "capture/triggers.h"
#include "diff/diff.h"
#include "inspect/relation_properties.h"
#include "model/codec.h"
#include "model/property.h"
#include "store/markers.h"

/* Returns whether a commit can count on the latest version for what it did not touch. */
static bool
history_is_up_to_date(const EtlPlan *plan, const EtlTarget *target)
{
	return !plan->dry && !plan->tolerates_errors && !target->is_monitored &&
		   target->attribution.cause == ETL_CAUSE_TRANSACTION && plan->taken_markers == NIL &&
		   !etl_markers_exist() && !etl_triggers_were_altered(plan->settings);
}

static bool
has_gained(const EtlTouch *touch, EtlGain gain)
{
	return (touch->gains & ETL_WORD_BIT(gain)) != 0;
}

/* Returns whether all that the transaction did to a relation, or below it, is an addition. */
static bool
has_only_gained(const EtlPlan *plan, const EtlTarget *target, const EtlTouch *touch)
{
	ListCell *cell;

	if (plan->renames || has_gained(touch, ETL_NO_MERE_GAIN) ||
		etl_dependents_led_to(plan->dependents, touch->oid))
		return false;
	foreach(cell, target->partitions)
	{
		if (!((EtlTouch *) lfirst(cell))->created)
			return false;
	}
	return true;
}

/*
 * Adds a table's new columns to its shape, with new history ids, and appends their additions to
 * "changes".  Returns false if it cannot.
 */
static bool
add_columns(const EtlObject *object, EtlShape *shape, List **changes)
{
	int nfields = list_length(shape->fields);
	ListCell *cell;

	if (object->kind != ETL_TABLE_SUBJECT || !etl_inspect_later_columns(object->relation, shape))
		return false;
	for_each_from(cell, shape->fields, nfields)
	{
		EtlField *field = lfirst(cell);

		field->history_id = ++shape->last_history_id;
		if (field->depth == 1)
			*changes = lappend(*changes, etl_field_addition(field));
	}
	return true;
}

/*
 * Returns what a whole inspection of the object would give, and sets "changes" to those since
 * "recorded", the observation of the latest version "head".  Returns NULL if that takes a whole
 * inspection.
 */
EtlObservation *
etl_observe_gains(EtlPlan *plan, const EtlTarget *target, const EtlVersion *head,
				  const EtlObject *object, EtlObservation *recorded, List **changes)
{
	const EtlTouch *touch = etl_plan_touch(plan, object);
	EtlObservation *observation;
	List *additions = NIL;
	EtlShape *shape;

	if (object->relation == NULL || object->kind == ETL_SEQUENCE_SUBJECT || touch == NULL ||
		!touch->located || head->owner.oid != object->owner ||
		!history_is_up_to_date(plan, target) || !has_only_gained(plan, target, touch))
		return NULL;

	/* A restore gives the relation other ids, and an older release recorded less. */
	shape = etl_shape_decode(recorded->content, recorded->identity);
	if (shape->source_scope != etl_scope_of_relation(object->oid) ||
		shape->revision != ETL_INSPECTOR_REVISION)
		return NULL;
	if (touch->gains == 0)
	{
		recorded->shape = shape;
		return recorded;
	}
	if (has_gained(touch, ETL_GAINED_COLUMN) && !add_columns(object, shape, &additions))
		return NULL;
	if (has_gained(touch, ETL_GAINED_PRIVILEGE))
		etl_inspect_access_again(object->relation, shape);
	observation = etl_object_observe(object, shape);
	*changes = has_gained(touch, ETL_GAINED_PRIVILEGE) ? etl_diff(recorded, observation)->changes
													   : additions;
	return observation;
}
