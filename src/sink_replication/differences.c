/*
 * Finding the rows that differ, while the source is written to and the stream flows.
 *
 * The tables are compared by the checksums of chunks.  Where those differ, so are the chunk's rows:
 * they are read here, then at the source, and here again once the stream has passed that position.
 * A row that is the same here both times had that value at the source's position.  One that the
 * stream has written meanwhile is looked at again.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "sink_replication/verify.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#define CHUNK_ROWS 10000
#define MAX_LOOKS 8

typedef struct Row
{
	const char *key;
	EtlDifference difference;
	bool was_always_missing;
} Row;

/* One side's way through its table.  The two may sort their keys differently. */
typedef struct Walk
{
	const EtlSide *side;
	char *after; /* the last key so far, or NULL */
	bool last_differed;
} Walk;

typedef struct Search
{
	const EtlComparison *comparison;
	EtlDifferenceReceiver receive;
	void *argument;
	Walk source;
	Walk destination;
	MemoryContext memory;
	MemoryContext scratch; /* for one chunk */
} Search;

/* What both sides had under some keys.  The destination was read first. */
typedef struct Look
{
	EtlMap *here;
	EtlMap *there;
} Look;

static Look
look_at(const EtlComparison *comparison, const List *rows)
{
	List *keys = NIL;
	ListCell *cell;
	Look look;

	foreach(cell, rows)
		keys = etl_append_text(keys, ((Row *) lfirst(cell))->key);
	look.here = etl_row_states(&comparison->destination, keys, NIL);
	look.there = etl_row_states(&comparison->source, keys, NIL);
	return look;
}

static EtlDifference
difference_between(const EtlRowState *here, const EtlRowState *there)
{
	if (here == NULL)
		return there == NULL ? ETL_ROW_EQUAL : ETL_ROW_MISSING;
	if (there == NULL)
		return ETL_ROW_EXTRA;
	return strcmp(here->hash, there->hash) == 0 ? ETL_ROW_EQUAL : ETL_ROW_CHANGED;
}

/* Returns whether the look, and the one before unless that is NULL, settle the row's difference. */
static bool
settle(Row *row, const Look *before, const Look *now)
{
	const EtlRowState *here = etl_map_get(now->here, row->key);
	const EtlRowState *there = etl_map_get(now->there, row->key);

	row->difference = difference_between(here, there);
	row->was_always_missing &= row->difference == ETL_ROW_MISSING;
	if (row->difference == ETL_ROW_EQUAL || before == NULL)
		return row->difference == ETL_ROW_EQUAL;
	if (difference_between(here, etl_map_get(before->there, row->key)) == ETL_ROW_EQUAL)
	{
		row->difference = ETL_ROW_EQUAL;
		return true;
	}
	return etl_row_is_unchanged(etl_map_get(before->here, row->key), here) &&
		   etl_row_is_unchanged(etl_map_get(before->there, row->key), there);
}

/*
 * Sets the difference of each row.  One that never stands still is being overwritten by the stream,
 * unless it is not here for that.
 */
static void
compare_rows(const EtlComparison *comparison, List *open)
{
	Look before = {NULL};
	ListCell *cell;

	for (int looks = 0; open != NIL && looks < MAX_LOOKS; looks++)
	{
		List *rest = NIL;
		Look now;

		if (looks > 0)
			etl_await_stream(comparison);
		now = look_at(comparison, open);
		foreach(cell, open)
		{
			if (!settle(lfirst(cell), looks > 0 ? &before : NULL, &now))
				rest = lappend(rest, lfirst(cell));
		}
		open = rest;
		before = now;
	}
	foreach(cell, open)
	{
		Row *row = lfirst(cell);

		row->difference = row->was_always_missing ? ETL_ROW_MISSING : ETL_ROW_EQUAL;
	}
}

