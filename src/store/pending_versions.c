/* Reading and writing etlantic.prepared_versions. */
#include "postgres.h"

#include "store/locks.h"
#include "store/partitions.h"
#include "store/pending_versions.h"

#define TABLE "prepared_versions"

/* Keeps etl_history_prune() from dropping a shape that this transaction finds stored. */
void
etl_pending_versions_lock(void)
{
	Oid table = etl_store_relation(TABLE);

	etl_lock_own_relation(table, table, RowExclusiveLock);
}

/* Stores a version that has been judged, for a later transaction to sign and append. */
void
etl_pending_version_store(const EtlVersion *version)
{
	EtlRecord *record = etl_record_create(TABLE);

	etl_version_fill(record, version);
	if (version->partitions.length > 0)
		etl_set_bytes(record, "partitions", version->partitions);
	etl_record_insert(record);
}

static int
compare_versions(const ListCell *a, const ListCell *b)
{
	const EtlVersion *first = lfirst(a);
	const EtlVersion *second = lfirst(b);

	if (first->version != second->version)
		return first->version - second->version;
	return (first->lsn > second->lsn) - (first->lsn < second->lsn);
}

/*
 * Returns the pending versions of the subjects that have a value in the map, in the order of their
 * numbers.  With "remove" it deletes them too, and the caller may append to their chains.
 */
List *
etl_pending_versions(EtlMap *subjects, bool remove)
{
	EtlCursor *cursor = etl_cursor(TABLE);
	List *versions = NIL;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		if (etl_map_get(subjects, etl_text_of(record, "subject")) == NULL)
			continue;
		versions = lappend(versions, etl_version_read(record));
		if (etl_can_store_partitions())
			((EtlVersion *) llast(versions))->partitions = etl_bytes_in(record, "partitions");
		if (remove)
			etl_cursor_delete(cursor);
	}
	list_sort(versions, compare_versions);
	return versions;
}
