/* One local subject: what it is now, and how that differs from its latest version. */
#include "postgres.h"

#include "capture/access.h"
#include "capture/built_ins.h"
#include "capture/compare.h"
#include "capture/gains.h"
#include "capture/hazards.h"
#include "capture/losses.h"
#include "capture/notes.h"
#include "capture/parents.h"
#include "capture/partition_changes.h"
#include "capture/partitions.h"
#include "capture/recent.h"
#include "capture/replacement.h"
#include "capture/side_effects.h"
#include "capture/temporary.h"
#include "capture/unwatched.h"
#include "common/hashfn.h"
#include "diff/diff.h"
#include "inspect/property_identity.h"
#include "capture/rows.h"
#include "lineage/impact.h"
#include "model/object_names.h"
#include "store/former_partitions.h"
#include "utils/memutils.h"

/* Kept between transactions, and enough for a usual table. */
#define SCRATCH_BYTES ((Size) 64 * 1024)

static MemoryContext scratch;

typedef struct Comparison
{
	EtlPlan *plan;
	const EtlTarget *target;
	const EtlVersion *head;
	const EtlObject *object; /* what has the name, even if that is no subject */
	EtlObservation *observation;
	List *changes;
	EtlBytes partition_edits;
	const char *link;
	EtlTextSource text_source; /* the least sure of the shapes that were inspected */
	bool joins_its_root;
	bool knows_more; /* the inspector records more than the one that made the head did */
} Comparison;

/* Whether the relation had this name when the transaction began. */
static bool
kept_its_name(EtlPlan *plan, const EtlObject *object)
{
	const EtlObject *before =
		etl_object_describe(object->class, object->oid, etl_plan_before(plan));

	return before != NULL && strcmp(before->subject, object->subject) == 0;
}

/* Marks the columns whose values the transaction replaced with USING. */
static void
count_rewrites(EtlShape *shape, const EtlTouch *touch)
{
	ListCell *cell;

	if (touch == NULL || touch->rewritten == NIL)
		return;
	foreach(cell, shape->root.children)
	{
		EtlField *column = lfirst(cell);

		column->rewrites = list_member_int(touch->rewritten, (int) column->source_id);
	}
}

/*
 * Whether an old definition that reads differently can be put down to this
 * transaction's renames, and not to a change that is yet to be recorded.
 */
static bool
renames_explain(EtlPlan *plan, const EtlObject *object)
{
	const EtlTarget *target = plan->renames ? etl_plan_target(plan, object->subject) : NULL;

	return plan->renames && plan->markers == NIL &&
		   (target == NULL || target->attribution.cause == ETL_CAUSE_TRANSACTION);
}

/*
 * Inspects an object without waiting.  Once a plan tolerates errors, it leaves unprinted the
 * expressions that need a lock which is not free.
 */
static EtlShape *
inspect_what_is_free(const EtlPlan *plan, const EtlObject *object)
{
	EtlShape *volatile shape = NULL;

	etl_skip_busy_expressions = plan->tolerates_errors;
	PG_TRY();
	{
		shape = etl_object_inspect(object, false);
	}
	PG_FINALLY();
	{
		etl_skip_busy_expressions = false;
	}
	PG_END_TRY();
	return shape;
}

/*
 * An older relation may have had other history ids, under another name or before it last left this
 * one.  So those that start now get a scope of their own.
 */
static void
start_history(EtlPlan *plan, const EtlObject *object, EtlShape *shape)
{
	const EtlTouch *touch = etl_plan_touch(plan, object);
	const EtlVersion *head;

	if (shape->fields == NIL || (touch != NULL && touch->created))
		return;
	head = etl_plan_head(plan, object->subject);
	shape->history_scope ^=
		hash_bytes_extended((const unsigned char *) object->subject, (int) strlen(object->subject),
							head != NULL ? head->version : 0);
}

