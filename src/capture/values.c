/* Looking for values in a relation's pages.  They are compared as bytes, and never shown. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "capture/values.h"
#include "commands/sequence.h"
#include "inspect/catalog.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

/* Returns whether a row has a value that is neither null nor the one that ADD COLUMN gave it. */
static bool
has_own_value(HeapTuple row, TupleDesc descriptor, AttrNumber column)
{
	Form_pg_attribute attribute = TupleDescAttr(descriptor, column - 1);
	bool isnull;
	Datum value = heap_getattr(row, column, descriptor, &isnull);
	Datum initial;

	if (isnull)
		return false;
	initial = getmissingattr(descriptor, column, &isnull);
	return isnull || (attribute->attlen == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(value))) ||
		   !datum_image_eq(value, initial, attribute->attbyval, attribute->attlen);
}

static bool
table_may_hold_values(Relation table, AttrNumber column, int64 *pages_left)
{
	BlockNumber pages;
	SnapshotData dirty;
	TableScanDesc scan;
	HeapTuple row;
	bool found = false;

	if (table->rd_tableam != GetHeapamTableAmRoutine() ||
		(pages = RelationGetNumberOfBlocks(table)) > *pages_left)
		return true;
	*pages_left -= pages;
	InitDirtySnapshot(dirty);
	scan = table_beginscan_strat(table, &dirty, 0, NULL, true, false);
	while (!found && (row = heap_getnext(scan, ForwardScanDirection)) != NULL)
		found = has_own_value(row, RelationGetDescr(table), column);
	table_endscan(scan);
	return found;
}

/*
 * Returns false only if a column surely stores nothing that adding it again would not bring back.
 * It does not search a table that has more pages than are left, nor rows that row security hides
 * from the current role.  An attribute of a composite type may hold values in any table.
 */
bool
etl_column_may_hold_values(Oid relid, AttrNumber column, int64 *pages_left)
{
	Relation relation = relation_open(relid, NoLock);
	char kind = relation->rd_rel->relkind;
	bool result;

	Assert(column > 0 && column <= RelationGetNumberOfAttributes(relation));
	if (TupleDescAttr(RelationGetDescr(relation), column - 1)->attgenerated != '\0')
		result = false;
	else if (kind == RELKIND_COMPOSITE_TYPE ||
			 check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		result = true;
	else
		result = kind == RELKIND_RELATION && table_may_hold_values(relation, column, pages_left);
	relation_close(relation, NoLock);
	return result;
}

/* Reads where a sequence stands.  One that cannot be read counts as used. */
static FormData_pg_sequence_data
state_of_sequence(Oid relid)
{
	Relation sequence = relation_open(relid, NoLock);
	Buffer buffer = ReadBuffer(sequence, 0);
	Page page = BufferGetPage(buffer);
	FormData_pg_sequence_data state = {.is_called = true};

	/* A sequence is one row on one page. */
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (PageGetMaxOffsetNumber(page) >= FirstOffsetNumber)
	{
		HeapTupleData row = {
			.t_data = (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, FirstOffsetNumber))};
		Form_pg_sequence_data stored = (Form_pg_sequence_data) GETSTRUCT(&row);

		state.last_value = stored->last_value;
		state.is_called = stored->is_called;
	}
	UnlockReleaseBuffer(buffer);
	relation_close(sequence, NoLock);
	return state;
}

/* Returns whether a sequence has given out a value since it was made or restarted. */
bool
etl_sequence_was_used(Oid relid)
{
	return state_of_sequence(relid).is_called;
}

/* Returns whether a sequence that this transaction has locked is unused, and stands at a value. */
bool
etl_sequence_will_give(Oid relid, int64 value)
{
	FormData_pg_sequence_data state;

	if (!etl_relation_is_locked_by_me(relid, AccessShareLock))
		return false;
	state = state_of_sequence(relid);
	return !state.is_called && state.last_value == value;
}