/* Gives the receiver the rows that differ.  Only the destination's walk gives the extra ones. */
static void
report(Search *search, Walk *walk, const List *keys, EtlMap *rows, bool in_order)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		const Row *row = etl_map_get(rows, lfirst(cell));
		bool differs = row->difference != ETL_ROW_EQUAL &&
					   (row->difference == ETL_ROW_EXTRA) != walk->side->is_source;

		if (differs)
		{
			MemoryContextSwitchTo(search->memory);
			search->receive(row->difference, row->key, in_order && walk->last_differed,
							search->argument);
			MemoryContextSwitchTo(search->scratch);
		}
		walk->last_differed = differs;
	}
}

/* Compares the rows under the keys that a chunk has at either side. */
static void
compare_chunk(Search *search, const List *theirs, const List *ours, bool in_order)
{
	EtlMap *rows = etl_map_create(list_length(theirs));
	List *open = NIL;
	ListCell *cell;

	foreach(cell, list_concat_copy(theirs, ours))
	{
		Row **row = (Row **) etl_map_slot(rows, lfirst(cell));

		if (*row != NULL)
			continue;
		*row = palloc(sizeof(Row));
		**row = (Row){lfirst(cell), .was_always_missing = true};
		open = lappend(open, *row);
	}
	compare_rows(search->comparison, open);
	report(search, &search->source, theirs, rows, in_order);
	report(search, &search->destination, ours, rows, in_order);
}

/* Returns the keys of some rows.  The argument is all that follows FROM. */
static List *
select_keys(const EtlSide *side, const char *rows)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, etl_side_query(side, psprintf("SELECT ARRAY[%s] FROM %s", side->key, rows)))
		keys = lappend(keys, linitial((List *) lfirst(cell)));
	return keys;
}

/* Returns the number of some rows, and the sum of their hashes. */
static const List *
checksum(const EtlSide *side, const char *rows)
{
	return linitial(
		etl_side_query(side, psprintf("SELECT ARRAY[count(*)::text, concat(sum(%s))] FROM %s",
									  side->row_hash, rows)));
}

static bool
checksums_agree(const List *a, const List *b)
{
	return strcmp(etl_join(a, " "), etl_join(b, " ")) == 0;
}

static const char *
bound(const EtlSide *side, const char *operator, const char * key)
{
	List *literals = NIL;
	ListCell *cell;

	if (key == NULL)
		return "true";
	foreach(cell, etl_key_values(key))
		literals = lappend(literals, quote_literal_cstr(lfirst(cell)));
	return psprintf("(%s) %s (%s)", side->key_columns, operator, etl_join(literals, ", "));
}

/* Returns a subquery for so many of the walk's next rows, up to a key unless that is NULL. */
static const char *
next_rows(const Walk *walk, const char *last, int limit, int offset)
{
	const EtlSide *side = walk->side;

	return psprintf("(SELECT %s FROM %s WHERE %s AND %s ORDER BY %s LIMIT %d OFFSET %d) chunk",
					etl_join(side->columns, ", "), side->table, bound(side, ">", walk->after),
					bound(side, "<=", last), side->key_columns, limit, offset);
}

static void
advance(const Search *search, Walk *walk, const char *key)
{
	if (walk->after != NULL)
		pfree(walk->after);
	walk->after = MemoryContextStrdup(search->memory, key);
}

/*
 * Compares the source's next rows with the destination's up to the same key.  Returns false once
 * both tables have ended.
 */
