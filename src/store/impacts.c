/* Writing and pruning impact_log. */
#include "postgres.h"

#include "access/stratnum.h"
#include "store/checkpoints.h"
#include "store/impacts.h"
#include "store/signature.h"
#include "store/signing.h"
#include "utils/memutils.h"
#include "utils/rel.h"

static void
append(const EtlVersion *version, const List *guards, const char *results)
{
	EtlRecord *record = etl_record_create("impact_log");

	etl_set_number(record, "recorded_at", version->recorded_at);
	etl_set_actor(record, &version->actor);
	etl_set_text(record, "subject", version->subject);
	etl_set_number(record, "version", version->version);
	if (guards != NIL)
		etl_set_texts(record, "guards", guards);
	etl_set_jsonb(record, "results", results);
	etl_evidence_append(record);
}

/*
 * Signs and appends a row for a version that has been appended itself.  "results" is
 * the text of a JSON array.  "guards" names the subjects, besides the version's own,
 * that a role must be allowed to read to see the row.
 * While the installed SQL awaits its update, it leaves the row in a marker.
 */
void
etl_impact_append(const EtlVersion *version, const List *guards, const char *results)
{
	StringInfoData out;

	if (etl_version_mismatch() == NULL)
	{
		append(version, guards, results);
		return;
	}
	initStringInfo(&out);
	etl_put_string(&out, version->subject);
	etl_put_uint(&out, version->version);
	etl_put_int(&out, version->recorded_at);
	etl_put_strings(&out, guards);
	etl_put_string(&out, results);
	etl_marker_store(&(EtlMarker){.actor = version->actor, .impact = etl_bytes_of(&out)});
}

/* Signs and appends the row that etl_impact_append() left in a marker. */
void
etl_impact_append_marked(const EtlMarker *marker)
{
	EtlVersion version = {.actor = marker->actor};
	EtlBytes in = marker->impact;
	const List *guards;

	version.subject = etl_get_string(&in);
	version.version = (int32) etl_get_uint(&in, PG_INT32_MAX);
	version.recorded_at = etl_get_int(&in);
	guards = etl_get_strings(&in);
	append(&version, guards, etl_get_string(&in));
}

/* Returns the hash that can replace the results of a stored row. */
static EtlHash
results_hash(EtlRecord *record)
{
	EtlCursor *cursor = etl_cursor("impact_log_chain");
	EtlPrunedVersion stored = {0};
	EtlRecord *before;
	EtlHash previous;
	bool is_pruned;

	cursor->backward = true;
	etl_where_number(cursor, BTEqualStrategyNumber, etl_number_of(record, "lane"));
	etl_where_number(cursor, BTLessStrategyNumber, etl_number_of(record, "id"));
	if ((before = etl_cursor_next(cursor)) != NULL)
	{
		stored.id = etl_number_of(before, "id");
		stored.signature = etl_hash_of(before, "signature");
		etl_cursor_close(cursor);
	}
	previous = etl_signature_before(record, &stored, &is_pruned);
	return etl_row_results_hash(record, &previous);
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
	EtlHash hash = results_hash(&cursor->record);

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

/*
 * Removes the results from the stored impacts of a range of a subject's versions.  It resets
 * "scratch" after each row.  The caller holds ETL_LOCK_PRUNING.
 */
void
etl_impacts_prune(const char *subject, int32 first, int32 last, MemoryContext scratch)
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
		outer = MemoryContextSwitchTo(scratch);
		replace_results_with_hash(cursor);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
}
