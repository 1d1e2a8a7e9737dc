/*
 * Index entries for new rows of our tables, made by the executor.
 *
 * Our own indexes are "plain": they run no code but the server's comparisons.  What the
 * executor needs for those is built once and cached, because commits insert under the
 * capture lock.
 *
 * A superuser may add any other index.  Its functions would run inside the commit of whoever
 * changes a schema, so they run as they do under REINDEX: as the table's owner, as a
 * security-restricted operation, and with a safe search path.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "compat.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "model/map.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "store/indexing.h"
#include "store/installation.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

typedef struct PlainIndexes
{
	EtlIdMap *infos; /* the IndexInfo of each plain index that has been used, by its OID */

	/* These serve tables that have only plain indexes, whose inserts cannot nest. */
	EtlIdMap *slots; /* by the table's OID */
	EState *estate;
} PlainIndexes;

static EtlCache plain_cache;

static void *
create_plain_indexes(void)
{
	PlainIndexes *plain = palloc(sizeof(PlainIndexes));

	*plain = (PlainIndexes){etl_id_map_create(), etl_id_map_create(), CreateExecutorState()};
	return plain;
}

/*
 * Returns an index's expressions or predicate as pg_index has them, or NULL.  The relation
 * cache's copy may have had functions inlined under the search path of an earlier query.
 */
static Node *
stored_tree(Relation index, AttrNumber column)
{
	bool isnull;
	Datum tree = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, column, &isnull);

	return isnull ? NULL : stringToNode(TextDatumGetCString(tree));
}

/*
 * Returns true for a B-tree on columns, with built-in operator classes, whose predicate is at
 * most a boolean column or a test of a column for null.
 */
static bool
is_plain(Relation index)
{
	const Node *predicate;

	if (index->rd_rel->relam != BTREE_AM_OID || index->rd_index->indisexclusion ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL))
		return false;
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		if (index->rd_opfamily[i] >= FirstNormalObjectId)
			return false;
	}
	predicate = stored_tree(index, Anum_pg_index_indpred);
	if (predicate != NULL && IsA(predicate, NullTest))
		predicate = (const Node *) ((const NullTest *) predicate)->arg;
	return predicate == NULL || IsA(predicate, Var);
}

/* Returns the cached IndexInfo of a plain index, or NULL for any other index. */
static IndexInfo *
plain_index_info(PlainIndexes *plain, Relation index)
{
	IndexInfo *info = etl_id_map_get(plain->infos, RelationGetRelid(index));

	if (info == NULL)
	{
		MemoryContext outer;

		if (!is_plain(index))
			return NULL;
		outer = MemoryContextSwitchTo(plain->estate->es_query_cxt);
		info = BuildIndexInfo(index);
		info->ii_PredicateState = ExecInitQual(info->ii_Predicate, NULL);
		MemoryContextSwitchTo(outer);
		*etl_id_map_slot(plain->infos, RelationGetRelid(index)) = info;
	}

	/* CREATE INDEX CONCURRENTLY changes this without invalidating the table, or our cache. */
	info->ii_ReadyForInserts = index->rd_index->indisready;
	return info;
}

/* Returns true if an index is known to be plain, and its predicate leaves out this row. */
static bool
surely_leaves_out(PlainIndexes *plain, Oid index, const Datum *values, const bool *nulls)
{
	const IndexInfo *info = etl_id_map_get(plain->infos, index);
	const Node *predicate;
	const NullTest *test;
	int column;

	if (info == NULL || info->ii_Predicate == NIL)
		return false;
	predicate = linitial(info->ii_Predicate);
	test = IsA(predicate, NullTest) ? (const NullTest *) predicate : NULL;
	column = ((const Var *) (test != NULL ? (const Node *) test->arg : predicate))->varattno - 1;
	if (column < 0)
		return false;
	if (test != NULL)
		return nulls[column] != (test->nulltesttype == IS_NULL);
	return nulls[column] || !DatumGetBool(values[column]);
}

/* Returns the cached slot for a table's rows.  It has a copy of the descriptor, and so pins
 * nothing. */
static TupleTableSlot *
plain_slot(PlainIndexes *plain, Relation table)
{
	TupleTableSlot *slot = etl_id_map_get(plain->slots, RelationGetRelid(table));
	MemoryContext outer;

	if (slot != NULL && slot->tts_tupleDescriptor->natts == RelationGetNumberOfAttributes(table))
		return slot;
	outer = MemoryContextSwitchTo(plain->estate->es_query_cxt);
	slot = MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(table)), &TTSOpsVirtual);
	MemoryContextSwitchTo(outer);
	*etl_id_map_slot(plain->slots, RelationGetRelid(table)) = slot;
	return slot;
}

