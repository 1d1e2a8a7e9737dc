/*
 * Tables that become partitions, or stop being ones.  A partition is a part of its root.  Before it
 * is attached, and once it is detached, it is a subject.
 */
#include "postgres.h"

#include "capture/partition_expiry.h"
#include "capture/partitions.h"
#include "diff/diff.h"
#include "inspect/partitions.h"

/* How the notes start that mark a former partition.  They are stored, so their words must stay. */
#define EXPIRED_NOTE "It expired as a partition of "
#define DETACHED_NOTE "It was detached from "

/*
 * Adds the root of a partition to the plan, and has that look at the touched partition.  A NULL
 * snapshot is now.
 */
void
etl_plan_add_partition(EtlPlan *plan, EtlTouch *touch, const EtlRelation *partition,
					   Snapshot snapshot)
{
	const EtlRelation *root = etl_partition_root(partition, snapshot);
	EtlTarget *target = root != NULL ? etl_plan_target(plan, root->subject) : NULL;

	if (root != NULL && (target == NULL || target->attribution.cause < plan->attribution.cause))
		target = etl_plan_add_subject(plan, root->subject, plan->attribution);
	if (target != NULL && (target->partitions == NIL || llast(target->partitions) != touch))
		target->partitions = lappend(target->partitions, touch);
}

/* Returns the root of a partition. */
const EtlRelation *
etl_root_of(const EtlRelation *relation)
{
	const EtlRelation *root = etl_partition_root(relation, NULL);

	if (root == NULL)
		elog(ERROR, "cache lookup failed for the root of partition %s", relation->subject);
	return root;
}

/*
 * Returns the changes of a subject that has appeared.  For one that this transaction detached, that
 * is only its addition, with a note on where it came from: it has had its root's columns since it
 * was last a subject.
 */
List *
etl_changes_of_detached(EtlPlan *plan, const EtlObject *object, List *changes)
{
	const EtlTouch *touch = etl_plan_touch(plan, object);
	EtlChange *added = linitial(changes);
	const EtlRelation *root;
	const EtlPartition *place = NULL;
	Oid parent;

	Assert(added->kind == ETL_SUBJECT_ADDED);
	if (touch == NULL || !touch->detached)
		return changes;
	root = etl_partition_root(etl_relation_describe(object->oid, etl_plan_before(plan)),
							  etl_plan_before(plan));
	if (root == NULL || root->relid == object->oid)
		return changes;
	parent = etl_partition_parent(object->oid, etl_plan_before(plan));
	if (OidIsValid(etl_partition_key_type(parent)))
		place = etl_inspect_partition_place(root->subject, object->oid, etl_plan_before(plan));
	added->note = place != NULL && etl_partition_has_expired(plan, root->subject, parent, place)
					  ? psprintf(EXPIRED_NOTE "%s.", root->subject)
					  : psprintf(DETACHED_NOTE "%s.", root->subject);
	return list_make1(added);
}

/* Returns the root that a version's note names after this start, if it adds a former partition. */
static const char *
root_in_note(const EtlVersion *version, const char *start)
{
	const List *changes = version != NULL ? etl_version_changes(version)->changes : NIL;
	const EtlChange *added = changes != NIL ? linitial(changes) : NULL;

	if (added == NULL || added->kind != ETL_SUBJECT_ADDED || added->note == NULL ||
		strncmp(added->note, start, strlen(start)) != 0)
		return NULL;
	return pnstrdup(added->note + strlen(start), strlen(added->note) - strlen(start) - 1);
}

/* Returns the name of the root that a subject began by leaving, or NULL.  "head" may be NULL. */
const char *
etl_root_detached_from(const EtlVersion *head)
{
	const EtlVersion *start = etl_version_is_present(head) && head->since != 0
								  ? etl_version_get(head->subject, head->since)
								  : head;
	const char *root = root_in_note(start, DETACHED_NOTE);

	return root != NULL ? root : root_in_note(start, EXPIRED_NOTE);
}

/* Makes a drop or rename compatible if the subject expired as a partition, and has not changed. */
void
etl_excuse_expired(const EtlVersion *head, EtlChange *removal)
{
	const char *root = head->version == head->since ? root_in_note(head, EXPIRED_NOTE) : NULL;

	if (root == NULL)
		return;
	removal->risks = 0;
	removal->note = psprintf(EXPIRED_NOTE "%s.", root);
	etl_change_set_impact(removal, ETL_COMPATIBLE);
}

static bool
have_same_fields(const EtlVersion *a, const EtlVersion *b)
{
	ListCell *cell;

	if (!etl_version_is_present(a))
		return false;
	foreach(cell, etl_diff(etl_version_observation(a), etl_version_observation(b))->changes)
	{
		EtlChangeKind kind = ((EtlChange *) lfirst(cell))->kind;

		if (kind == ETL_FIELD_ADDED || kind == ETL_FIELD_REMOVED)
			return false;
	}
	return true;
}

/* Returns whether a subject began after a root, and with the fields that the root had then. */
bool
etl_was_made_for_root(const EtlVersion *head, const EtlVersion *root)
{
	const EtlVersion *start = etl_version_get(head->subject, head->since);
	const EtlVersion *root_start;

	if (!etl_version_is_present(root) || start == NULL || start->mode == ETL_MODE_BASELINE)
		return false;
	root_start = etl_version_get(root->subject, root->since);
	return root_start != NULL && root_start->id < start->id &&
		   have_same_fields(etl_version_at(root->subject, start->recorded_at), start);
}
