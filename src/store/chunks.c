/* Cutting a large shape into chunks, joining them again, and deleting those that nothing uses. */
#include "postgres.h"

#include "access/tableam.h"
#include "common/hashfn.h"
#include "store/chunks.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* No chunk or group is longer than this many times the usual length. */
#define MAX_LENGTH_FACTOR 4

/*
 * How finely a shape is cut.  A change costs a chunk, a group and the list of groups, so a larger
 * shape has larger chunks and groups.  Reading does not depend on these numbers.
 */
typedef struct Sizes
{
	size_t shape_length; /* for shapes up to this long */
	int chunk_bits;		 /* a chunk has about 1.5 * 2 ^ chunk_bits bytes */
	int group_length;	 /* a group has about this many chunks */
} Sizes;

static const Sizes all_sizes[] = {
	{256 * 1024, 8, 8}, {16 * 1024 * 1024, 11, 32}, {SIZE_MAX, 13, 128}};

/*
 * Returns a cursor that is on a row with this digest, or NULL if the snapshot sees none.  "index"
 * is on a table's digests.  The caller closes the cursor.
 *
 * Scanning with an MVCC snapshot would take predicate locks, and fail serializable commits.
 */
EtlCursor *
etl_find_by_digest(const char *index, const EtlHash *digest, Snapshot snapshot)
{
	EtlCursor *cursor = etl_cursor(index);

	if (snapshot != SnapshotSelf)
		cursor->snapshot = SnapshotAny;
	etl_where_hash(cursor, digest);
	while (etl_cursor_next(cursor) != NULL)
	{
		if (snapshot == SnapshotSelf ||
			table_tuple_satisfies_snapshot(cursor->record.table, cursor->slot, snapshot))
			return cursor;
	}
	return NULL;
}

/*
 * Returns the length of the first chunk of some bytes.  It ends where a rolling hash of the last
 * 32 bytes starts with enough zeros, as in FastCDC's gear hash.
 */
static size_t
first_chunk_length(EtlBytes bytes, const Sizes *sizes)
{
	size_t usual = (size_t) 1 << sizes->chunk_bits;
	size_t limit = Min(bytes.length, usual * MAX_LENGTH_FACTOR);
	uint32 hash = 0;

	for (size_t i = 0; i < limit; i++)
	{
		hash = (hash << 1) + murmurhash32((uint8) bytes.data[i] + 1);
		if (i >= usual / 2 && hash >> (32 - sizes->chunk_bits) == 0)
			return i + 1;
	}
	return limit;
}

/* Inserts a chunk or a group and returns true, unless a stored one may be used instead. */
static bool
store_row(const char *table, const EtlHash *digest, EtlBytes content, bool may_reuse)
{
	EtlCursor *stored =
		may_reuse ? etl_find_by_digest(psprintf("%s_digest", table), digest, SnapshotSelf) : NULL;
	EtlRecord *record;

	if (stored != NULL)
	{
		etl_cursor_close(stored);
		return false;
	}
	record = etl_record_create(table);
	etl_set_hash(record, "digest", digest);
	etl_set_bytes(record, "content", content);
	etl_record_insert(record);
	return true;
}

/* Stores the first group of "rest" with its chunks, consumes it, and returns its digest. */
static EtlHash
store_group(EtlBytes *rest, const Sizes *sizes, bool may_reuse)
{
	int limit = sizes->group_length * MAX_LENGTH_FACTOR;
	EtlBytes *chunks = palloc(sizeof(EtlBytes) * limit);
	EtlHash *digests = palloc(sizeof(EtlHash) * limit);
	EtlBytes list;
	EtlHash digest;
	int count = 0;

	do
	{
		chunks[count] = (EtlBytes){rest->data, first_chunk_length(*rest, sizes)};
		digests[count] = etl_hash(chunks[count]);
		rest->data += chunks[count].length;
		rest->length -= chunks[count].length;
	} while (digests[count++].bytes[0] % sizes->group_length != 0 && count < limit &&
			 rest->length > 0);

	list = (EtlBytes){(const char *) digests, sizeof(EtlHash) * count};
	digest = etl_hash(list);
	if (store_row("shape_groups", &digest, list, may_reuse))
	{
		for (int i = 0; i < count; i++)
			store_row("shape_chunks", &digests[i], chunks[i], may_reuse);
	}
	return digest;
}

