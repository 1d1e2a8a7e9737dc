/* Scans of the extension's tables. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "server/call.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/record.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/*
 * Opens a scan in the order of the named B-tree index, or of the whole of the named table.
 * Before the first fetch, the caller may add conditions and set "snapshot" and "backward".
 */
EtlCursor *
etl_cursor(const char *relation)
{
	EtlCursor *cursor = palloc0(sizeof(EtlCursor));
	const EtlStoreRelation *source = cursor->source = etl_store_lookup(relation);
	Oid relid = source->relid;
	Oid table = source->table;

	etl_lock_own_relation(table, table, AccessShareLock);
	cursor->record.table = table_open(table, NoLock);
	if (relid != table)
	{
		etl_lock_own_relation(relid, table, AccessShareLock);
		cursor->index = index_open(relid, NoLock);
	}
	cursor->snapshot = SnapshotSelf;
	cursor->slot = table_slot_create(cursor->record.table, NULL);
	cursor->record.values = cursor->slot->tts_values;
	cursor->record.nulls = cursor->slot->tts_isnull;
	return cursor;
}

/* Adds a condition on the index's next column, which must have that type. */
void
etl_where(EtlCursor *cursor, StrategyNumber strategy, Oid type, Datum value)
{
	Relation index = cursor->index;
	int column = cursor->nkeys;
	RegProcedure *function;

	Assert(cursor->index_scan == NULL);
	Assert(strategy >= BTLessStrategyNumber && strategy <= BTMaxStrategyNumber);
	if (index == NULL ||
		column >= Min(IndexRelationGetNumberOfKeyAttributes(index), ETL_MAX_KEYS) ||
		index->rd_opcintype[column] != type)
		elog(ERROR, "index of \"%s\" is not as the etlantic library expects",
			 RelationGetRelationName(cursor->record.table));
	function = &cursor->source->operators[column][strategy];
	if (!OidIsValid(*function))
		*function = get_opcode(
			get_opfamily_member(index->rd_opfamily[column], type, type, (int16) strategy));
	ScanKeyEntryInitialize(&cursor->keys[cursor->nkeys++], 0, (AttrNumber) (column + 1), strategy,
						   InvalidOid, index->rd_indcollation[column], *function, value);
}

/* Adds the condition that the index's next column equals this text. */
void
etl_where_text(EtlCursor *cursor, const char *value)
{
	etl_where(cursor, BTEqualStrategyNumber, TEXTOID, CStringGetTextDatum(value));
}

/* Adds the condition that the index's next column equals this hash. */
void
etl_where_hash(EtlCursor *cursor, const EtlHash *value)
{
	etl_where(cursor, BTEqualStrategyNumber, BYTEAOID,
			  etl_bytea((EtlBytes){(const char *) value->bytes, ETL_HASH_LENGTH}));
}

/* Adds a condition on the index's next column, which is an integer, bigint, oid or timestamptz. */
void
etl_where_number(EtlCursor *cursor, StrategyNumber strategy, int64 value)
{
	bool in_range = cursor->index != NULL &&
					cursor->nkeys < IndexRelationGetNumberOfKeyAttributes(cursor->index);
	Oid type = in_range ? cursor->index->rd_opcintype[cursor->nkeys] : InvalidOid;

	if (type == INT4OID || type == OIDOID)
		etl_where(cursor, strategy, type, Int32GetDatum((int32) value));
	else
		etl_where(cursor, strategy, type == TIMESTAMPTZOID ? type : INT8OID, Int64GetDatum(value));
}

/*
 * Puts the next row into the cursor's slot, and starts the scan if need be.  Returns false
 * at the end.
 */
static bool
fetch(EtlCursor *cursor)
{
	ScanDirection direction = cursor->backward ? BackwardScanDirection : ForwardScanDirection;
	Relation table = cursor->record.table;

	if (cursor->index == NULL)
	{
		if (cursor->table_scan == NULL)
			cursor->table_scan =
				table_beginscan_strat(table, cursor->snapshot, 0, NULL, true, false);
		return table_scan_getnextslot(cursor->table_scan, direction, cursor->slot);
	}
	if (cursor->index_scan == NULL)
	{
		cursor->index_scan =
			etl_index_beginscan(table, cursor->index, cursor->snapshot, cursor->nkeys);
		index_rescan(cursor->index_scan, cursor->keys, cursor->nkeys, NULL, 0);
	}
	return index_getnext_slot(cursor->index_scan, direction, cursor->slot);
}

/*
 * Returns the next row, which is valid until the next call.  At the end it closes the cursor
 * and returns NULL.
 */
EtlRecord *
etl_cursor_next(EtlCursor *cursor)
{
	CHECK_FOR_INTERRUPTS();
	if (!fetch(cursor))
	{
		etl_cursor_close(cursor);
		return NULL;
	}
	slot_getallattrs(cursor->slot);
	cursor->record.next = 0;
	return &cursor->record;
}

/* Closes and frees a cursor that has not reached its end. */
void
etl_cursor_close(EtlCursor *cursor)
{
	ExecDropSingleTupleTableSlot(cursor->slot);
	if (cursor->table_scan != NULL)
		table_endscan(cursor->table_scan);
	if (cursor->index_scan != NULL)
		index_endscan(cursor->index_scan);
	if (cursor->index != NULL)
		index_close(cursor->index, AccessShareLock);
	table_close(cursor->record.table, AccessShareLock);
	pfree(cursor);
}

/* Returns true if the cursor has another row, and closes it. */
bool
etl_cursor_finds(EtlCursor *cursor)
{
	bool found = fetch(cursor);

	etl_cursor_close(cursor);
	return found;
}

/* Returns the number of rows that the cursor has left, and closes it. */
int64
etl_cursor_count(EtlCursor *cursor)
{
	int64 count = 0;

	for (; fetch(cursor); count++)
		CHECK_FOR_INTERRUPTS();
	etl_cursor_close(cursor);
	return count;
}

/*
 * Deletes the row at that place in one of our tables.  It never waits: a row that another
 * transaction is deleting is left to it.
 */
void
etl_delete_at(const char *table, ItemPointer place)
{
	Relation relation = etl_record_create(table)->table;
	TM_FailureData failure;

	/* A row of our own is not there to delete until the command that made it is over. */
	CommandCounterIncrement();
	heap_delete(relation, place, GetCurrentCommandId(true), InvalidSnapshot, false, &failure,
				false);
	table_close(relation, NoLock);
}

/* Deletes the cursor's current row, as etl_delete_at() does. */
void
etl_cursor_delete(EtlCursor *cursor)
{
	Assert(!TTS_EMPTY(cursor->slot));
	etl_delete_at(RelationGetRelationName(cursor->record.table), &cursor->slot->tts_tid);
}

/* Returns whether the cursor's snapshot still sees its current row. */
bool
etl_cursor_row_is_visible(EtlCursor *cursor)
{
	Assert(!TTS_EMPTY(cursor->slot));
	return table_tuple_satisfies_snapshot(cursor->record.table, cursor->slot, cursor->snapshot);
}

/* Returns the transaction that wrote the cursor's current row, even if the row is frozen. */
TransactionId
etl_cursor_xmin(EtlCursor *cursor)
{
	Assert(!TTS_EMPTY(cursor->slot));
	return HeapTupleHeaderGetRawXmin(ExecFetchSlotHeapTuple(cursor->slot, false, NULL)->t_data);
}
