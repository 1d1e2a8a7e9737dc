/* Looking for a row in a relation's pages.  No column is read, so no type's functions run. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/pg_inherits.h"
#include "capture/rows.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "store/copied_tables.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* How many pages one answer may read.  A relation that has more counts as having rows. */
#define MAX_PAGES ((int64) 32 * 1024 * 1024 / BLCKSZ)

/* Returns whether a heap has a row that is committed, or that an open transaction may commit. */
static bool
heap_has_rows(Relation relation)
{
	SnapshotData dirty;
	TableScanDesc scan;
	bool found;

	InitDirtySnapshot(dirty);
	scan = table_beginscan_strat(relation, &dirty, 0, NULL, true, false);
	found = heap_getnext(scan, ForwardScanDirection) != NULL;
	table_endscan(scan);
	return found;
}

static bool
storage_may_have_rows(Relation relation, int64 *pages_left)
{
	BlockNumber pages;

	/* Another access method may keep its rows elsewhere, and a standby has no unlogged pages. */
	if (relation->rd_tableam != GetHeapamTableAmRoutine() || RELATION_IS_OTHER_TEMP(relation) ||
		(!RelationIsPermanent(relation) && RecoveryInProgress()))
		return true;

	/* A scratch copy stands for its original. */
	if (etl_copied_table_bytes(RelationGetRelid(relation)) > 0)
		return true;
	pages = RelationGetNumberOfBlocks(relation);
	*pages_left -= pages;
	return pages > 0 && (*pages_left < 0 || heap_has_rows(relation));
}

static bool
may_have_rows(Oid relid, int64 *pages_left)
{
	Relation relation;
	List *partitions = NIL;
	bool result = false;
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (--*pages_left < 0 || !ConditionalLockRelationOid(relid, AccessShareLock))
		return true;
	relation = try_relation_open(relid, NoLock);
	if (relation != NULL)
	{
		if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
			partitions = find_inheritance_children_extended(relid, false, NoLock, NULL, NULL);
		else if (RELKIND_HAS_TABLE_AM(relation->rd_rel->relkind))
			result = storage_may_have_rows(relation, pages_left);
		else
			result = relation->rd_rel->relkind == RELKIND_FOREIGN_TABLE;
		relation_close(relation, NoLock);
	}
	foreach(cell, partitions)
		result = result || may_have_rows(lfirst_oid(cell), pages_left);
	UnlockRelationOid(relid, AccessShareLock);
	return result;
}

/*
 * Returns false only if a relation surely holds no row: it is empty, it is gone, or it is of a kind
 * that stores none, such as a view.  A partitioned table has the rows of its partitions.  A foreign
 * table, one that is too large to search and one that another transaction has locked may have rows.
 * This checks no privilege, waits for no lock and keeps none.
 */
bool
etl_relation_may_have_rows(Oid relid)
{
	int64 pages_left = MAX_PAGES;

	return may_have_rows(relid, &pages_left);
}
