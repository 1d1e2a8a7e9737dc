/*
 * A partition that is gone has expired if its parent is partitioned by time, all that it could hold
 * is in the past, and the parent keeps no partition for an earlier time.  A number says
 * nothing of time, so the lowest ranges of one expire only where pg_partman is set up to remove
 * them. Such a number then stands in for a time here.
 *
 * Times are read from bounds as the inspector prints them, since the catalogs no longer have those
 * of a partition that is gone.  A time without a zone is taken to be in the session's.
 */
#include "postgres.h"

#include "capture/partition_expiry.h"
#include "catalog/pg_type.h"
#include "inspect/partitions.h"
#include "inspect/partman.h"
#include "miscadmin.h"
#include "store/partitions.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#define RANGE_START "FOR VALUES FROM ("
#define RANGE_MIDDLE ") TO ("
#define LIST_START "FOR VALUES IN ("

static bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/*
 * Returns the time in the literal that a text starts with.  MAXVALUE, NULL and a year of more than
 * four digits count as the end of time, and one BC as its beginning.
 */
static TimestampTz
time_of_literal(const char *text)
{
	const char *value;

	if (*text != '\'')
		return DT_NOEND;
	value = pnstrdup(text + 1, strcspn(text + 1, "'"));
	if (*value == '-' || strstr(value, " BC") != NULL)
		return DT_NOBEGIN;
	if (strspn(value, "0123456789") != 4)
		return DT_NOEND;
	return DatumGetTimestampTz(DirectFunctionCall3(
		timestamptz_in, CStringGetDatum(value), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

/* Returns the end of the day of a list's last value. */
static TimestampTz
end_of_list(const char *values)
{
	TimestampTz last = time_of_literal(values);

	while ((values = strstr(values, ", ")) != NULL)
	{
		TimestampTz time = time_of_literal(values += strlen(", "));

		last = Max(last, time);
	}
	return TIMESTAMP_NOT_FINITE(last) ? last : last + USECS_PER_DAY;
}

/* Returns the integer, quoted or not, that a text starts with.  MAXVALUE counts as the highest. */
static TimestampTz
number_of_literal(const char *text)
{
	const char *digits = text + (*text == '\'');
	char *end;
	int64 number = strtoll(digits, &end, 10);

	return end > digits ? number : DT_NOEND;
}

static bool
is_time(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/* Returns the time at which a bound ends, given the type of the key.  DEFAULT never does. */
static TimestampTz
end_of_bound(const char *bound, Oid type)
{
	if (starts_with(bound, LIST_START) && is_time(type))
		return end_of_list(bound + strlen(LIST_START));
	if (!starts_with(bound, RANGE_START))
		return DT_NOEND;
	while (*bound != '\0' && !starts_with(bound, RANGE_MIDDLE))
		bound = Max(etl_skip_quoted(bound), bound + 1);
	if (*bound == '\0')
		return DT_NOEND;
	bound += strlen(RANGE_MIDDLE);
	return is_time(type) ? time_of_literal(bound) : number_of_literal(bound);
}

/* Returns the earliest end among a parent's partitions, from the catalogs. */
static TimestampTz
earliest_live_end(const char *root, Oid parent)
{
	Oid type = etl_partition_key_type(parent);
	TimestampTz earliest = DT_NOEND;
	ListCell *cell;

	foreach(cell, etl_partitions_below(parent))
	{
		const EtlPartition *partition =
			etl_partition_parent(lfirst_oid(cell), NULL) == parent
				? etl_inspect_partition_place(root, lfirst_oid(cell), NULL)
				: NULL;
		TimestampTz end = partition != NULL ? end_of_bound(partition->bound, type) : DT_NOEND;

		CHECK_FOR_INTERRUPTS();
		earliest = Min(earliest, end);
	}
	return earliest;
}

static int
compare_bounds(const ListCell *a, const ListCell *b)
{
	return strcmp(((EtlPartition *) lfirst(a))->bound, ((EtlPartition *) lfirst(b))->bound);
}

/* Does the same far more quickly, for the recorded partitions that still have their names. */
static TimestampTz
earliest_recorded_end(List *recorded, const char *root, Oid parent, const char *parent_name)
{
	Oid type = etl_partition_key_type(parent);
	TimestampTz earliest = DT_NOEND;
	ListCell *cell;

	/* This is nearly the order of their times, so few are looked for in the catalogs. */
	list_sort(recorded, compare_bounds);
	foreach(cell, recorded)
	{
		const EtlPartition *partition = lfirst(cell);
		TimestampTz end = etl_same_text(partition->parent, parent_name)
							  ? end_of_bound(partition->bound, type)
							  : DT_NOEND;

		CHECK_FOR_INTERRUPTS();
		if (end < earliest && etl_partition_parent(etl_relation_by_subject(etl_partition_subject(
													   root, partition->name)),
												   NULL) == parent)
			earliest = end;
	}
	return earliest;
}

/* Returns the earliest end among the partitions that a parent keeps.  The plan remembers it. */
static TimestampTz
earliest_end(EtlPlan *plan, const char *root, Oid parent, const char *parent_name)
{
	const EtlTarget *target = etl_plan_target(plan, root);
	EtlTouch *touch = etl_plan_enter_touch(plan, RelationRelationId, parent);
	const EtlRecordedPartitions *recorded = NULL;
	const EtlVersion *head;

	if (touch->knows_earliest_end)
		return touch->earliest_end;
	if (!plan->renames && target != NULL && target->attribution.cause == ETL_CAUSE_TRANSACTION &&
		etl_version_is_present(head = etl_plan_head(plan, root)))
		recorded = etl_partitions_of_version(head, plan->pending);
	touch->earliest_end =
		recorded != NULL
			? earliest_recorded_end(etl_recorded_partitions(recorded), root, parent, parent_name)
			: earliest_live_end(root, parent);
	touch->knows_earliest_end = true;
	return touch->earliest_end;
}

/*
 * Returns whether a partition that has left the table "parent" had expired.  "root" is the subject
 * that it was a part of.  Only its name, parent and bound are read.
 */
bool
etl_partition_has_expired(EtlPlan *plan, const char *root, Oid parent,
						  const EtlPartition *partition)
{
	Oid type = etl_partition_key_type(parent);
	TimestampTz end;

	if (!is_time(type) && ((type != INT2OID && type != INT4OID && type != INT8OID) ||
						   !etl_partman_expires_partitions(parent)))
		return false;
	end = end_of_bound(partition->bound, type);
	if (is_time(type) && end > GetCurrentTimestamp())
		return false;
	return end < earliest_end(plan, root, parent, partition->parent);
}

/*
 * Returns the same from the bounds alone, for a partition whose parent is partitioned by time.
 * "kept" has the partitions that its root still has.
 */
bool
etl_time_partition_has_expired(const EtlPartition *partition, const List *kept)
{
	TimestampTz end = end_of_bound(partition->bound, TIMESTAMPTZOID);
	ListCell *cell;

	if (end > GetCurrentTimestamp())
		return false;
	foreach(cell, kept)
	{
		const EtlPartition *other = lfirst(cell);

		if (etl_same_text(other->parent, partition->parent) &&
			end_of_bound(other->bound, TIMESTAMPTZOID) <= end)
			return false;
	}
	return true;
}
