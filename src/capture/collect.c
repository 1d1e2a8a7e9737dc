/* From the objects that a transaction touched to the subjects that have to be looked at. */
#include "postgres.h"

#include "access/transam.h"
#include "capture/collect.h"
#include "capture/notes.h"
#include "capture/partitions.h"
#include "capture/temporary.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "store/installation.h"

static bool
can_be_subject(const EtlObject *object)
{
	return object->kind != ETL_NO_SUBJECT && !object->is_temporary;
}

/* Adds the name that an object has to the plan, and the one that it had if that is another. */
static void
add_touched_object(EtlPlan *plan, Oid class, Oid oid)
{
	EtlTouch *touch = etl_plan_enter_touch(plan, class, oid);
	const EtlObject *now;
	const EtlObject *before;
	EtlTarget *target;

	if (touch->located && touch->attribution.cause >= plan->attribution.cause)
		return;
	touch->located = true;
	touch->attribution = plan->attribution;

	now = etl_object_describe(class, oid, NULL);
	if (now != NULL && !can_be_subject(now))
		return;
	if (now != NULL &&
		(target = etl_plan_add_subject(plan, now->subject, plan->attribution)) != NULL)
		target->holder = touch;
	if (plan->attribution.cause != ETL_CAUSE_TRANSACTION ||
		(now != NULL && !plan->renames && !touch->detached && !touch->created))
		return;

	before = etl_object_describe(class, oid, etl_plan_before(plan));
	if (before != NULL && !can_be_subject(before))
		before = NULL;
	if ((before != NULL && before->relation != NULL) || (now != NULL && now->relation != NULL))
		etl_plan_follow_partition(plan, touch, before, now);
	if (before == NULL || (now != NULL && strcmp(before->subject, now->subject) == 0))
		return;
	touch->before = before;
	if ((target = etl_plan_add_subject(plan, before->subject, plan->attribution)) != NULL)
		target->left = touch;
}

static void
add_touched_relation(Oid relid, void *plan)
{
	add_touched_object(plan, RelationRelationId, relid);
}

static void
add_other_object(Oid class, Oid oid, void *plan)
{
	if (etl_class_holds_subjects(class) || class == AuthIdRelationId)
		add_touched_object(plan, class, oid);
}

/* Adds the subjects whose shapes an object is part of, as far as "reach" follows it. */
void
etl_plan_add_object(EtlPlan *plan, Oid class, Oid object, EtlReach reach,
					EtlAttribution attribution)
{
	if (plan->dependents == NULL)
	{
		plan->dependents = etl_dependents_begin(add_touched_relation, plan);
		etl_dependents_report_objects(plan->dependents, add_other_object);
	}
	plan->attribution = attribution;
	etl_dependents_visit(plan->dependents, class, object, reach);
}

/* Adds what a note says to the plan, and to the touch of its object. */
static void
read_note(EtlPlan *plan, const EtlNote *note)
{
	EtlTouch *touch;

	plan->refusable |= note->refusable;
	plan->renames |= note->renames;
	if (note->class != RelationRelationId)
		return;
	touch = etl_plan_enter_touch(plan, note->class, note->object);
	touch->with_scratch |= note->with_scratch;
	touch->had_rows |= note->had_rows;
	touch->detached |= note->detached;
	touch->created |= note->created;
	if (note->rewritten != InvalidAttrNumber)
		touch->rewritten = list_append_unique_int(touch->rewritten, note->rewritten);
}

/* Tells the plan what the transaction did to each object, without looking for subjects. */
void
etl_plan_read_notes(EtlPlan *plan)
{
	int count;
	const EtlNote *notes = etl_notes(&count);

	for (int i = 0; i < count; i++)
		read_note(plan, &notes[i]);
}

/*
 * Adds the subjects that this transaction may have changed.  It reads the notes backwards, so
 * that a subject is put down to the last statement that reached it.
 */
void
etl_plan_add_notes(EtlPlan *plan)
{
	int count;
	const EtlNote *notes = etl_notes(&count);
	EtlAttribution attribution = {0};

	etl_plan_read_notes(plan);
	for (int i = count - 1; i >= 0; i--)
	{
		CHECK_FOR_INTERRUPTS();
		if (attribution.actor == NULL || attribution.actor->role.oid != notes[i].role)
			attribution = etl_attribution(ETL_CAUSE_TRANSACTION, notes[i].role);
		etl_plan_add_object(plan, notes[i].class, notes[i].object, etl_note_reach(&notes[i]),
							attribution);
	}
	if (etl_session_has_temporary_schema())
		etl_plan_add_temporary_dependents(plan);
}

/* Returns whether any note of this transaction can concern a subject.  It takes no lock. */
bool
etl_notes_concern_subjects(void)
{
	int count;
	const EtlNote *notes = etl_notes(&count);

	for (int i = 0; i < count; i++)
	{
		ObjectAddress whole = etl_whole_of(notes[i].class, notes[i].object);
		const EtlRelation *relation;

		if (notes[i].dropped || (OidIsValid(whole.classId) && whole.classId != RelationRelationId))
			return true;
		relation = etl_relation_describe(whole.objectId, NULL);
		if (relation != NULL && relation->persistence != RELPERSISTENCE_TEMP &&
			relation->relid >= FirstNormalObjectId && relation->kind != RELKIND_TOASTVALUE &&
			relation->namespace != etl_store_namespace())
			return true;
	}
	return false;
}

/* Adds every object and every recorded subject that one of the patterns matches. */
void
etl_plan_add_all(EtlPlan *plan, const List *patterns)
{
	EtlAttribution attribution = etl_monitor_attribution();
	ListCell *cell;

	foreach(cell, list_concat(etl_recorded_subjects(), etl_object_names()))
	{
		if (etl_any_pattern_matches(patterns, etl_subject_unquoted(lfirst(cell))))
			etl_plan_add_subject(plan, lfirst(cell), attribution);
	}
}
