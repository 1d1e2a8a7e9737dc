/* From the objects that a transaction touched to the subjects that have to be looked at. */
#include "postgres.h"

#include "access/transam.h"
#include "capture/collect.h"
#include "capture/hazards.h"
#include "capture/notes.h"
#include "capture/partitions.h"
#include "capture/temporary.h"
#include "capture/unwatched.h"
#include "catalog/pg_event_trigger.h"
#include "inspect/object_lookup.h"
#include "miscadmin.h"
#include "store/installation.h"
#include "utils/lsyscache.h"

static bool
can_be_subject(const EtlObject *object)
{
	return object->kind != ETL_NO_SUBJECT && !object->is_temporary;
}

static bool
is_partition(const EtlObject *object)
{
	return object != NULL && object->relation != NULL && object->relation->is_partition;
}

/* Adds the name that an object has now to the plan. */
static void
add_holder(EtlPlan *plan, const EtlTouch *touch, const EtlObject *now)
{
	EtlTarget *target = etl_plan_add_subject(plan, now->subject, plan->attribution);

	if (target != NULL)
		target->holder = touch;
	else if (plan->attribution.cause == ETL_CAUSE_TRANSACTION)
		plan->unwatched = lappend(plan->unwatched, unconstify(EtlTouch *, touch));
}

/*
 * Adds the name that an object has to the plan, and the one that it had if that is another.  For a
 * partition it adds the root, and the partition's own names only where they were a subject's.
 */
static void
add_touched_object(EtlPlan *plan, Oid class, Oid oid)
{
	EtlTouch *touch = etl_plan_enter_touch(plan, class, oid);
	bool is_ours = plan->attribution.cause == ETL_CAUSE_TRANSACTION;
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
	if (is_partition(now))
		etl_plan_add_partition(plan, touch, now->relation, NULL);
	if (now != NULL && (!is_partition(now) || !is_ours))
		add_holder(plan, touch, now);
	if (!is_ours || touch->created ||
		(now != NULL && !plan->renames && !touch->detached && !is_partition(now)))
		return;

	before = etl_object_describe(class, oid, etl_plan_before(plan));
	if (before == NULL || !can_be_subject(before))
		return;
	if (is_partition(before))
	{
		etl_plan_add_partition(plan, touch, before->relation, etl_plan_before(plan));
		return;
	}
	if (is_partition(now))
		add_holder(plan, touch, now);
	if (now != NULL && strcmp(before->subject, now->subject) == 0)
		return;
	touch->before = before;
	if ((target = etl_plan_add_subject(plan, before->subject, plan->attribution)) != NULL)
		target->left = touch;
}

static void
add_touched_relation(Oid relid, void *plan)
{
	if (!((EtlPlan *) plan)->skips_partitions || !get_rel_relispartition(relid))
		add_touched_object(plan, RelationRelationId, relid);
}

static void
add_other_object(Oid class, Oid oid, void *plan)
{
	if (etl_class_holds_subjects(class) || etl_class_is_only_privileges(class))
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
	plan->loses_values |= note->loses_values;
	if (note->class != RelationRelationId)
		return;
	touch = etl_plan_enter_touch(plan, note->class, note->object);
	touch->gains |= ETL_WORD_BIT(note->gain);
	touch->with_scratch |= note->with_scratch;
	touch->had_rows |= note->had_rows || (note->dropped && note->loses_values);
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
 * Returns true for a note that a partition got because its parent gained a column or an index.
 * The partition inherits that, and so has nothing new of its own.
 */
static bool
is_inherited(const EtlNote *note)
{
	ObjectAddress whole;

	if (!note->adds_columns && !note->created)
		return false;
	whole = etl_whole_of(note->class, note->object);
	if (whole.classId != RelationRelationId)
		return false;
	if (note->adds_columns)
		return get_rel_relispartition(whole.objectId);
	return whole.objectId != note->object && get_rel_relispartition(note->object);
}

/* Adds what a note reaches.  "attribution" is that of the last call, and is used again if it fits.
 */
static void
add_note(EtlPlan *plan, const EtlNote *note, EtlAttribution *attribution)
{
	if (attribution->actor == NULL || attribution->actor->role.oid != note->role)
		*attribution = etl_attribution(ETL_CAUSE_TRANSACTION, note->role);
	etl_plan_add_object(plan, note->class, note->object, etl_note_reach(note), *attribution);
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
	bool may_need_temporary = etl_session_has_temporary_schema();
	List *inherited = NIL;
	ListCell *cell;

	etl_plan_read_notes(plan);
	for (int i = count - 1; i >= 0; i--)
	{
		CHECK_FOR_INTERRUPTS();
		may_need_temporary |= notes[i].tied_to_extension;
		if (!is_inherited(&notes[i]))
			add_note(plan, &notes[i], &attribution);
		else if (notes[i].changes_columns)
			inherited = lappend_int(inherited, i);
	}

	/* A new column still reaches what uses a partition's row type.  The walk visits nothing twice.
	 */
	foreach(cell, inherited)
	{
		CHECK_FOR_INTERRUPTS();
		plan->skips_partitions = true;
		add_note(plan, &notes[lfirst_int(cell)], &attribution);
		plan->skips_partitions = false;
	}
	if (may_need_temporary)
		etl_plan_add_temporary_dependents(plan);
	etl_plan_add_opened_tables(plan);
	etl_plan_add_hazards(plan);
}

/*
 * Returns whether an object is an event trigger that is no subject, as our own are.  A restore
 * switches capture on by making those, and may have no key to record with.
 */
static bool
is_unwatched_event_trigger(const ObjectAddress *address)
{
	const EtlObject *trigger;

	if (address->classId != EventTriggerRelationId)
		return false;
	trigger = etl_describe_other_object(address->classId, address->objectId, NULL);
	return trigger != NULL && !etl_other_object_is_users(trigger);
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

		if (!notes[i].dropped && is_unwatched_event_trigger(&whole))
			continue;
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