/*
 * Makes a freshly inspected shape continue the history of "previous", which may be NULL, and
 * completes its unprinted expressions from there.  Returns where its texts came from.
 */
static EtlTextSource
continue_from(EtlPlan *plan, const EtlObject *object, EtlObservation *previous, EtlShape *shape)
{
	EtlShape *recorded = previous != NULL ? etl_observation_shape(previous) : NULL;
	EtlTextSource source;

	/* After a restore or a rebuild in the same shape, the recorded ids are another relation's. */
	if (recorded != NULL && recorded->source_scope != shape->source_scope &&
		kept_its_name(plan, object))
		etl_rebind_fields(recorded, shape, etl_plan_before(plan));
	if (recorded != NULL && recorded->source_scope == shape->source_scope &&
		renames_explain(plan, object))
	{
		etl_rebind_expressions(recorded, shape);
		etl_rebind_properties(recorded, shape);
	}
	source = etl_reconcile_expressions(recorded, shape);
	count_rewrites(shape, etl_plan_touch(plan, object));
	if (!etl_continue_history(recorded, shape))
		start_history(plan, object, shape);
	return source;
}

/*
 * Inspects an object, and returns an observation whose fields continue the ids of "previous",
 * which may be NULL.  That is what lets a diff of the two see renames.  It may change the ids in
 * "previous".
 */
EtlObservation *
etl_observe_in_history(EtlPlan *plan, const EtlObject *object, EtlObservation *previous,
					   bool may_wait)
{
	EtlShape *shape = etl_object_inspect(object, may_wait);

	continue_from(plan, object, previous, shape);
	return etl_object_observe(object, shape);
}

/*
 * Inspects an object that this transaction renamed.  Its unprinted expressions are completed from
 * "recorded", the last shape of its former name, which may be NULL.
 */
static EtlShape *
inspect_renamed(Comparison *c, const EtlObject *object, EtlShape *recorded)
{
	EtlShape *shape = inspect_what_is_free(c->plan, object);

	if (recorded != NULL && recorded->source_scope != shape->source_scope)
		etl_rebind_fields(recorded, shape, etl_plan_before(c->plan));
	c->text_source = etl_reconcile_expressions(recorded, shape);
	return shape;
}

static bool
is_subject(const EtlPlan *plan, const EtlObject *object)
{
	return object != NULL && etl_object_can_be_watched(object) &&
		   etl_name_is_watched(plan->settings, object->subject);
}

static bool
is_partition(const EtlObject *object)
{
	return object->relation != NULL && object->relation->is_partition;
}

static const EtlObject *
former_holder(const Comparison *c, EtlObservation *previous)
{
	const EtlTouch *left = c->target->left;

	if (left != NULL)
		return etl_object_describe(left->class, left->oid, NULL);
	return etl_object_describe(RelationRelationId,
							   etl_relation_of_scope(etl_observation_shape(previous)->source_scope),
							   NULL);
}

/*
 * Notes on a rename what else broke.  The new name starts a history of its own, so an approver
 * has to learn of it here.  Returns the grave changes that are not structural, which stay out of
 * the note because that is part of a request's id.
 */
List *
etl_note_losses(EtlChange *rename, const List *changes)
{
	List *others = NIL;
	List *lost = NIL;
	List *broken = NIL;
	List *notes = NIL;
	ListCell *cell;

	foreach(cell, changes)
	{
		EtlChange *change = lfirst(cell);

		if (!etl_change_is_structural(change))
		{
			if (change->impact >= ETL_UNKNOWN_IMPACT ||
				(change->risks & (ETL_RISK_DATA_DESTRUCTIVE | ETL_RISK_ACCESS_WIDENED)) != 0)
				others = lappend(others, change);
			continue;
		}
		if (change->risks & ETL_RISK_DATA_DESTRUCTIVE)
			lost = lappend(lost, etl_change_spelling(change));
		else if (change->impact >= ETL_UNKNOWN_IMPACT)
			broken = lappend(broken, etl_change_spelling(change));
		rename->risks |= change->risks;
	}
	if (lost != NIL)
		notes = lappend(notes, psprintf("It also lost values: %s.", etl_join(lost, "; ")));
	if (broken != NIL)
		notes = lappend(notes, psprintf("It also changed: %s.", etl_join(broken, "; ")));
	if (notes != NIL)
		rename->note = etl_join(notes, " ");
	return others;
}

