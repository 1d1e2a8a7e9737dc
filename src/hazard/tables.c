/* Facts about one table. */
#include "postgres.h"

#include <sys/stat.h>

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/transam.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "compat.h"
#include "hazard/tables.h"
#include "inspect/catalog.h"
#include "store/copied_tables.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

/* A small table's maps and TOAST index take less than this. */
#define OVERHEAD_BYTES ((int64) 128 * 1024)

/*
 * Returns whether a relation is a table that other sessions may be writing to: one that is not
 * temporary, and that this transaction did not create.  It takes no lock.
 */
bool
etl_table_can_have_hazards(Oid relid)
{
	char kind = relid >= FirstNormalObjectId ? get_rel_relkind(relid) : '\0';
	Relation relation;
	bool result;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		return false;

	/* The relation cache must not be asked for a table that someone else could be dropping. */
	if (!etl_relation_is_locked_by_me(relid, AccessShareLock))
		return get_rel_persistence(relid) != RELPERSISTENCE_TEMP;
	relation = RelationIdGetRelation(relid);

	/* A rewrite's transient table takes over the old one's age along with its files. */
	result = relation->rd_createSubid == InvalidSubTransactionId &&
			 !RelationUsesLocalBuffers(relation) && !OidIsValid(relation->rd_rel->relrewrite);
	RelationClose(relation);
	return result;
}

/* Returns a table's ancestors, nearest first, if it is a partition. */
static List *
ancestors_of(Oid relid)
{
	return get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
}

/*
 * Returns the table for which work on this one counts: the highest of its ancestors that existed
 * before the transaction, or else itself.
 */
Oid
etl_hazard_root(Oid relid)
{
	Oid root = relid;
	ListCell *cell;

	foreach(cell, ancestors_of(relid))
	{
		if (etl_table_can_have_hazards(lfirst_oid(cell)))
			root = lfirst_oid(cell);
	}
	return root;
}

static LOCKMODE
own_blocking_lock(Oid relid)
{
	for (LOCKMODE mode = AccessExclusiveLock; mode >= ShareLock; mode--)
	{
		if (etl_relation_is_locked_by_me(relid, mode))
			return mode;
	}
	return NoLock;
}

/*
 * Returns this transaction's strongest lock that keeps others from writing to a table, be it on the
 * table or on one of its ancestors.  Returns NoLock if it has none.
 */
LOCKMODE
etl_blocking_lock(Oid relid)
{
	LOCKMODE strongest = own_blocking_lock(relid);
	ListCell *cell;

	if (strongest == AccessExclusiveLock)
		return strongest;
	foreach(cell, ancestors_of(relid))
	{
		LOCKMODE mode = own_blocking_lock(lfirst_oid(cell));

		strongest = Max(strongest, mode);
	}
	return strongest;
}

/* Returns a table's size as VACUUM or ANALYZE last saw it, without its TOAST table. */
static int64
estimated_bytes(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	int64 pages;

	if (!HeapTupleIsValid(tuple))
		return 0;
	pages = ((Form_pg_class) GETSTRUCT(tuple))->relpages;
	ReleaseSysCache(tuple);
	return Max(pages, 0) * BLCKSZ;
}

static int64
measured_bytes(Oid relid)
{
	LOCAL_FCINFO(fcinfo, 1);
	Datum bytes;

	InitFunctionCallInfoData(*fcinfo, NULL, 1, InvalidOid, NULL, NULL);
	fcinfo->args[0] = (NullableDatum){ObjectIdGetDatum(relid), false};
	bytes = pg_table_size(fcinfo);
	return fcinfo->isnull ? 0 : DatumGetInt64(bytes);
}

/*
 * Returns pg_table_size() of a table, or in a copy the size of its original if that is larger.  A
 * partitioned table has the sum of its partitions.  This waits for no table: the size of one that
 * the transaction has not locked is the planner's estimate.
 */
int64
etl_table_bytes(Oid relid)
{
	int64 total = 0;
	List *tables = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
					   ? find_all_inheritors(relid, NoLock, NULL)
					   : list_make1_oid(relid);
	ListCell *cell;

	foreach(cell, tables)
	{
		Oid table = lfirst_oid(cell);
		int64 original = etl_copied_table_bytes(table);
		int64 own = etl_relation_is_locked_by_me(table, AccessShareLock) ? measured_bytes(table)
																		 : estimated_bytes(table);

		total += Max(original, own);
	}
	return total;
}

/* Returns the size of a locked relation's rows, or -1 if they are not all in its first file. */
static int64
bytes_of_rows(Relation relation)
{
	struct stat file;

	if (stat(etl_first_file_of(relation), &file) != 0 ||
		file.st_size >= (int64) RELSEG_SIZE * BLCKSZ)
		return -1;
	return file.st_size;
}

/*
 * Returns true if etl_table_bytes() of a table would be far below "bytes".  Nearly every ALTER
 * TABLE asks this, so it looks at two files where pg_table_size() tries a dozen.
 */
bool
etl_table_is_far_below(Oid relid, int64 bytes)
{
	Relation relation;
	int64 total;
	Oid toast;

	if (bytes <= OVERHEAD_BYTES || get_rel_relkind(relid) != RELKIND_RELATION ||
		!etl_relation_is_locked_by_me(relid, AccessShareLock) || etl_copied_table_bytes(relid) > 0)
		return false;
	relation = relation_open(relid, NoLock);
	total = bytes_of_rows(relation);
	toast = relation->rd_rel->reltoastrelid;
	relation_close(relation, NoLock);
	if (total >= 0 && OidIsValid(toast))
	{
		/* The lock on the table keeps its TOAST table in place. */
		Relation values = RelationIdGetRelation(toast);
		int64 toasted = bytes_of_rows(values);

		RelationClose(values);
		total = toasted >= 0 ? total + toasted : -1;
	}
	return total >= 0 && total < (bytes - OVERHEAD_BYTES) / 2;
}
