/* Facts about one table. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/partition.h"
#include "compat.h"
#include "hazard/tables.h"
#include "inspect/catalog.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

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
List *
etl_ancestors_of(Oid relid)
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

	foreach(cell, etl_ancestors_of(relid))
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
	foreach(cell, etl_ancestors_of(relid))
	{
		LOCKMODE mode = own_blocking_lock(lfirst_oid(cell));

		strongest = Max(strongest, mode);
	}
	return strongest;
}

/* Returns the names of those new columns that are NOT NULL and have no value for the old rows. */
List *
etl_required_columns(Oid relid, const List *new_columns)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, new_columns)
	{
		HeapTuple tuple = SearchSysCacheAttNum(relid, (int16) lfirst_int(cell));
		Form_pg_attribute row;

		if (!HeapTupleIsValid(tuple))
			continue;
		row = (Form_pg_attribute) GETSTRUCT(tuple);
		if (row->attnotnull && !row->atthasmissing)
			names = lappend(names, pstrdup(NameStr(row->attname)));
		ReleaseSysCache(tuple);
	}
	return names;
}