/* Does that for an object that this transaction renamed. */
static List *
add_losses(Comparison *c, EtlChange *rename, const EtlObject *moved, EtlObservation *previous)
{
	EtlShape *recorded = etl_observation_shape(previous);
	EtlShape *shape = inspect_renamed(c, moved, recorded);
	List *changes;

	count_rewrites(shape, etl_plan_touch(c->plan, moved));
	etl_continue_history(recorded, shape);
	changes = list_concat(etl_diff_shapes(recorded, shape),
						  etl_partitions_lost(c->plan, c->target, moved));
	etl_classify_in_database(c->plan, c->target, c->head, moved, changes);
	return etl_note_losses(rename, changes);
}

/* Returns the change by which a subject ends and nothing is lost. */
static List *
ends_without_loss(const char *note)
{
	EtlChange *change = etl_subject_change(ETL_REPRESENTATION_CHANGED, NULL, NULL);

	change->note = note;
	return list_make1(change);
}

/* Returns the subject whose column now owns the sequence that had the target's name, or NULL. */
static const EtlObject *
subject_owning(const Comparison *c, const EtlShape *recorded)
{
	const EtlTouch *left = c->target->left;
	Oid relid =
		etl_table_owning(left != NULL ? left->oid : etl_relation_of_scope(recorded->source_scope));
	const EtlObject *table =
		OidIsValid(relid) ? etl_object_describe(RelationRelationId, relid, NULL) : NULL;

	if (table != NULL && is_partition(table))
		table = etl_object_named(etl_root_of(table->relation)->subject);
	return table != NULL && is_subject(c->plan, table) ? table : NULL;
}

/* A restore makes a partition as a table, perhaps before its root, and attaches it while empty. */
static bool
is_restored_partition(const Comparison *c, const EtlObject *partition, const EtlVersion *root)
{
	Oid role = c->target->attribution.actor->role.oid;

	return etl_subject_is_new(c->head, role) && etl_subject_is_new(root, role) &&
		   !etl_relation_may_have_rows(partition->oid);
}

/* Returns the changes of a name that no subject has any more: mostly a removal, or a rename. */
static List *
changes_of_removal(Comparison *c)
{
	EtlObservation *previous = etl_version_observation(c->head);
	const EtlObject *moved = c->object != NULL ? c->object : former_holder(c, previous);
	EtlChange *change = etl_subject_removal(etl_observation_shape(previous));
	const EtlObject *table;
	List *others;

	if (previous->shape->kind == ETL_SEQUENCE_SUBJECT &&
		(table = subject_owning(c, previous->shape)) != NULL)
		return ends_without_loss(psprintf("It became a part of %s.", table->subject));
	if (moved == NULL)
	{
		etl_note_lost_rows(c->target, change);
		etl_excuse_expired(c->head, change);
		return list_make1(change);
	}
	if (is_partition(moved))
	{
		const char *root = etl_root_of(moved->relation)->subject;

		c->joins_its_root = etl_was_made_for_root(c->head, etl_plan_head(c->plan, root)) ||
							is_restored_partition(c, moved, etl_plan_head(c->plan, root));
		change->note = psprintf("It became a partition of %s.", root);
	}
	else if (moved == c->object)
		change->note = "What has this name now is not a table or view that can be watched.";
	else if (!is_subject(c->plan, moved))
	{
		change->note = psprintf("It was renamed to %s, which is not watched.", moved->subject);
		etl_note_lost_rows(c->target, change);
	}
	else
	{
		change = etl_subject_change(ETL_SUBJECT_RENAMED, c->head->subject, moved->subject);
		c->link = moved->subject;
		others = add_losses(c, change, moved, previous);
		if (change->note == NULL)
			etl_excuse_expired(c->head, change);
		return lcons(change, others);
	}
	return list_make1(change);
}

