/*
 * A partition is no subject, even after it is detached.  The catalogs forget
 * that it was one, so we keep its name, which also survives a restore.
 */
#include "postgres.h"

#include "capture/partitions.h"
#include "catalog/partition.h"
#include "diff/diff.h"
#include "store/former_partitions.h"

/* Has the plan list the name, or take it off the list.  If it is told both, listing wins. */
static void
set_entry(EtlPlan *plan, const char *subject, bool listed)
{
	void **slot;

	if (plan->partition_entries == NULL)
		plan->partition_entries = etl_map_create(4);
	slot = etl_map_slot(plan->partition_entries, subject);
	if (*slot == NULL)
	{
		*slot = palloc0(sizeof(bool));
		plan->partition_names = etl_append_text(plan->partition_names, subject);
	}
	*(bool *) *slot |= listed;
}

/*
 * Keeps the list of former partitions in step with a relation that was detached, renamed, made
 * or dropped.  "before" and "now" are NULL where it does not exist.
 */
void
etl_plan_follow_partition(EtlPlan *plan, const EtlTouch *touch, const EtlObject *before,
						  const EtlObject *now)
{
	const EtlObject *named = before != NULL ? before : now;
	bool was_listed = named != NULL && etl_former_partition_was_listed(named->subject);
	bool is_former = touch->detached || (before != NULL && was_listed);

	if (was_listed)
		set_entry(plan, named->subject, false);

	/* One that takes the name of a subject is read as that subject. */
	if (is_former && now != NULL && !now->relation->is_partition &&
		!etl_version_is_present(etl_version_latest(now->subject)))
		set_entry(plan, now->subject, true);
}

/* Returns whether the name will be that of a detached partition once the plan is stored. */
bool
etl_is_former_partition(const EtlPlan *plan, const char *subject)
{
	const bool *listed =
		plan->partition_entries ? etl_map_get(plan->partition_entries, subject) : NULL;

	return listed != NULL ? *listed : etl_former_partition_is_listed(subject);
}

/* Stores the plan's changes to the list of former partitions. */
void
etl_store_former_partitions(const EtlPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->partition_names)
		etl_former_partition_set(lfirst(cell), etl_is_former_partition(plan, lfirst(cell)));
}

/*
 * Returns the root of a partition.  get_partition_ancestors() would stop at one whose DETACH
 * CONCURRENTLY was interrupted.
 */
const EtlRelation *
etl_root_of(const EtlRelation *relation)
{
	while (relation->is_partition)
	{
		Oid parent = get_partition_parent(relation->relid, true);

		if ((relation = etl_relation_describe(parent, NULL)) == NULL)
			elog(ERROR, "cache lookup failed for relation %u", parent);
	}
	return relation;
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
