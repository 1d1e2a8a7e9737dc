/* Reading this database's evidence for an export. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "model/json.h"
#include "server/call.h"
#include "store/checkpoints.h"
#include "store/export_scan.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/json.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

struct EtlExportScan
{
	const char *table;
	Snapshot snapshot;
	bool with_own_rows;
	EtlCursor *cursor; /* NULL once it is closed */
};

/*
 * Opens a cursor that gives every row, for sees() to filter.  Scanning with the snapshot
 * itself would take predicate locks, and fail serializable commits.
 */
static EtlCursor *
open_cursor(const char *table, const char *index_suffix)
{
	EtlCursor *cursor = etl_cursor(psprintf("%s%s", table, index_suffix));

	cursor->snapshot = SnapshotAny;
	return cursor;
}

/* Returns true if a snapshot sees the cursor's current row. */
static bool
sees(EtlCursor *cursor, Snapshot snapshot)
{
	return table_tuple_satisfies_snapshot(cursor->record.table, cursor->slot, snapshot);
}

/*
 * Returns the next row that the snapshot sees.  At the end it closes the cursor, and returns
 * NULL.
 */
static EtlRecord *
next_visible(Snapshot snapshot, EtlCursor *cursor)
{
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL && !sees(cursor, snapshot))
		continue;
	return record;
}

/* Adds a bytea column to a JSON object, in hexadecimal. */
static void
put_bytea(StringInfo out, EtlRecord *record, const char *name)
{
	EtlBytes bytes = etl_bytes_in(record, name);

	etl_json_put_string(out, name, psprintf("\\x%s", etl_hex(bytes.data, bytes.length)));
}

/* Adds a column that is not null to a JSON object.  A role is given by the name that it had. */
static void
put_column(StringInfo out, EtlRecord *record, int position)
{
	Form_pg_attribute column = TupleDescAttr(RelationGetDescr(record->table), position);
	const char *name = NameStr(column->attname);
	Oid type = column->atttypid;
	const int utc = 0;

	if (type == TEXTOID)
		etl_json_put_string(out, name, etl_text_of(record, name));
	else if (type == etl_store_type("role"))
		etl_json_put_string(out, name, etl_role_of(record, name).name);
	else if (type == JSONBOID)
		etl_json_put_raw(out, name, etl_jsonb_of(record, name));
	else if (type == BOOLOID)
		etl_json_put_bool(out, name, etl_bool_of(record, name));
	else if (type == TEXTARRAYOID)
		etl_json_put_raw(
			out, name,
			TextDatumGetCString(DirectFunctionCall1(array_to_json, record->values[position])));
	else if (type == TIMESTAMPTZOID)
		etl_json_put_string(out, name,
							JsonEncodeDateTime(NULL, record->values[position], type, &utc));
	else if (type == PG_LSNOID)
		etl_json_put_string(
			out, name, DatumGetCString(DirectFunctionCall1(pg_lsn_out, record->values[position])));
	else if (type == BYTEAOID)
		put_bytea(out, record, name);
	else
		etl_json_put_int(out, name, etl_number_of(record, name));
}

/*
 * Sets a row's content, subject and version from its signed columns.  No setting changes the
 * content's text.  It leaves out the scheme, which means nothing without the signing key.
 */
static void
describe(EtlExportedRow *row, EtlRecord *record)
{
	TupleDesc columns = RelationGetDescr(record->table);
	const EtlSignedLayout *layout = etl_signed_layout(record->table);
	StringInfoData out;

	initStringInfo(&out);
	etl_json_open(&out, NULL, '{');
	if (!etl_is_null(record, "signature"))
		put_bytea(&out, record, "signature");
	for (int n = 0; n < layout->ncolumns; n++)
	{
		int i = layout->columns[n].position;
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (record->nulls[i] || i == layout->scheme_position)
			continue;
		put_column(&out, record, i);
		if (strcmp(NameStr(column->attname), "subject") == 0)
			row->subject = etl_text_of(record, "subject");
		else if (strcmp(NameStr(column->attname), "version") == 0 && column->atttypid == INT4OID)
			row->version = (int32) etl_number_of(record, "version");
	}
	appendStringInfoChar(&out, '}');
	row->content = DatumGetCString(DirectFunctionCall1(jsonb_out, etl_jsonb(out.data)));
}

/* Returns the id and signature of the cursor's first visible row, or zeros, and closes it. */
static EtlPrunedVersion
first_row(Snapshot snapshot, EtlCursor *cursor)
{
	EtlRecord *record = next_visible(snapshot, cursor);
	EtlPrunedVersion row = {0};

	if (record != NULL)
	{
		row.id = etl_number_of(record, "id");
		row.signature = etl_hash_of(record, "signature");
		etl_cursor_close(cursor);
	}
	return row;
}

