/*
 * Retention.  A subject keeps the version with which it last appeared, the one with
 * which another role's table last went, and all from the earliest that something
 * still needs.  The rest go behind checkpoints.  A subject that has long been
 * absent, and that nothing needs, is forgotten: all its versions go.
 */
#include "postgres.h"

#include "model/errcodes.h"
#include "model/map.h"
#include "server/call.h"
#include "store/adapters.h"
#include "store/checkpoints.h"
#include "store/contracts.h"
#include "store/impacts.h"
#include "store/locks.h"
#include "store/pruning.h"
#include "store/reviews.h"
#include "store/signing.h"
#include "store/sinks.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

typedef struct Pruning
{
	TimestampTz cutoff;
	bool dry_run;
	int64 last_fed;
	int64 last_id;	   /* the highest id that a version has */
	EtlMap *for_sinks; /* for each subject, the earliest version that a sink needs */
	MemoryContext scratch;
} Pruning;

/*
 * Returns true if a subject was absent by the cutoff, and nothing is open or still refers to it.
 *
 * The version with the highest id stays, because the next id and an export's position rely on it.
 * No lock keeps the name from returning meanwhile: the new version then follows the checkpoint,
 * as it would later.
 */
static bool
may_forget(const Pruning *pruning, const EtlVersion *head)
{
	const char *subject = head->subject;

	return !etl_version_is_present(head) && head->recorded_at <= pruning->cutoff &&
		   head->id <= pruning->last_fed && head->id < pruning->last_id &&
		   (head->grace_until <= GetCurrentTimestamp() || etl_version_status(head).reviewed) &&
		   etl_open_drift(head).first_open == NULL &&
		   etl_map_get(pruning->for_sinks, subject) == NULL && etl_sink_find(subject) == NULL &&
		   etl_contract_in_force(subject) == NULL && etl_adapters_of(subject) == NIL;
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
 * Stores the checkpoint for a run of pruned versions that ends with "last", and prunes their
 * impacts.  "absent_since" is 0, unless the run ends a subject that is forgotten.  Frees the run,
 * which may be empty, and returns NIL.
 */
static List *
end_run(const Pruning *pruning, const char *subject, int32 last, List *run,
		TimestampTz absent_since)
{
	if (run != NIL && !pruning->dry_run)
	{
		etl_checkpoint_store(subject, last, run, absent_since);
		etl_impacts_prune(subject, last - list_length(run) + 1, last, pruning->scratch);
	}
	list_free_deep(run);
	return NIL;
}

/* Prunes a subject's old versions, and returns how many they were. */
static int32
prune_subject(const Pruning *pruning, const char *subject)
{
	const EtlVersion *head = etl_version_latest(subject);
	bool forgets = may_forget(pruning, head);
	int32 needed = forgets ? head->version + 1 : first_needed(pruning, head);
	EtlCursor *cursor = etl_version_cursor(subject, 1);
	EtlPrunedVersion before = {0};
	EtlRecord *record;
	List *run = NIL;
	int32 count = 0;
	int32 last = 0;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		int32 version = (int32) etl_number_of(record, "version");
		bool stays = !forgets && (version == head->since || version == head->predecessor);
		MemoryContext outer;

		if (version >= needed || etl_number_of(record, "id") > pruning->last_fed)
		{
			etl_cursor_close(cursor);
			break;
		}
		if (version != last + 1 || stays || list_length(run) == ETL_ROWS_PER_CHECKPOINT)
			run = end_run(pruning, subject, last, run, 0);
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
	end_run(pruning, subject, last, run, forgets && last == head->version ? head->recorded_at : 0);
	return count;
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
		cutoff,
		dry_run,
		last_fed,
		etl_last_version_id(),
		etl_versions_needed_by_sinks(),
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
