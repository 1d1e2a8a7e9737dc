/* The sizes of tables, as hazards state them. */
#include "postgres.h"

#include <sys/stat.h>

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "compat.h"
#include "hazard/sizes.h"
#include "hazard/tables.h"
#include "inspect/catalog.h"
#include "miscadmin.h"
#include "model/map.h"
#include "store/copied_tables.h"
#include "utils/fmgrprotos.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

/* A small table's maps and TOAST index take less than this. */
#define OVERHEAD_BYTES ((int64) 128 * 1024)

/* Up to so many partitions are added up each time. */
#define FEW_PARTITIONS 50

/* After changes to more relations than this, the partitions are added up again. */
#define MAX_CHANGED 256

/*
 * The size of the last partitioned table that was asked for.  A session that makes partitions one
 * by one then looks only at the relations that have changed, however many partitions there are.
 */
typedef struct KeptSum
{
	Oid root;	   /* InvalidOid if nothing is kept */
	bool is_whole; /* false if an error cut the counting short */
	MemoryContext memory;
	EtlIdMap *bytes; /* what each partition adds to the total, if that was ever above 0 */
	int64 total;
	int nchanged;
	Oid changed[MAX_CHANGED];
} KeptSum;

static KeptSum kept;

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

/* Returns the size of one table or partition, and whether it is measured or an estimate. */
static int64
own_bytes(Oid relid, bool *is_measured)
{
	int64 original = etl_copied_table_bytes(relid);
	int64 own;

	*is_measured = etl_relation_is_locked_by_me(relid, AccessShareLock);
	own = *is_measured ? measured_bytes(relid) : estimated_bytes(relid);
	return Max(original, own);
}

/* Notes that a relation's row in pg_class may have changed.  InvalidOid stands for all. */
static void
note_change(Datum unused, Oid relid)
{
	if (!OidIsValid(kept.root) || relid == kept.root)
		return;
	for (int i = 0; i < kept.nchanged; i++)
	{
		if (kept.changed[i] == relid)
			return;
	}
	if (OidIsValid(relid) && kept.nchanged < MAX_CHANGED)
		kept.changed[kept.nchanged++] = relid;
	else
		kept.root = InvalidOid;
}

/* Sets what a relation adds to the kept sum.  It adds nothing unless it is a partition. */
static void
count_partition(Oid relid, bool is_partition)
{
	int64 *counted = etl_id_map_get(kept.bytes, relid);
	bool is_measured = false;
	int64 bytes = is_partition ? own_bytes(relid, &is_measured) : 0;

	if (counted == NULL && bytes > 0)
		*etl_id_map_slot(kept.bytes, relid) = counted =
			MemoryContextAllocZero(kept.memory, sizeof(int64));
	if (counted != NULL)
	{
		kept.total += bytes - *counted;
		*counted = bytes;
	}

	/* A table can grow without a change in pg_class, so a measure is good only once. */
	if (is_measured)
		note_change((Datum) 0, relid);
}

/* Adds up the partitions of a table, and keeps the sum if they are many. */
static void
count_all(Oid root)
{
	MemoryContext outer;
	List *tables;
	ListCell *cell;

	if (kept.memory == NULL)
	{
		kept.memory =
			AllocSetContextCreate(TopMemoryContext, "etlantic sizes", ALLOCSET_SMALL_SIZES);
		CacheRegisterRelcacheCallback(note_change, (Datum) 0);
	}
	MemoryContextReset(kept.memory);
	outer = MemoryContextSwitchTo(kept.memory);
	kept = (KeptSum){.root = root, .memory = kept.memory, .bytes = etl_id_map_create()};
	MemoryContextSwitchTo(outer);

	tables = find_all_inheritors(root, NoLock, NULL);
	foreach(cell, tables)
	{
		CHECK_FOR_INTERRUPTS();
		count_partition(lfirst_oid(cell), true);
	}
	if (list_length(tables) <= FEW_PARTITIONS)
		kept.root = InvalidOid;
}

/* Brings the kept sum up to date.  Returns false if all partitions must be counted again. */
static bool
count_changed(Oid root)
{
	Oid changed[MAX_CHANGED];
	int nchanged = kept.nchanged;

	memcpy(changed, kept.changed, sizeof(changed));
	kept.nchanged = 0;
	for (int i = 0; i < nchanged; i++)
	{
		bool is_partition = list_member_oid(etl_ancestors_of(changed[i]), root);

		/* A partitioned table that comes or goes takes its own partitions along. */
		if (get_rel_relkind(changed[i]) == RELKIND_PARTITIONED_TABLE)
			return false;
		count_partition(changed[i], is_partition);
	}
	return kept.root == root;
}

/*
 * Returns pg_table_size() of a table, or in a copy the size of its original if that is larger.  A
 * partitioned table has the sum of its partitions.  This waits for no table: the size of one that
 * the transaction has not locked is the planner's estimate.
 */
int64
etl_table_bytes(Oid relid)
{
	bool can_update = kept.is_whole && kept.root == relid && !etl_has_copied_tables();
	bool is_measured;

	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return own_bytes(relid, &is_measured);
	kept.is_whole = false;
	if (!can_update || !count_changed(relid))
		count_all(relid);
	kept.is_whole = true;
	return kept.total;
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