/*
 * Sets a version's chain, place, digest and previous signature, which a checkpoint may have
 * to give.
 */
static void
place_version(Snapshot snapshot, EtlExportedRow *row, EtlRecord *record)
{
	EtlCursor *cursor = open_cursor(row->evidence, "_chain");

	row->chain = psprintf("%s %s", row->evidence, row->subject);
	row->place = row->version;
	row->digest = etl_hash_of(record, "digest");
	etl_where_text(cursor, row->subject);
	etl_where_number(cursor, BTEqualStrategyNumber, row->version - 1);
	row->previous = first_row(snapshot, cursor).signature;
	if (etl_hash_is_absent(&row->previous))
		row->after_checkpoint =
			etl_pruned_signature(row->subject, row->version - 1, &row->previous);
}

/* Sets the chain, place and previous signature of any row but a version. */
static void
place_in_lane(Snapshot snapshot, EtlExportedRow *row, EtlRecord *record)
{
	EtlCursor *cursor = open_cursor(row->evidence, "_chain");
	int64 lane = etl_number_of(record, "lane");
	EtlPrunedVersion stored;

	row->chain = psprintf("%s " INT64_FORMAT, row->evidence, lane);
	row->place = row->id;
	cursor->backward = true;
	etl_where_number(cursor, BTEqualStrategyNumber, lane);
	etl_where_number(cursor, BTLessStrategyNumber, row->id);
	stored = first_row(snapshot, cursor);
	row->previous = etl_signature_before(record, &stored, &row->after_checkpoint);
}

/* Returns true if this transaction wrote the cursor's current row. */
static bool
is_own(EtlCursor *cursor)
{
	return TransactionIdIsCurrentTransactionId(
		HeapTupleHeaderGetXmin(ExecFetchSlotHeapTuple(cursor->slot, false, NULL)->t_data));
}

/*
 * Starts to read the rows of a signed table whose ids are above "after", in the order of their
 * ids.  Unless "with_own_rows" is set, the scan ends before this transaction's first row.
 */
EtlExportScan *
etl_export_scan_begin(const char *table, int64 after, Snapshot snapshot, bool with_own_rows)
{
	EtlExportScan *scan = palloc(sizeof(EtlExportScan));

	*scan = (EtlExportScan){table, snapshot, with_own_rows, open_cursor(table, "_pkey")};
	etl_where_number(scan->cursor, BTGreaterStrategyNumber, after);
	return scan;
}

/*
 * Moves to the next row.  Returns false at the end of the table, and at a row that the snapshot
 * does not see although it has committed or still may: no later row may be sent before that one.
 */
bool
etl_export_scan_next(EtlExportScan *scan)
{
	SnapshotData dirty;

	Assert(scan->cursor != NULL);
	InitDirtySnapshot(dirty);
	while (etl_cursor_next(scan->cursor) != NULL)
	{
		if (sees(scan->cursor, scan->snapshot))
			return scan->with_own_rows || !is_own(scan->cursor);
		if (sees(scan->cursor, &dirty))
			return false;
	}
	scan->cursor = NULL;
	return false;
}

/* Returns a copy of the current row, with its place in its chain and its signature checked. */
EtlExportedRow
etl_export_scan_row(const EtlExportScan *scan)
{
	EtlRecord *record = &scan->cursor->record;
	EtlExportedRow row = {.evidence = scan->table,
						  .id = etl_number_of(record, "id"),
						  .signature = etl_hash_of(record, "signature")};

	describe(&row, record);
	if (strcmp(scan->table, ETL_VERSION_EVIDENCE) == 0)
		place_version(scan->snapshot, &row, record);
	else
		place_in_lane(scan->snapshot, &row, record);
	row.validity = etl_row_check(record, &row.previous);
	return row;
}

/* Closes and frees a scan, whether or not it has reached its end. */
void
etl_export_scan_end(EtlExportScan *scan)
{
	if (scan->cursor != NULL)
		etl_cursor_close(scan->cursor);
	pfree(scan);
}

/*
 * Returns the id of the first row of a signed table from "id" on, and sets its signature.
 * Returns 0 if there is no such row.
 */
int64
etl_export_first_row(const char *table, int64 id, Snapshot snapshot, EtlHash *signature)
{
	EtlCursor *cursor = open_cursor(table, "_pkey");
	EtlRecord *record;

	etl_where_number(cursor, BTGreaterEqualStrategyNumber, id);
	if ((record = next_visible(snapshot, cursor)) == NULL)
		return 0;
	id = etl_number_of(record, "id");
	*signature = etl_hash_of(record, "signature");
	etl_cursor_close(cursor);
	return id;
}
