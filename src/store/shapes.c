/*
 * Storing, reading and deleting shapes.
 *
 * A commit and pruning never wait for each other.  A transaction that relies on a stored row
 * shares the reuse lock, and pruning deletes only while it has that lock alone.  A transaction
 * that cannot get the lock stores all its rows anew.  Pruning works with one snapshot, so it sees
 * either those rows and their version, or neither.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "store/chunks.h"
#include "store/shapes.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

/* A longer shape is cut into chunks. */
#define MAX_WHOLE_LENGTH 4096

/* A migration's next statement usually starts from the shape that its last one stored. */
static struct
{
	EtlHash digest;
	size_t length;
	char content[MAX_WHOLE_LENGTH];
} last_stored;

/* Takes the reuse lock until the transaction ends, if that needs no wait.  Returns true if so. */
static bool
try_reuse_lock(LOCKMODE mode)
{
	LOCKTAG tag;

	/* The server locks no relation by an object's tag with a column number. */
	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, etl_store_relation("shapes"), 1);
	return LockAcquire(&tag, mode, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* Returns false until the extension is updated from 0.1.0, which stores every shape whole. */
static bool
has_chunk_tables(void)
{
	return get_attnum(etl_store_relation("shapes"), "groups") != InvalidAttrNumber;
}

/* Returns whether a shape is stored, and will stay so until the transaction ends. */
static bool
can_reuse(const EtlHash *digest)
{
	EtlCursor *cursor = etl_cursor("shapes_digest");
	bool stays;

	/* A new shape needs no lock.  One that was found may have gone before we had the lock. */
	etl_where_hash(cursor, digest);
	if (etl_cursor_next(cursor) == NULL)
		return false;
	stays = try_reuse_lock(ShareLock) && etl_cursor_row_is_visible(cursor);
	etl_cursor_close(cursor);
	return stays;
}

/*
 * Stores an observation's shape under its digest, unless it is there already.  The same
 * transaction must store the version or the pending version that has it.
 */
void
etl_shape_store(const EtlObservation *observation)
{
	EtlBytes content = observation->content;
	EtlBytes groups = {NULL, 0};
	EtlRecord *record;

	if (content.length <= MAX_WHOLE_LENGTH)
	{
		last_stored.digest = observation->digest;
		last_stored.length = content.length;
		memcpy(last_stored.content, content.data, content.length);
	}
	if (can_reuse(&observation->digest))
		return;
	if (content.length > MAX_WHOLE_LENGTH && has_chunk_tables())
	{
		groups = etl_chunks_store(content, try_reuse_lock(ShareLock));
		content.length = 0;
	}
	record = etl_record_create("shapes");
	etl_set_hash(record, "digest", &observation->digest);
	etl_set_bytes(record, "content", content);
	etl_set_bytes(record, "groups", groups);
	etl_record_insert(record);
}

/* Returns the whole content of a row of "shapes".  It is empty if a part of it is missing. */
EtlBytes
etl_shape_content_of_row(EtlRecord *record, Snapshot snapshot)
{
	EtlBytes content = etl_bytes_in(record, "content");

	if (content.length > 0 || !has_chunk_tables())
		return content;
	return etl_chunks_join(etl_bytes_in(record, "groups"), snapshot);
}

/*
 * Returns the content of the shape that has a digest.  It is empty if any of it is missing.  With
 * any snapshot but SnapshotSelf, it is always read from the tables.
 */
EtlBytes
etl_shape_content(const EtlHash *digest, Snapshot snapshot)
{
	EtlBytes content = {"", 0};
	EtlCursor *cursor;

	if (snapshot == SnapshotSelf && etl_hash_equal(digest, &last_stored.digest))
		return etl_bytes_copy((EtlBytes){last_stored.content, last_stored.length});
	if ((cursor = etl_find_by_digest("shapes_digest", digest, snapshot)) != NULL)
	{
		content = etl_shape_content_of_row(&cursor->record, snapshot);
		etl_cursor_close(cursor);
	}
	return content;
}

/* Returns the set of the digests that the rows of some tables have. */
static EtlMap *
digests_in(const List *tables, Snapshot snapshot)
{
	EtlMap *used = etl_map_create(64);
	ListCell *cell;

	foreach(cell, tables)
	{
		EtlCursor *cursor = etl_cursor(lfirst(cell));
		EtlRecord *record;

		cursor->snapshot = snapshot;
		while ((record = etl_cursor_next(cursor)) != NULL)
		{
			EtlHash digest = etl_hash_of(record, "digest");

			etl_note_digests(used, (EtlBytes){(const char *) digest.bytes, ETL_HASH_LENGTH});
		}
	}
	return used;
}

/*
 * Deletes each row of a table of whole shapes whose digest is in no row of the tables "users".
 * The caller has locked out their writers.
 */
void
etl_drop_unused_shapes(const char *shapes, const List *users)
{
	etl_delete_unused(shapes, digests_in(users, SnapshotSelf), NULL, SnapshotSelf);
}

/*
 * Deletes the shapes that no version has, and the chunks that only they had.  If an open
 * transaction relies on a stored shape or chunk, it leaves that to the next call.
 */
void
etl_prune_shapes(void)
{
	Snapshot snapshot;
	EtlMap *used;

	if (!try_reuse_lock(ExclusiveLock))
		return;
	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	used = digests_in(list_make2("version_log", "prepared_versions"), snapshot);
	etl_chunks_delete_unused(etl_delete_unused("shapes", used, "groups", snapshot), snapshot);
	UnregisterSnapshot(snapshot);
}
