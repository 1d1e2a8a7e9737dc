/* Reading and writing etlantic.prepared_versions. */
#include "postgres.h"

#include "storage/lmgr.h"
#include "store/pending_versions.h"

#define TABLE "prepared_versions"

/* Keeps etl_history_prune() from dropping a shape that this transaction finds stored. */
void
etl_pending_versions_lock(void)
{
	LockRelationOid(etl_store_relation(TABLE), RowExclusiveLock);
}

/* Stores a version that has been judged, for a later transaction to sign and append. */
void
etl_pending_version_store(const EtlVersion *version)
{
	EtlRecord *record = etl_record_create(TABLE);

	etl_version_fill(record, version);
	etl_record_insert(record);
}

static int
compare_versions(const ListCell *a, const ListCell *b)
{
	return ((EtlVersion *) lfirst(a))->version - ((EtlVersion *) lfirst(b))->version;
}

/* Returns the pending versions in the order of their numbers.  With "remove" it deletes them too.
 */
List *
etl_pending_versions(bool remove)
{
	EtlCursor *cursor = etl_cursor(TABLE);
	List *versions = NIL;
	EtlVersion *version;

	while ((version = etl_version_next(cursor)) != NULL)
	{
		versions = lappend(versions, version);
		if (remove)
			etl_cursor_delete(cursor);
	}
	list_sort(versions, compare_versions);
	return versions;
}