/* Returns whether what this transaction made a subject is older, and not fresh from scratch. */
static bool
existed_unwatched(const Comparison *c, const EtlTouch *touch)
{
	const EtlObject *object = c->object;

	return c->target->attribution.cause == ETL_CAUSE_TRANSACTION &&
		   (touch == NULL || !touch->created) &&
		   etl_object_describe(object->class, object->oid, etl_plan_before(c->plan)) != NULL &&
		   !etl_came_from_scratch(object->oid, InvalidAttrNumber);
}

/*
 * Inspects a subject whose name is new or has returned.  Returns subject_added, and after a
 * return also the changes from the last shape that the name had, unless that was undone.
 */
static List *
changes_of_addition(Comparison *c)
{
	EtlChange *added = etl_subject_change(ETL_SUBJECT_ADDED, NULL, NULL);
	const EtlTouch *touch = etl_plan_touch(c->plan, c->object);
	EtlObservation *last = NULL;
	EtlObservation *former = NULL;
	EtlShape *shape;

	if (touch != NULL && touch->before != NULL &&
		etl_plan_target(c->plan, touch->before->subject) != NULL)
	{
		c->link = touch->before->subject;
		added->note = psprintf("It was renamed from %s.", c->link);
		if (c->plan->tolerates_errors)
			former = etl_version_observation(etl_plan_head(c->plan, c->link));
	}
	else if (existed_unwatched(c, touch))
		added->note = "It existed before it became a subject.";
	shape = inspect_renamed(c, c->object, former != NULL ? etl_observation_shape(former) : NULL);
	continue_from(c->plan, c->object, NULL, shape);
	c->observation = etl_object_observe(c->object, shape);
	if (etl_is_only_privileges(c->object->subject))
		return lcons(added, etl_changes_from_built_in(c->plan, c->object, shape));
	if (c->head != NULL && !etl_version_is_undo(c->head))
		last = etl_version_observation(etl_version_get(c->head->subject, c->head->version - 1));
	if (last == NULL)
		return list_make1(added);

	/* Its ids start anew, and say nothing about the old ones even if the relation is the same. */
	if (etl_observation_shape(last)->source_scope == c->observation->shape->source_scope)
		last->shape->source_scope = last->shape->history_scope = 0;
	else if (last->shape->history_scope == c->observation->shape->history_scope)
		last->shape->history_scope = 0;
	return lcons(added, etl_diff(last, c->observation)->changes);
}

/*
 * Returns true for a subject that this transaction only altered, which saves is_subject() its
 * work.
 */
static bool
stays_a_subject(const Comparison *c)
{
	const EtlTouch *touch = c->object != NULL ? etl_plan_touch(c->plan, c->object) : NULL;

	return touch != NULL && !touch->created && !c->plan->renames && !is_partition(c->object) &&
		   c->target->attribution.cause == ETL_CAUSE_TRANSACTION &&
		   etl_version_is_present(c->head) && c->object->kind != ETL_NO_SUBJECT;
}

/*
 * dbt renames a table to a scratch name just before it drops it.  The views over
 * it read differently for that moment, which would be recorded twice in every run.
 */
static bool
only_follows_scratch(const Comparison *c)
{
	const EtlExpression *query = c->observation->shape->query;
	ListCell *cell;

	if (query == NULL || !query->predates_transaction || list_length(c->changes) != 1 ||
		((EtlChange *) linitial(c->changes))->kind != ETL_DEFINITION_CHANGED)
		return false;
	foreach(cell, etl_relations_in_query(c->object->oid))
	{
		const EtlRelation *read = etl_relation_describe(lfirst_oid(cell), NULL);

		if (read != NULL && etl_name_is_scratch(etl_subject_unquoted(read->subject)))
			return true;
	}
	return false;
}

