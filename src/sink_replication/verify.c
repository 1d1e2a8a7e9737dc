/* Verifying a sink: the ranges of keys that differ, and the finding that its status shows. */
#include "postgres.h"

#include "capture/dry_run.h"
#include "miscadmin.h"
#include "sink_replication/replica.h"
#include "sink_replication/verify.h"
#include "store/signing.h"
#include "store/unverified_sinks.h"
#include "utils/memutils.h"

static const char *const difference_words[] = {"missing", "changed", "extra"};

/* Rows that follow each other, and differ in the same way. */
typedef struct Range
{
	EtlDifference difference;
	int64 rows;
	StringInfoData first;
	StringInfoData last;
} Range;

typedef struct Verification
{
	EtlRows *result; /* may be NULL */
	Range of_source;
	Range of_destination;
	int64 counts[ETL_ROW_EQUAL];
	MemoryContext scratch;
} Verification;

/*
 * Returns the finding for so many rows of each EtlDifference.  Extra rows are no fault in a sink
 * that was told to keep a lost partition's.
 */
EtlRowFinding
etl_describe_differences(const char *sink, const int64 *counts)
{
	List *parts = NIL;

	for (int i = 0; i < ETL_ROW_EQUAL; i++)
	{
		if (counts[i] > 0 && !(i == ETL_ROW_EXTRA && etl_sink_keeps_rows(sink)))
			parts = lappend(parts, psprintf(INT64_FORMAT " %s", counts[i], difference_words[i]));
	}
	if (parts == NIL)
		return (EtlRowFinding){NULL};
	return (EtlRowFinding){psprintf("its rows differ from the source's: %s", etl_join(parts, ", ")),
						   counts[ETL_ROW_CHANGED] + counts[ETL_ROW_EXTRA] > 0};
}

static void
end_range(const Verification *verification, Range *range)
{
	EtlRows *result = verification->result;
	MemoryContext outer;

	if (range->rows == 0 || result == NULL)
		return;
	outer = MemoryContextSwitchTo(verification->scratch);
	etl_rows_add_text(result, difference_words[range->difference]);
	etl_rows_add(result, etl_text_array(etl_key_values(range->first.data)), false);
	etl_rows_add(result, etl_text_array(etl_key_values(range->last.data)), false);
	etl_rows_add(result, Int64GetDatum(range->rows), false);
	etl_rows_emit(result);
	MemoryContextSwitchTo(outer);
	MemoryContextReset(verification->scratch);
}

static void
set_key(StringInfo place, const char *key)
{
	if (place->data == NULL)
		initStringInfo(place);
	resetStringInfo(place);
	appendStringInfoString(place, key);
}

static void
add_row(EtlDifference difference, const char *key, bool continues, void *argument)
{
	Verification *verification = argument;
	Range *range =
		difference == ETL_ROW_EXTRA ? &verification->of_destination : &verification->of_source;

	if (!continues || range->difference != difference)
	{
		end_range(verification, range);
		range->difference = difference;
		range->rows = 0;
		set_key(&range->first, key);
	}
	set_key(&range->last, key);
	range->rows++;
	verification->counts[difference]++;
}

static void
find_ranges(const EtlComparison *comparison, void *argument)
{
	Verification *verification = argument;

	etl_find_differences(comparison, add_row, verification);
	end_range(verification, &verification->of_source);
	end_range(verification, &verification->of_destination);
}

/* Returns the finding, and stores that unless the transaction is read-only. */
static EtlRowFinding
verify(const char *name, Oid reader, EtlRows *result)
{
	EtlUnverified before = etl_unverified(name);
	Verification verification = {result, .scratch = AllocSetContextCreate(CurrentMemoryContext,
																		  "etlantic range",
																		  ALLOCSET_SMALL_SIZES)};
	EtlRowFinding finding;

	etl_compare_sink(name, reader, find_ranges, &verification);
	MemoryContextDelete(verification.scratch);
	finding = etl_describe_differences(name, verification.counts);
	if (etl_can_record())
		etl_store_verification(name, &before, finding);
	return finding;
}

/* Adds a row for each range of keys in which the sink differs.  It reads as the current role. */
void
etl_verify_sink(const char *name, EtlRows *rows)
{
	verify(name, GetUserId(), rows);
}

/*
 * Verifies the named sink for a sync, because it was written to.  With the option "auto_resync",
 * one that only lacks rows is then resynced.
 */
void
etl_verify_written_sink(void *name)
{
	EtlRowFinding finding = verify(name, InvalidOid, NULL);
	EtlSink *sink;

	if (finding.text == NULL || finding.has_own_rows ||
		!etl_sink_require(name)->options.auto_resync || etl_sink_keeps_rows(name))
		return;
	etl_prepare_to_write("etl_sink_sync");
	etl_sink_lock(name);
	sink = etl_sink_require(name);
	if (sink->replica.phase == ETL_REPLICA_FLOWING)
		etl_replica_require_resync(sink, etl_replica_proposal(sink, NULL), finding.text, true);
}
