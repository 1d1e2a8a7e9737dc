/*
 * A partition is no subject, even after it is detached.  The catalogs forget
 * that it was one, so we keep its name, which also survives a restore.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "capture/plan.h"
#include "catalog/partition.h"
#include "diff/diff.h"

static EtlCursor *
entries_for(const char *subject)
{
	EtlCursor *cursor = etl_cursor("former_partitions_subject");

	etl_where_text(cursor, subject);
	return cursor;
}

static bool
is_listed(const char *subject)
{
	return etl_cursor_finds(entries_for(subject));
}

/* A restore in one transaction brings a table together with its entry, which is then not stale. */
static bool
was_listed_before(const char *subject)
{
	EtlCursor *cursor = entries_for(subject);
	bool found = false;
	bool isnull;

	while (etl_cursor_next(cursor) != NULL)
		found |= !TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
			slot_getsysattr(cursor->slot, MinTransactionIdAttributeNumber, &isnull)));
	return found;
}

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

void
etl_plan_follow_partition(EtlPlan *plan, const EtlTouch *touch, const EtlRelation *before,
						  const EtlRelation *now)
{
	const EtlRelation *named = before != NULL ? before : now;
	bool was_listed = named != NULL && was_listed_before(named->subject);
	bool is_former = touch->detached || (before != NULL && was_listed);

	if (was_listed)
		set_entry(plan, named->subject, false);

	/* One that takes the name of a subject is read as that subject. */
	if (is_former && now != NULL && !now->is_partition &&
		!etl_version_is_present(etl_version_latest(now->subject)))
		set_entry(plan, now->subject, true);
}

bool
etl_is_former_partition(const EtlPlan *plan, const char *subject)
{
	const bool *listed =
		plan->partition_entries ? etl_map_get(plan->partition_entries, subject) : NULL;

	return listed != NULL ? *listed : is_listed(subject);
}

void
etl_store_former_partitions(const EtlPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->partition_names)
	{
		const char *subject = lfirst(cell);
		EtlCursor *cursor = entries_for(subject);

		while (etl_cursor_next(cursor) != NULL)
			etl_cursor_delete(cursor);
		if (etl_is_former_partition(plan, subject))
		{
			EtlRecord *record = etl_record_create("former_partitions");

			etl_set_text(record, "subject", subject);
			etl_record_insert(record);
		}
	}
}

/* get_partition_ancestors() would stop at one whose DETACH CONCURRENTLY was interrupted. */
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