/*
 * Returns the object that has the target's name now, or NULL.  It tries the OID that collecting
 * found first, because after DDL a search by name would have to read the catalog again.
 */
static const EtlObject *
holder_of(const EtlTarget *target)
{
	const EtlTouch *holder = target->holder;
	const EtlObject *known =
		holder != NULL ? etl_object_describe(holder->class, holder->oid, NULL) : NULL;

	if (known != NULL && strcmp(known->subject, target->subject) == 0)
		return known;
	return etl_object_named(target->subject);
}

/* Adds what the two shapes of a present subject do not tell: lost rows, and changes of access. */
static void
complete_changes(Comparison *c)
{
	EtlChange *emptying = etl_change_of_emptying(c->target, c->head, c->object);

	if (emptying != NULL)
		c->changes = lappend(c->changes, emptying);
	etl_classify_refilled_columns(c->object, c->observation->shape, c->changes);
	etl_classify_in_database(c->plan, c->target, c->head, c->object, c->changes);
	c->changes = etl_add_losses(c->plan, c->target, c->head, c->object, c->changes);
	c->changes = etl_add_side_effects(c->plan, c->target, c->head, c->object, c->changes);
	if (c->target->opened_by != NIL)
		c->changes = list_concat(c->changes, etl_changes_of_opening(c->target));
	if (c->target->partitions != NIL)
		c->changes = list_concat(
			c->changes, etl_changes_of_moved_partitions(c->plan, c->target, c->head, c->object));
}

/* Inspects the whole of a subject that its latest version has, and fills in the changes. */
static void
compare_whole(Comparison *c, EtlObservation *previous)
{
	EtlShape *shape = inspect_what_is_free(c->plan, c->object);

	c->text_source = continue_from(c->plan, c->object, previous, shape);
	c->observation = etl_object_observe(c->object, shape);
	c->changes = etl_diff(previous, c->observation)->changes;
	if (only_follows_scratch(c))
		c->changes = NIL;
	else
		c->knows_more = previous->shape->revision < c->observation->shape->revision;
}

/* Finds the object that has the name, inspects it, and fills in the changes. */
static void
compare(Comparison *c)
{
	bool was_present = etl_version_is_present(c->head);
	EtlObservation *previous = NULL;

	c->object = holder_of(c->target);
	if (c->object == NULL && was_present && etl_is_only_privileges(c->head->subject))
		c->changes = etl_changes_to_built_in(c->head);
	else if (!stays_a_subject(c) && !is_subject(c->plan, c->object))
		c->changes = was_present ? changes_of_removal(c) : NIL;
	else if (!was_present)
		c->changes = etl_changes_of_detached(c->plan, c->object, changes_of_addition(c));
	else
	{
		previous = etl_version_observation(c->head);
		c->observation =
			etl_observe_gains(c->plan, c->target, c->head, c->object, previous, &c->changes);
		if (c->observation == NULL)
			compare_whole(c, previous);
	}
	if (c->observation != NULL)
	{
		c->partition_edits = etl_compare_partitions(c->plan, c->target, c->head, previous,
													c->object, c->observation->shape, &c->changes);
		complete_changes(c);
	}
	if (c->target->needs_temporary && c->observation != NULL)
		c->changes = lappend(c->changes, etl_temporary_dependence());
}

/* Only a plain view can be made again as it was.  A materialized view holds data. */
static bool
is_view_dropped_with_scratch(const EtlTouch *left)
{
	return left != NULL && left->with_scratch && left->before->kind == ETL_VIEW_SUBJECT;
}

