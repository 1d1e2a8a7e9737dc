/*
 * Retention.  A subject keeps the version with which it last appeared, the one with
 * which another role's table last went, and all from the earliest that something
 * still needs.  The rest go behind checkpoints.
 */
#include "postgres.h"

#include "access/xact.h"
#include "model/errcodes.h"
#include "model/map.h"
#include "server/call.h"
#include "storage/lmgr.h"
#include "store/checkpoints.h"
#include "store/locks.h"
#include "store/pruning.h"
#include "store/reviews.h"
#include "store/signing.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#define VERSIONS_PER_CHECKPOINT 1000

typedef struct Pruning
{
	TimestampTz cutoff;
	bool dry_run;
	int64 last_fed;
	EtlMap *for_sinks; /* for each subject, the earliest version that a sink needs */
	MemoryContext scratch;
} Pruning;

/* Notes that a sink needs a subject's versions from this one on. 0 stands for none. */
static void
note_needed(EtlMap *for_sinks, const char *subject, int64 version)
{
	void **slot = etl_map_slot(for_sinks, subject);

	if (*slot == NULL)
		*(int32 *) (*slot = palloc(sizeof(int32))) = PG_INT32_MAX;
	if (version > 0 && version < *(int32 *) *slot)
		*(int32 *) *slot = (int32) version;
}

/* Returns a map from each subject that has a sink to the earliest version that its sinks need. */
static EtlMap *
versions_needed_by_sinks(void)
{
	EtlMap *for_sinks = etl_map_create(8);
	const char *sink = NULL;
	EtlCursor *cursor = etl_cursor("sink_log_sink");
	EtlRecord *record;

	cursor->backward = true;
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const char *last = sink;

		sink = etl_text_of(record, "sink");
		if (etl_same_text(sink, last) || etl_bool_of(record, "removed"))
			continue;
		note_needed(for_sinks, etl_text_of(record, "subject"), etl_number_of(record, "version"));
		note_needed(for_sinks, etl_text_of(record, "subject"),
					etl_number_of(record, "shape_version"));
		note_needed(for_sinks, etl_text_of(record, "subject"),
					etl_number_of(record, "decided_version"));
	}
	return for_sinks;
}

/*
 * Returns the version from which all of a subject's must stay, for the sake of @previous,
 * @baseline, the schema as it was at the cutoff, and its sinks.
 */
static int32
first_needed(const Pruning *pruning, const EtlVersion *head)
{
	const EtlVersion *at_cutoff = etl_version_at(head->subject, pruning->cutoff);
	const int32 *for_sinks = etl_map_get(pruning->for_sinks, head->subject);
	int32 first = Min(head->version - 1, etl_open_drift(head).baseline);

	first = Min(first, at_cutoff != NULL ? at_cutoff->version : 0);
	return for_sinks != NULL ? Min(first, *for_sinks) : first;
}

/*
 * Raises an error unless a version verifies.  "before" and "previous" are the number and
 * signature of the stored version before it.  Pruning must not wipe out the traces of
 * tampering, or vouch for a row that has them.
 */
static void
require_valid(const char *subject, EtlRecord *record, int32 before, EtlHash previous)
{
	int32 version = (int32) etl_number_of(record, "version");

	if ((version != before + 1 && !etl_pruned_signature(subject, version - 1, &previous)) ||
		etl_row_check(record, &previous) != ETL_ROW_VALID)
		ereport(ERROR, errcode(ERRCODE_ETL_FORGED),
				errmsg("cannot prune %s, whose version %d does not verify", subject, version),
				errhint("Run etl_history_verify()."));
}

/*
 * Replaces the current row of impact_log by one that has only the hash of its results.  That
 * has the same signature, so its chain holds.
 */
static void
replace_results_with_hash(EtlCursor *cursor)
{
	EtlRecord *row = etl_record_create("impact_log");
	TupleDesc columns = RelationGetDescr(row->table);
	EtlHash hash = etl_results_hash(&cursor->record);

	for (int i = 0; i < columns->natts; i++)
	{
		row->values[i] = cursor->record.values[i];
		row->nulls[i] = cursor->record.nulls[i] ||
						strcmp(NameStr(TupleDescAttr(columns, i)->attname), ETL_RESULTS) == 0;
	}
	etl_set_hash(row, ETL_RESULTS_HASH, &hash);
	etl_cursor_delete(cursor);
	etl_record_insert(row);
}