static bool
compare_next_range(Search *search)
{
	Walk *source = &search->source;
	Walk *destination = &search->destination;
	const List *ends = select_keys(source->side, next_rows(source, NULL, 1, CHUNK_ROWS - 1));
	const char *last = ends != NIL ? linitial(ends) : NULL;
	int limit = 2 * CHUNK_ROWS;
	const char *their_rows = next_rows(source, last, limit, 0);
	const char *our_rows = next_rows(destination, last, limit, 0);
	const List *sum = checksum(source->side, their_rows);
	const List *theirs;
	const List *ours;

	if (checksums_agree(sum, checksum(destination->side, our_rows)) &&
		pg_strtoint32(linitial(sum)) < limit)
	{
		source->last_differed = destination->last_differed = false;
		if (last == NULL)
			return false;
		advance(search, source, last);
		advance(search, destination, last);
		return true;
	}
	theirs = select_keys(source->side, their_rows);
	ours = select_keys(destination->side, our_rows);
	compare_chunk(search, theirs, ours, true);
	if (theirs != NIL)
		advance(search, source, llast(theirs));
	if (ours != NIL)
		advance(search, destination, llast(ours));
	return last != NULL || list_length(theirs) == limit || list_length(ours) == limit;
}

static const char *
bucket_of(const EtlSide *side, int64 buckets)
{
	return psprintf("abs(%s %% " INT64_FORMAT ")", side->key_hash, buckets);
}

/* Returns each bucket's checksum, by the bucket's number as text. */
static EtlMap *
bucket_checksums(const EtlSide *side, int64 buckets)
{
	EtlMap *sums = etl_map_create(0);
	ListCell *cell;

	foreach(cell, etl_side_query(
					  side, psprintf("SELECT ARRAY[%s::text, sum(%s)::text] FROM %s GROUP BY %s",
									 bucket_of(side, buckets), side->row_hash, side->table,
									 bucket_of(side, buckets))))
		*etl_map_slot(sums, linitial((List *) lfirst(cell))) = lsecond((List *) lfirst(cell));
	return sums;
}

static List *
bucket_keys(const EtlSide *side, int64 buckets, const char *bucket)
{
	return select_keys(side, psprintf("%s WHERE %s = %s GROUP BY 1 ORDER BY 1", side->table,
									  bucket_of(side, buckets), bucket));
}

/* Compares tables that cannot be read in order.  Their chunks go by hash, and each takes scans. */
static void
compare_buckets(Search *search)
{
	const EtlSide *source = search->source.side;
	const EtlSide *destination = search->destination.side;
	const List *theirs = checksum(source, source->table);
	const List *ours = checksum(destination, destination->table);
	int64 buckets =
		Max(pg_strtoint64(linitial(theirs)), pg_strtoint64(linitial(ours))) / CHUNK_ROWS + 1;
	EtlMap *their_sums;
	EtlMap *our_sums;

	if (checksums_agree(theirs, ours))
		return;
	their_sums = bucket_checksums(source, buckets);
	our_sums = bucket_checksums(destination, buckets);
	MemoryContextSwitchTo(search->scratch);
	for (int64 i = 0; i < buckets; i++)
	{
		const char *bucket = psprintf(INT64_FORMAT, i);

		if (!etl_same_text(etl_map_get(their_sums, bucket), etl_map_get(our_sums, bucket)))
			compare_chunk(search, bucket_keys(source, buckets, bucket),
						  bucket_keys(destination, buckets, bucket), false);
		MemoryContextReset(search->scratch);
	}
}

/* Gives the receiver each row that differs, in the caller's memory context. */
void
etl_find_differences(const EtlComparison *comparison, EtlDifferenceReceiver receive, void *argument)
{
	Search search = {
		comparison,
		receive,
		argument,
		{&comparison->source},
		{&comparison->destination},
		CurrentMemoryContext,
		AllocSetContextCreate(CurrentMemoryContext, "etlantic chunk", ALLOCSET_DEFAULT_SIZES)};

	if (comparison->source.is_ordered && comparison->destination.is_ordered)
	{
		MemoryContextSwitchTo(search.scratch);
		while (compare_next_range(&search))
			MemoryContextReset(search.scratch);
	}
	else
		compare_buckets(&search);
	MemoryContextSwitchTo(search.memory);
	MemoryContextDelete(search.scratch);
	etl_require_same_sink(comparison);
}