/*
 * Returns whether a recorded text that stood in for an unprinted one may be out of date.  It is
 * surely right only if this transaction altered the subject itself, and renamed nothing.
 */
static bool
needs_exact_look(const Comparison *c)
{
	if (c->text_source == ETL_TEXT_PRINTED)
		return false;
	return c->text_source == ETL_TEXT_OF_PLACE || c->plan->renames || c->plan->markers != NIL ||
		   c->target->attribution.cause != ETL_CAUSE_TRANSACTION || c->changes == NIL;
}

/* Returns whether a subject without a history is one that nobody has watched so far. */
static bool
awaits_baseline(const Comparison *c)
{
	return c->plan->baseline || etl_former_partition_is_listed(c->target->subject) ||
		   (c->plan->settings->are_outdated && c->object->kind > ETL_FOREIGN_TABLE_SUBJECT);
}

/* Returns the draft for a comparison that found changes, or else needs a new baseline. */
static EtlDraft *
create_local_draft(const Comparison *c)
{
	const EtlVersion *head = c->head;
	const EtlTarget *target = c->target;
	EtlCause cause = target->attribution.cause;
	bool is_baseline = (c->changes == NIL && target->hazard_findings == NIL) ||
					   (cause == ETL_CAUSE_MONITOR && head == NULL && awaits_baseline(c));
	EtlMode mode = cause != ETL_CAUSE_MONITOR ? ETL_MODE_DDL : ETL_MODE_MONITOR;
	EtlDraft *draft =
		etl_draft_create(target->subject, head, c->observation, is_baseline ? NIL : c->changes,
						 is_baseline ? ETL_MODE_BASELINE : mode, target->attribution.actor);

	draft->cause = cause;
	draft->joins_its_root = c->joins_its_root;
	draft->refusable = cause == ETL_CAUSE_TRANSACTION && c->plan->refusable;
	draft->with_scratch = c->observation != NULL ? etl_awaits_grants(c->object, c->changes)
												 : is_view_dropped_with_scratch(target->left);
	if (c->partition_edits.length > 0)
		draft->version.partitions = etl_bytes_copy(c->partition_edits);
	draft->version.approval = target->attribution.approval;
	draft->version.link = c->link != NULL ? pstrdup(c->link) : NULL;
	if (c->observation != NULL)
		draft->version.owner = etl_role(c->object->owner);
	else if (target->left != NULL)
		draft->version.owner = etl_role(target->left->before->owner);
	return draft;
}

/*
 * Returns the draft of a target's next version, or NULL if the subject has not changed.  If it
 * returns with target->busy set, all that the transaction changed is in the result, but a text
 * has to be printed again later.  It raises ERRCODE_ETL_BUSY if it cannot tell what changed.
 */
EtlDraft *
etl_draft_subject(EtlPlan *plan, EtlTarget *target)
{
	MemoryContext outer = CurrentMemoryContext;
	Comparison c = {.plan = plan, .target = target, .head = etl_plan_head(plan, target->subject)};
	EtlDraft *draft = NULL;

	if (scratch == NULL)
		scratch = AllocSetContextCreate(TopMemoryContext, "etlantic draft", SCRATCH_BYTES,
										SCRATCH_BYTES, ALLOCSET_DEFAULT_MAXSIZE);
	if (target == linitial(plan->targets))
		etl_lineage_begin_plan();
	MemoryContextReset(scratch);
	MemoryContextSwitchTo(scratch);
	compare(&c);
	MemoryContextSwitchTo(outer);
	target->busy = needs_exact_look(&c);
	etl_judge_hazards(plan, target, c.head);
	if (c.changes != NIL || c.knows_more || c.partition_edits.length > 0 ||
		(target->hazard_findings != NIL && c.observation != NULL))
		draft = create_local_draft(&c);
	else
		target->overdue = etl_grace_is_overdue(c.head);
	MemoryContextReset(scratch);
	return draft;
}
