/* Walking the lanes of signed tables, and replacing the rows that only pruned versions needed. */
#include "postgres.h"

#include "access/stratnum.h"
#include "store/audit_counts.h"
#include "store/checkpoints.h"
#include "store/locks.h"
#include "store/partitions.h"
#include "store/row_pruning.h"
#include "store/runs.h"
#include "store/signature.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* Each has the columns "subject" and "version". */
static const char *const tables[] = {"audit_log",  "impact_log",		   "notification_log",
									 "review_log", ETL_PARTITION_EVIDENCE, ETL_RUN_EVIDENCE};

typedef struct Walk
{
	const char *pattern;
	EtlMap *forgotten; /* see etl_forgotten_subjects() */
	TimestampTz cutoff;
	const char *table;
	int64 last_fed;

	EtlPrunedVersion previous; /* the last row that was looked at */
	EtlPrunedVersion run[ETL_ROWS_PER_CHECKPOINT];
	int length; /* of the run: deleted rows that have no checkpoint yet */
} Walk;

static void
end_run(Walk *walk)
{
	if (walk->length > 0)
		etl_row_checkpoint_store(walk->table, walk->run, walk->length);
	walk->length = 0;
}

/* Returns true if the row is the last of its lane, which the next row will sign. */
static bool
ends_lane(const Walk *walk, const EtlPrunedVersion *row)
{
	EtlCursor *cursor = etl_cursor(psprintf("%s_chain", walk->table));

	etl_where_number(cursor, BTEqualStrategyNumber, row->lane);
	etl_where_number(cursor, BTGreaterStrategyNumber, row->id);
	return !etl_cursor_finds(cursor);
}

/* Returns true if a review closes a version that a stored review might else leave open. */
static bool
overrides_reopening(EtlRecord *review)
{
	EtlCursor *cursor;

	if (etl_bool_of(review, "reopens"))
		return false;
	cursor = etl_cursor("review_log_reopened");
	etl_where_text(cursor, etl_text_of(review, "subject"));
	etl_where_number(cursor, BTEqualStrategyNumber, etl_number_of(review, "version"));
	return etl_cursor_finds(cursor);
}

/*
 * Returns true if a row is old, and concerns nothing but a version of a forgotten subject, or is
 * a run's; or if it has a partition that no stored version has.
 */
static bool
is_obsolete(const Walk *walk, EtlRecord *record)
{
	const char *subject = etl_text_of(record, "subject");
	int64 version = etl_number_of(record, "version");
	const int32 *last;

	if (strcmp(walk->table, ETL_PARTITION_EVIDENCE) == 0)
		return etl_pattern_matches(walk->pattern, etl_subject_unquoted(subject)) &&
			   etl_partition_row_is_obsolete(record);
	if (strcmp(walk->table, ETL_RUN_EVIDENCE) == 0)
		return etl_pattern_matches(walk->pattern, etl_subject_unquoted(subject)) &&
			   etl_number_of(record, "recorded_at") <= walk->cutoff;
	last = subject != NULL ? etl_map_get(walk->forgotten, subject) : NULL;
	if (last == NULL || version == 0 || version > *last ||
		etl_number_of(record, "recorded_at") > walk->cutoff)
		return false;
	if (strcmp(walk->table, "audit_log") == 0)
		return etl_is_null(record, "request"); /* approvals stay, and so do their events */
	return strcmp(walk->table, "review_log") != 0 || !overrides_reopening(record);
}

/* Prunes the cursor's row if it may go.  One that does not verify stays, to go on showing it. */
static void
consider_row(Walk *walk, EtlCursor *cursor)
{
	EtlRecord *record = &cursor->record;
	EtlPrunedVersion row = {etl_number_of(record, "id"), etl_number_of(record, "lane"),
							etl_hash_of(record, "signature")};
	const List *gap;

	if (row.lane != walk->previous.lane)
	{
		end_run(walk);
		walk->previous = (EtlPrunedVersion){0};
	}
	gap = etl_pruned_rows(walk->table, row.lane, walk->previous.id, row.id, SnapshotSelf);
	if (gap != NIL)
		walk->previous = *(EtlPrunedVersion *) llast(gap);
	if (gap != NIL || walk->length == ETL_ROWS_PER_CHECKPOINT)
		end_run(walk);
	if (row.id <= walk->last_fed && is_obsolete(walk, record) && !ends_lane(walk, &row) &&
		etl_row_check(record, &walk->previous.signature) == ETL_ROW_VALID)
	{
		etl_cursor_delete(cursor);
		if (strcmp(walk->table, "audit_log") == 0)
			etl_audit_counts_remove(row.id);
		walk->run[walk->length++] = row;
	}
	else
		end_run(walk);
	walk->previous = row;
}

/*
 * Prunes the rows from before "cutoff" that only concern forgotten versions of the subjects that a
 * pattern matches, their old runs, and their partitions that no stored version has.  "last_fed"
 * gives the highest id of a table that may go.  The caller holds ETL_LOCK_PRUNING.
 */
void
etl_prune_forgotten_rows(const char *pattern, TimestampTz cutoff,
						 int64 (*last_fed)(const char *table))
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic row", ALLOCSET_DEFAULT_SIZES);
	Walk *walk = palloc0(sizeof(Walk));

	Assert(etl_holds_lock(ETL_LOCK_PRUNING, 0));
	walk->forgotten = etl_forgotten_subjects(pattern);
	walk->cutoff = cutoff;
	walk->pattern = pattern;
	for (size_t i = 0; i < lengthof(tables); i++)
	{
		EtlCursor *cursor;

		if (walk->forgotten == NULL && strcmp(tables[i], ETL_PARTITION_EVIDENCE) != 0 &&
			strcmp(tables[i], ETL_RUN_EVIDENCE) != 0)
			continue;
		cursor = etl_cursor(psprintf("%s_chain", tables[i]));
		walk->table = tables[i];
		walk->last_fed = last_fed(tables[i]);
		walk->previous = (EtlPrunedVersion){0};
		while (etl_cursor_next(cursor) != NULL)
		{
			MemoryContext outer = MemoryContextSwitchTo(scratch);

			consider_row(walk, cursor);
			MemoryContextSwitchTo(outer);
			MemoryContextReset(scratch);
		}
		end_run(walk);
	}
	MemoryContextDelete(scratch);
}