/* Has the executor insert the entries, and closes the indexes. */
static void
insert_and_close(ResultRelInfo *target, TupleTableSlot *slot, EState *estate)
{
	List *to_recheck = etl_exec_insert_index_tuples(target, slot, estate);

	/* We fire no trigger, so nothing would check a deferrable constraint later. */
	if (to_recheck != NIL)
		ereport(ERROR, errcode(ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION),
				errmsg("new row of table \"" ETL_SCHEMA
					   ".%s\" conflicts with a deferrable constraint",
					   RelationGetRelationName(target->ri_RelationDesc)),
				errhint("Drop the constraint."));
	ExecCloseIndices(target);
}

/*
 * Inserts the entries as the table's owner, after building each IndexInfo that the target
 * lacks.  If that fails, the abort restores the user and the settings.
 */
static void
insert_as_owner(ResultRelInfo *target, TupleTableSlot *slot)
{
	EState *estate = CreateExecutorState();
	MemoryContext outer = MemoryContextSwitchTo(estate->es_query_cxt);
	bool needs_snapshot = !ActiveSnapshotSet();
	int security_context;
	int level;
	Oid user;

	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(target->ri_RelationDesc->rd_rel->relowner,
						   security_context | SECURITY_RESTRICTED_OPERATION);
	level = NewGUCNestLevel();
	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	if (needs_snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());

	for (int i = 0; i < target->ri_NumIndices; i++)
	{
		Relation index = target->ri_IndexRelationDescs[i];
		IndexInfo *info;

		if (target->ri_IndexRelationInfo[i] != NULL)
			continue;
		info = target->ri_IndexRelationInfo[i] = BuildIndexInfo(index);
		info->ii_Expressions = (List *) stored_tree(index, Anum_pg_index_indexprs);
		info->ii_Predicate = make_ands_implicit((Expr *) stored_tree(index, Anum_pg_index_indpred));
	}
	insert_and_close(target, slot, estate);
	MemoryContextSwitchTo(outer);
	FreeExecutorState(estate);

	if (needs_snapshot)
		PopActiveSnapshot();
	AtEOXact_GUC(false, level);
	SetUserIdAndSecContext(user, security_context);
}

/*
 * Adds a row that was just stored at "place" to all indexes of its table.  The caller holds
 * RowExclusiveLock on the table.
 */
void
etl_insert_index_entries(Relation table, const Datum *values, const bool *nulls,
						 const ItemPointerData *place)
{
	List *indexes = RelationGetIndexList(table);
	ResultRelInfo target = {.type = T_ResultRelInfo, .ri_RelationDesc = table};
	int natts = RelationGetNumberOfAttributes(table);
	bool all_plain = true;
	TupleTableSlot *slot;
	PlainIndexes *plain = etl_cached(&plain_cache, create_plain_indexes);
	ListCell *cell;
	int count;

	Assert(CheckRelationLockedByMe(table, RowExclusiveLock, true));
	foreach(cell, indexes)
	{
		if (surely_leaves_out(plain, lfirst_oid(cell), values, nulls))
			indexes = foreach_delete_current(indexes, cell);
	}
	if ((target.ri_NumIndices = count = list_length(indexes)) == 0)
		return;

	/* This is ExecOpenIndices(), without building every IndexInfo anew. */
	target.ri_IndexRelationDescs = palloc(sizeof(Relation) * count);
	target.ri_IndexRelationInfo = palloc(sizeof(IndexInfo *) * count);
	for (int i = 0; i < count; i++)
		target.ri_IndexRelationDescs[i] = index_open(list_nth_oid(indexes, i), RowExclusiveLock);
	plain = etl_cached(&plain_cache, create_plain_indexes);
	for (int i = 0; i < count; i++)
	{
		target.ri_IndexRelationInfo[i] = plain_index_info(plain, target.ri_IndexRelationDescs[i]);
		all_plain &= target.ri_IndexRelationInfo[i] != NULL;
	}

	slot = all_plain ? plain_slot(plain, table)
					 : MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsVirtual);
	ExecClearTuple(slot);
	memcpy(slot->tts_values, values, sizeof(Datum) * natts);
	memcpy(slot->tts_isnull, nulls, sizeof(bool) * natts);
	ExecStoreVirtualTuple(slot);
	slot->tts_tid = *place;
	slot->tts_tableOid = RelationGetRelid(table);
	if (all_plain)
	{
		insert_and_close(&target, slot, plain->estate);
		ResetPerTupleExprContext(plain->estate);
	}
	else
	{
		insert_as_owner(&target, slot);
		ExecDropSingleTupleTableSlot(slot);
	}
}