/* Removes the results from the stored impacts of a range of a subject's versions. */
static void
prune_impacts(const Pruning *pruning, const char *subject, int32 first, int32 last)
{
	EtlCursor *cursor = etl_cursor("impact_log_version");
	EtlRecord *record;

	etl_where_text(cursor, subject);
	etl_where_number(cursor, BTGreaterEqualStrategyNumber, first);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		MemoryContext outer;

		if (etl_number_of(record, "version") > last)
		{
			etl_cursor_close(cursor);
			break;
		}
		/* A row that has both does not verify, and must go on showing it. */
		if (etl_is_null(record, ETL_RESULTS) || !etl_is_null(record, ETL_RESULTS_HASH))
			continue;
		outer = MemoryContextSwitchTo(pruning->scratch);
		replace_results_with_hash(cursor);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(pruning->scratch);
	}
}

/*
 * Stores the checkpoint for a run of pruned versions that ends with "last", and prunes their
 * impacts.  Frees the run, which may be empty, and returns NIL.
 */
static List *
end_run(const Pruning *pruning, const char *subject, int32 last, List *run)
{
	if (run != NIL && !pruning->dry_run)
	{
		etl_checkpoint_store(subject, last, run);
		prune_impacts(pruning, subject, last - list_length(run) + 1, last);
	}
	list_free_deep(run);
	return NIL;
}

/* Prunes a subject's old versions, and returns how many they were. */
static int32
prune_subject(const Pruning *pruning, const char *subject)
{
	const EtlVersion *head = etl_version_latest(subject);
	int32 needed = first_needed(pruning, head);
	EtlCursor *cursor = etl_version_cursor(subject, 1);
	EtlPrunedVersion before = {0};
	EtlRecord *record;
	List *run = NIL;
	int32 count = 0;
	int32 last = 0;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		int32 version = (int32) etl_number_of(record, "version");
		bool stays = version == head->since || version == head->predecessor;
		MemoryContext outer;

		if (version >= needed || etl_number_of(record, "id") > pruning->last_fed)
		{
			etl_cursor_close(cursor);
			break;
		}
		if (version != last + 1 || stays || list_length(run) == VERSIONS_PER_CHECKPOINT)
			run = end_run(pruning, subject, last, run);
		outer = MemoryContextSwitchTo(pruning->scratch);
		require_valid(subject, record, last, before.signature);
		before = (EtlPrunedVersion){etl_number_of(record, "id"), etl_number_of(record, "lane"),
									etl_hash_of(record, "signature")};
		if (!stays && !pruning->dry_run)
			etl_cursor_delete(cursor);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(pruning->scratch);
		last = version;
		if (!stays)
		{
			run = lappend(
				run, memcpy(palloc(sizeof(EtlPrunedVersion)), &before, sizeof(EtlPrunedVersion)));
			count++;
		}
	}
	end_run(pruning, subject, last, run);
	return count;
}

/*
 * Deletes the shapes that no version has.  If a transaction is writing versions, it leaves
 * that to the next call: waiting would make every schema change queue behind us.
 */
void
etl_prune_shapes(void)
{
	List *users = list_make2("version_log", "prepared_versions");
	ListCell *cell;

	foreach(cell, users)
	{
		if (!ConditionalLockRelationOid(etl_store_relation(lfirst(cell)), ShareLock))
			return;
	}
	etl_drop_unused_shapes("shapes", users);
}

/*
 * Prunes the versions that were out of date by "cutoff", of the subjects that a pattern
 * matches.  None with an id above "last_fed" goes.  Adds a row with the name and the count
 * for each subject that lost some, and returns the total.  Unless it is a dry run, which
 * only counts, the caller holds ETL_LOCK_PRUNING.
 */
int64
etl_prune_versions(EtlRows *rows, const char *pattern, TimestampTz cutoff, int64 last_fed,
				   bool dry_run)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic pruning", ALLOCSET_DEFAULT_SIZES);
	Pruning pruning = {
		cutoff, dry_run, last_fed, versions_needed_by_sinks(),
		AllocSetContextCreate(CurrentMemoryContext, "etlantic version", ALLOCSET_DEFAULT_SIZES)};
	int64 total = 0;
	ListCell *cell;

	Assert(dry_run || etl_holds_lock(ETL_LOCK_PRUNING, 0));
	foreach(cell, etl_recorded_subjects())
	{
		MemoryContext outer = MemoryContextSwitchTo(memory);
		int32 count = etl_pattern_matches(pattern, etl_subject_unquoted(lfirst(cell)))
						  ? prune_subject(&pruning, lfirst(cell))
						  : 0;

		MemoryContextSwitchTo(outer);
		MemoryContextReset(memory);
		if (count == 0)
			continue;
		etl_rows_add_text(rows, lfirst(cell));
		etl_rows_add_int(rows, count);
		etl_rows_emit(rows);
		total += count;
	}
	MemoryContextDelete(pruning.scratch);
	MemoryContextDelete(memory);
	return total;
}