static MemoryContext
create_scratch(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "etlantic chunks", ALLOCSET_DEFAULT_SIZES);
}

/*
 * Stores a shape's content as chunks and groups, and returns the list of its groups.  With
 * "may_reuse" it leaves out those that are stored, which the caller keeps from being deleted.
 */
EtlBytes
etl_chunks_store(EtlBytes content, bool may_reuse)
{
	MemoryContext scratch = create_scratch();
	const Sizes *sizes = all_sizes;
	StringInfoData groups;

	while (content.length > sizes->shape_length)
		sizes++;
	initStringInfo(&groups);
	while (content.length > 0)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);
		EtlHash digest = store_group(&content, sizes, may_reuse);

		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
		etl_put_hash(&groups, &digest);
	}
	MemoryContextDelete(scratch);
	return etl_bytes_of(&groups);
}

/*
 * Consumes the first digest of a list, and returns the content that an index has under it.  Its
 * data is NULL if there is none, or the list is cut short.
 */
static EtlBytes
read_next(const char *index, EtlBytes *list, Snapshot snapshot)
{
	EtlBytes content = {NULL, 0};
	EtlCursor *cursor;
	EtlHash digest;

	if (list->length < ETL_HASH_LENGTH)
		return content;
	digest = etl_get_hash(list);
	if ((cursor = etl_find_by_digest(index, &digest, snapshot)) != NULL)
	{
		content = etl_bytes_in(&cursor->record, "content");
		etl_cursor_close(cursor);
	}
	return content;
}

/* Consumes the first group of a list, and appends its bytes.  Returns false if any is missing. */
static bool
append_group(StringInfo out, EtlBytes *groups, Snapshot snapshot)
{
	EtlBytes chunks = read_next("shape_groups_digest", groups, snapshot);

	while (chunks.length > 0)
	{
		EtlBytes chunk = read_next("shape_chunks_digest", &chunks, snapshot);

		if (chunk.data == NULL)
			return false;
		appendBinaryStringInfo(out, chunk.data, (int) chunk.length);
	}
	return chunks.data != NULL;
}

/* Returns the content that a list of groups stands for.  It is empty if any part is missing. */
EtlBytes
etl_chunks_join(EtlBytes groups, Snapshot snapshot)
{
	MemoryContext scratch = create_scratch();
	bool is_whole = true;
	StringInfoData out;

	initStringInfo(&out);
	while (is_whole && groups.length > 0)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);

		is_whole = append_group(&out, &groups, snapshot);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	if (!is_whole)
		resetStringInfo(&out);
	return etl_bytes_of(&out);
}

/* Adds each digest of a list to a set for etl_delete_unused(). */
void
etl_note_digests(EtlMap *used, EtlBytes digests)
{
	for (size_t at = 0; at + ETL_HASH_LENGTH <= digests.length; at += ETL_HASH_LENGTH)
	{
		char *key = etl_hex(digests.data + at, ETL_HASH_LENGTH);

		if (etl_map_get(used, key) == NULL)
			*etl_map_slot(used, key) = key;
		else
			pfree(key);
	}
}

/*
 * Deletes the rows of a table whose digest is not in "used".  Returns the set of the digests that
 * the other rows have in the column "list", which may be NULL.
 */
EtlMap *
etl_delete_unused(const char *table, EtlMap *used, const char *list, Snapshot snapshot)
{
	EtlCursor *cursor = etl_cursor(table);
	EtlMap *listed = etl_map_create(64);
	EtlRecord *record;

	cursor->snapshot = snapshot;
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlHash digest = etl_hash_of(record, "digest");
		char *key = etl_hex(digest.bytes, ETL_HASH_LENGTH);

		if (etl_map_get(used, key) == NULL)
			etl_cursor_delete(cursor);
		else if (list != NULL)
			etl_note_digests(listed, etl_bytes_in(record, list));
		pfree(key);
	}
	return listed;
}

/*
 * Deletes the groups that are not in a set, and the chunks that no other group has.  The caller
 * keeps other transactions from reusing what the snapshot sees.
 */
void
etl_chunks_delete_unused(EtlMap *used_groups, Snapshot snapshot)
{
	EtlMap *used_chunks = etl_delete_unused("shape_groups", used_groups, "content", snapshot);

	etl_delete_unused("shape_chunks", used_chunks, NULL, snapshot);
}
