/* Appending and reading the rows of etlantic.partition_log. */
#include "postgres.h"

#include "access/stratnum.h"
#include "model/map.h"
#include "store/partitions.h"
#include "store/signing.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

struct EtlRecordedPartitions
{
	const char *subject;
	int32 first; /* the rows of these versions count; none if "first" is 0 */
	int32 last;
	List *pending; /* the edits that follow those rows */
	EtlMap *pending_by_name;
};

/* Returns false until the extension is updated from 0.1.0, which records no partitions. */
bool
etl_can_store_partitions(void)
{
	return etl_version_mismatch() == NULL ||
		   OidIsValid(get_relname_relid(ETL_PARTITION_EVIDENCE, etl_store_namespace()));
}

/* Signs and stores the edits of a version that the caller has just appended. */
void
etl_partitions_append(const EtlVersion *version)
{
	MemoryContext scratch;
	ListCell *cell;

	if (version->partitions.length == 0)
		return;
	scratch = AllocSetContextCreate(CurrentMemoryContext, "etlantic row", ALLOCSET_DEFAULT_SIZES);
	foreach(cell, etl_partition_edits_decode(version->partitions))
	{
		const EtlPartitionEdit *edit = lfirst(cell);
		MemoryContext outer = MemoryContextSwitchTo(scratch);
		EtlRecord *record = etl_record_create(ETL_PARTITION_EVIDENCE);

		etl_set_number(record, "recorded_at", version->recorded_at);
		etl_set_actor(record, &version->actor);
		etl_set_text(record, "subject", version->subject);
		etl_set_number(record, "version", version->version);
		etl_set_text(record, "name", edit->name);
		if (edit->content.length > 0)
			etl_set_bytes(record, "content", edit->content);
		etl_evidence_append(record);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

/*
 * Returns the version of the row for a name that is nearest to "version" and stands to it as the
 * strategy says, or 0 if there is none.  It also gives the row's content, unless that is NULL.
 */
static int32
nearest_row(const char *subject, const char *name, StrategyNumber strategy, int32 version,
			EtlBytes *content)
{
	EtlCursor *cursor = etl_cursor("partition_log_name");
	EtlRecord *record;
	int32 found;

	cursor->backward = strategy < BTEqualStrategyNumber;
	etl_where_text(cursor, subject);
	etl_where_text(cursor, name);
	etl_where_number(cursor, strategy, version);
	if ((record = etl_cursor_next(cursor)) == NULL)
		return 0;
	found = (int32) etl_number_of(record, "version");
	if (content != NULL)
		*content = etl_bytes_in(record, "content");
	etl_cursor_close(cursor);
	return found;
}

/* Returns the pending versions that lead up to "version", if that is one of them itself. */
static List *
pending_up_to(const EtlVersion *version, const List *pending)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, pending)
	{
		EtlVersion *earlier = lfirst(cell);

		if (strcmp(earlier->subject, version->subject) != 0)
			continue;
		found = lappend(found, earlier);
		if (earlier->version == version->version && earlier->lsn == version->lsn)
			return found;
	}
	return NIL;
}

/*
 * Returns the partitions of a version whose shape is partitioned, or NULL if it does not state
 * them. "pending" are the pending versions, of any subject and in their order, that count as
 * recorded.
 */
EtlRecordedPartitions *
etl_partitions_of_version(const EtlVersion *version, const List *pending)
{
	EtlRecordedPartitions *recorded = palloc(sizeof(EtlRecordedPartitions));
	ListCell *cell;

	if (!etl_can_store_partitions())
		return NULL;
	*recorded = (EtlRecordedPartitions){.subject = version->subject,
										.last = version->version,
										.pending_by_name = etl_map_create(4)};
	foreach(cell, pending_up_to(version, pending))
	{
		const EtlVersion *earlier = lfirst(cell);
		List *edits = etl_partition_edits_decode(earlier->partitions);

		recorded->last = Min(recorded->last, earlier->version - 1);
		if (edits != NIL && etl_edit_starts_anew(linitial(edits)))
			recorded->pending = NIL;
		recorded->pending = list_concat(recorded->pending, edits);
	}
	foreach(cell, recorded->pending)
		*etl_map_slot(recorded->pending_by_name, ((EtlPartitionEdit *) lfirst(cell))->name) =
			lfirst(cell);
	if (etl_map_get(recorded->pending_by_name, ETL_ALL_PARTITIONS) != NULL)
		return recorded;
	recorded->first = nearest_row(version->subject, ETL_ALL_PARTITIONS, BTLessEqualStrategyNumber,
								  recorded->last, NULL);
	return recorded->first > 0 ? recorded : NULL;
}

/* Returns the partition that has this name, or NULL. */
EtlPartition *
etl_recorded_partition(const EtlRecordedPartitions *recorded, const char *name)
{
	const EtlPartitionEdit *pending = etl_map_get(recorded->pending_by_name, name);
	EtlPartitionEdit stored = {name};

	if (pending != NULL)
		return etl_partition_of_edit(pending);
	if (recorded->first == 0 || nearest_row(recorded->subject, name, BTLessEqualStrategyNumber,
											recorded->last, &stored.content) < recorded->first)
		return NULL;
	return etl_partition_of_edit(&stored);
}

/* Returns all the partitions, in no particular order. */
List *
etl_recorded_partitions(const EtlRecordedPartitions *recorded)
{
	List *edits = NIL;

	if (recorded->first > 0)
	{
		EtlCursor *cursor = etl_cursor("partition_log_name");
		EtlRecord *record;

		etl_where_text(cursor, recorded->subject);
		while ((record = etl_cursor_next(cursor)) != NULL)
		{
			int64 version = etl_number_of(record, "version");

			if (version >= recorded->first && version <= recorded->last)
				edits = etl_add_partition_edit(edits, etl_text_of(record, "name"),
											   etl_bytes_in(record, "content"));
		}
	}
	return etl_partitions_after_edits(list_concat(edits, recorded->pending));
}

/* Returns what etl_version_observation() does, with the partitions if the version states any. */
EtlObservation *
etl_version_whole_observation(const EtlVersion *version)
{
	EtlObservation *observation = etl_version_observation(version);
	const EtlRecordedPartitions *recorded;

	if (observation != NULL && (recorded = etl_partitions_of_version(version, NIL)) != NULL &&
		etl_shape_is_partitioned(etl_observation_shape(observation)))
		etl_observation_set_partitions(observation, etl_recorded_partitions(recorded));
	return observation;
}

/*
 * Returns true if no stored version needs a row of partition_log: its own has been pruned, and so
 * have all up to the one that replaces the row.  A removal is needed only while it hides a row.
 */
bool
etl_partition_row_is_obsolete(EtlRecord *record)
{
	const char *subject = etl_text_of(record, "subject");
	const char *name = etl_text_of(record, "name");
	int32 version = (int32) etl_number_of(record, "version");
	EtlCursor *versions = etl_version_cursor(subject, version);
	EtlRecord *kept = etl_cursor_next(versions);
	int32 needed;

	if (kept == NULL)
		return true;
	needed = (int32) etl_number_of(kept, "version");
	etl_cursor_close(versions);
	if (needed == version)
		return false;
	if (nearest_row(subject, name, BTLessEqualStrategyNumber, needed, NULL) > version ||
		nearest_row(subject, ETL_ALL_PARTITIONS, BTLessEqualStrategyNumber, needed, NULL) > version)
		return true;
	return etl_is_null(record, "content") && strcmp(name, ETL_ALL_PARTITIONS) != 0 &&
		   nearest_row(subject, name, BTLessStrategyNumber, version, NULL) == 0;
}
