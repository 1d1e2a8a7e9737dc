/*
 * Retention.  A subject keeps the version with which it last appeared, the one with
 * which another role's table last went, and all from the earliest that something
 * still needs.  The rest go behind checkpoints.
 */
#include "postgres.h"

#include "access/xact.h"
#include "exchange/feed.h"
#include "server/call.h"
#include "model/errcodes.h"
#include "model/map.h"
#include "storage/lmgr.h"
#include "store/checkpoints.h"
#include "store/locks.h"
#include "store/reviews.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#define VERSIONS_PER_CHECKPOINT 1000

typedef struct Pruning
{
	TimestampTz cutoff;
	bool dry;
	int64 last_fed;
	EtlMap *followed; /* for each subject, the earliest version that a sink needs */
	MemoryContext scratch;
} Pruning;

static void
note_followed(EtlMap *followed, const char *subject, int64 version)
{
	void **slot = etl_map_slot(followed, subject);

	if (*slot == NULL)
		*(int32 *) (*slot = palloc(sizeof(int32))) = PG_INT32_MAX;
	if (version > 0 && version < *(int32 *) *slot)
		*(int32 *) *slot = (int32) version;
}

static EtlMap *
followed_versions(void)
{
	EtlMap *followed = etl_map_create(8);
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
		note_followed(followed, etl_text_of(record, "subject"), etl_number_of(record, "version"));
		note_followed(followed, etl_text_of(record, "subject"),
					  etl_number_of(record, "shape_version"));
		note_followed(followed, etl_text_of(record, "subject"),
					  etl_number_of(record, "decided_version"));
	}
	return followed;
}

/* @previous, @baseline and the schema as it was at the cutoff all stay. */
static int32
first_needed(const Pruning *pruning, const EtlVersion *head)
{
	const EtlVersion *at_cutoff = etl_version_at(head->subject, pruning->cutoff);
	const int32 *followed = etl_map_get(pruning->followed, head->subject);
	int32 first = Min(head->version - 1, etl_open_drift(head).baseline);

	first = Min(first, at_cutoff != NULL ? at_cutoff->version : 0);
	return followed != NULL ? Min(first, *followed) : first;
}

/* Pruning must not wipe out the traces of tampering, or vouch for a row that has them. */
static void
require_sound(const char *subject, EtlRecord *record, int32 before, EtlHash previous)
{
	int32 version = (int32) etl_number_of(record, "version");

	if ((version != before + 1 && !etl_pruned_signature(subject, version - 1, &previous)) ||
		etl_row_check(record, &previous) != ETL_ROW_VALID)
		ereport(ERROR, errcode(ERRCODE_ETL_FORGED),
				errmsg("cannot prune %s, whose version %d does not verify", subject, version),
				errhint("Run etl_history_verify()."));
}

/* The row itself is a link of its chain, and stays. */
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

static List *
close_run(const Pruning *pruning, const char *subject, int32 last, List *run)
{
	if (run != NIL && !pruning->dry)
	{
		etl_checkpoint_store(subject, last, run);
		prune_impacts(pruning, subject, last - list_length(run) + 1, last);
	}
	list_free_deep(run);
	return NIL;
}

static int32
prune_subject(const Pruning *pruning, const char *subject)
{
	const EtlVersion *head = etl_version_latest(subject);
	int32 needed = first_needed(pruning, head);
	EtlCursor *cursor = etl_version_cursor(subject, 1);
	EtlRemnant before = {0};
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
			run = close_run(pruning, subject, last, run);
		outer = MemoryContextSwitchTo(pruning->scratch);
		require_sound(subject, record, last, before.signature);
		before = (EtlRemnant){etl_number_of(record, "id"), etl_number_of(record, "lane"),
							  etl_hash_of(record, "signature")};
		if (!stays && !pruning->dry)
			etl_cursor_delete(cursor);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(pruning->scratch);
		last = version;
		if (!stays)
		{
			run = lappend(run, memcpy(palloc(sizeof(EtlRemnant)), &before, sizeof(EtlRemnant)));
			count++;
		}
	}
	close_run(pruning, subject, last, run);
	return count;
}

/* Waiting would make every schema change queue behind us, so the next call does it instead. */
static void
drop_shapes_unless_busy(void)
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

static TimestampTz
cutoff_of(Datum age)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz cutoff = DatumGetTimestampTz(
		DirectFunctionCall2(timestamptz_mi_interval, TimestampTzGetDatum(now), age));

	if (cutoff > now)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("older_than must not be negative"));
	return cutoff;
}

PG_FUNCTION_INFO_V1(etl_history_prune);
Datum
etl_history_prune(PG_FUNCTION_ARGS)
{
	const char *pattern = etl_pattern_canonical(etl_text_arg(fcinfo, 1, "subjects"));
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic pruning", ALLOCSET_DEFAULT_SIZES);
	EtlRows *rows = etl_rows_begin(fcinfo);
	Pruning pruning = {.scratch = AllocSetContextCreate(CurrentMemoryContext, "etlantic version",
														ALLOCSET_DEFAULT_SIZES)};
	int64 total = 0;
	ListCell *cell;

	etl_require_arg(fcinfo, 0, "older_than");
	etl_require_arg(fcinfo, 2, "dry_run");
	etl_require_right_over(ETL_RIGHT_ADMIN, pattern);
	pruning.cutoff = cutoff_of(PG_GETARG_DATUM(0));
	pruning.dry = PG_GETARG_BOOL(2);
	if (!pruning.dry)
	{
		etl_prepare_to_write("etl_history_prune");
		etl_lock(ETL_LOCK_PRUNING, 0);
	}
	pruning.last_fed = etl_feed_last_version();
	pruning.followed = followed_versions();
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
	if (pruning.dry)
		return (Datum) 0;
	if (strcmp(pattern, "*") == 0)
		etl_feed_trim(pruning.cutoff);
	etl_audit("history_pruned", NULL, 0, NULL,
			  etl_detail("subjects", pattern, "before", timestamptz_to_str(pruning.cutoff),
						 "versions", psprintf(INT64_FORMAT, total), NULL));
	drop_shapes_unless_busy();
	return (Datum) 0;
}
