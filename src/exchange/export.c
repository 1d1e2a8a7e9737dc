/*
 * Export.  Each table is read in the order of its ids, which is also an order
 * of its chains, up to the first row whose transaction is still open.  So a
 * position needs only one id for each table, and no row is missed or sent twice.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "exchange/export.h"
#include "server/call.h"
#include "model/errcodes.h"
#include "model/map.h"
#include "store/checkpoints.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#define MAX_BUNDLE_BYTES (256 * 1024 * 1024)

typedef struct Packer
{
	EtlExport *export;
	Snapshot snapshot;
	EtlMap *shapes_sent;
	MemoryContext memory;
	MemoryContext scratch;
} Packer;

/* Scanning with the snapshot itself would take predicate locks, and fail serializable commits. */
static EtlCursor *
open_cursor(const char *table, const char *index_suffix)
{
	EtlCursor *cursor = etl_cursor(psprintf("%s%s", table, index_suffix));

	cursor->snapshot = SnapshotAny;
	return cursor;
}

static bool
sees(EtlCursor *cursor, Snapshot snapshot)
{
	return table_tuple_satisfies_snapshot(cursor->record.table, cursor->slot, snapshot);
}

/* At the end it closes the cursor. */
static EtlRecord *
next_visible(const Packer *packer, EtlCursor *cursor)
{
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL && !sees(cursor, packer->snapshot))
		continue;
	return record;
}

static void
put_bytea(StringInfo out, EtlRecord *record, const char *name)
{
	EtlBytes bytes = etl_bytes_in(record, name);

	etl_json_put_string(out, name, psprintf("\\x%s", etl_hex(bytes.data, bytes.length)));
}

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

/* No setting changes this text. */
static void
describe(EtlParcel *parcel, EtlRecord *record)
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
			parcel->subject = etl_text_of(record, "subject");
		else if (strcmp(NameStr(column->attname), "version") == 0 && column->atttypid == INT4OID)
			parcel->version = (int32) etl_number_of(record, "version");
	}
	appendStringInfoChar(&out, '}');
	parcel->content = DatumGetCString(DirectFunctionCall1(jsonb_out, etl_jsonb(out.data)));
}

static EtlHash
first_signature(const Packer *packer, EtlCursor *cursor)
{
	EtlRecord *record = next_visible(packer, cursor);
	EtlHash signature = {0};

	if (record != NULL)
	{
		signature = etl_hash_of(record, "signature");
		etl_cursor_close(cursor);
	}
	return signature;
}

static void
place_version(const Packer *packer, EtlParcel *parcel, EtlRecord *record)
{
	EtlCursor *cursor = open_cursor(parcel->evidence, "_chain");

	parcel->chain = psprintf("%s %s", parcel->evidence, parcel->subject);
	parcel->place = parcel->version;
	parcel->digest = etl_hash_of(record, "digest");
	etl_where_text(cursor, parcel->subject);
	etl_where_number(cursor, BTEqualStrategyNumber, parcel->version - 1);
	parcel->previous = first_signature(packer, cursor);
	if (etl_hash_is_absent(&parcel->previous))
		parcel->after_checkpoint =
			etl_pruned_signature(parcel->subject, parcel->version - 1, &parcel->previous);
}

static void
place_in_lane(const Packer *packer, EtlParcel *parcel, EtlRecord *record)
{
	EtlCursor *cursor = open_cursor(parcel->evidence, "_chain");
	int64 lane = etl_number_of(record, "lane");

	parcel->chain = psprintf("%s " INT64_FORMAT, parcel->evidence, lane);
	parcel->place = parcel->id;
	cursor->backward = true;
	etl_where_number(cursor, BTEqualStrategyNumber, lane);
	etl_where_number(cursor, BTLessStrategyNumber, parcel->id);
	parcel->previous = first_signature(packer, cursor);
}

/* Empty if the bundle has it already.  A shape that is lost or changed condemns the row. */
static EtlBytes
shape_for(Packer *packer, EtlParcel *parcel)
{
	const char *key = etl_hash_text(&parcel->digest);
	EtlBytes shape = {"", 0};
	EtlCursor *cursor;
	EtlRecord *record;
	EtlHash actual;

	if (etl_hash_is_absent(&parcel->digest) || etl_map_get(packer->shapes_sent, key) != NULL)
		return shape;
	*etl_map_slot(packer->shapes_sent, MemoryContextStrdup(packer->memory, key)) = packer;
	cursor = open_cursor("shapes", "_digest");
	etl_where_hash(cursor, &parcel->digest);
	if ((record = next_visible(packer, cursor)) != NULL)
	{
		shape = etl_bytes_in(record, "content");
		etl_cursor_close(cursor);
	}
	actual = etl_hash(shape);
	if (!etl_hash_equal(&actual, &parcel->digest))
		parcel->validity = ETL_ROW_TAMPERED;
	return shape;
}

static void
pack(Packer *packer, const char *table, EtlRecord *record)
{
	EtlExport *export = packer->export;
	EtlParcel parcel = {.evidence = table,
						.id = etl_number_of(record, "id"),
						.signature = etl_hash_of(record, "signature")};
	EtlBytes shape;

	MemoryContextSwitchTo(packer->scratch);
	describe(&parcel, record);
	if (strcmp(table, ETL_VERSION_EVIDENCE) == 0)
		place_version(packer, &parcel, record);
	else
		place_in_lane(packer, &parcel, record);
	parcel.validity = etl_row_check(record, &parcel.previous);
	shape = shape_for(packer, &parcel);
	if (parcel.validity == ETL_ROW_TAMPERED && !export->for_feed)
		ereport(ERROR, errcode(ERRCODE_ETL_FORGED),
				errmsg("row " INT64_FORMAT " of %s does not verify", parcel.id, table),
				errhint("Run etl_history_verify()."));
	etl_bundle_add(&export->bundle, &parcel, shape);
	MemoryContextSwitchTo(packer->memory);
	export->position = etl_position_advance(export->position, &parcel);
	export->rows++;
	MemoryContextReset(packer->scratch);
}

/* Pruning never takes the row with the highest id, so a pruned mark has a row after it. */
static void
check_mark(const Packer *packer, const EtlMark *mark)
{
	EtlCursor *cursor = open_cursor(mark->evidence, "_pkey");
	EtlRecord *record;
	bool agrees = false;

	etl_where_number(cursor, BTGreaterEqualStrategyNumber, mark->id);
	if ((record = next_visible(packer, cursor)) != NULL)
	{
		EtlHash signature = etl_hash_of(record, "signature");

		if (etl_number_of(record, "id") == mark->id)
			agrees = etl_mark_is_of(mark, &signature);
		else
			agrees = strcmp(mark->evidence, ETL_VERSION_EVIDENCE) == 0 && etl_has_checkpoints();
		etl_cursor_close(cursor);
	}
	if (!agrees)
		ereport(ERROR, errcode(ERRCODE_ETL_FORKED),
				errmsg("this database's history does not pass through that position"),
				errdetail("Row " INT64_FORMAT " of %s is missing or is another row.", mark->id,
						  mark->evidence),
				errhint("A copy or a restored backup needs a name of its own: call "
						"etl_origin_create()."));
}

static bool
is_own(EtlCursor *cursor)
{
	return TransactionIdIsCurrentTransactionId(
		HeapTupleHeaderGetXmin(ExecFetchSlotHeapTuple(cursor->slot, false, NULL)->t_data));
}

static void
pack_table(Packer *packer, const char *table)
{
	EtlExport *export = packer->export;
	const EtlMark *mark = etl_position_mark(export->position, table);
	EtlCursor *cursor;
	EtlRecord *record;
	SnapshotData dirty;

	if (mark != NULL && !export->for_feed)
		check_mark(packer, mark);
	InitDirtySnapshot(dirty);
	cursor = open_cursor(table, "_pkey");
	etl_where_number(cursor, BTGreaterStrategyNumber, mark != NULL ? mark->id : 0);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		bool visible = sees(cursor, packer->snapshot);

		if (!visible && !sees(cursor, &dirty))
			continue;
		if (visible && (export->for_feed || !is_own(cursor)))
		{
			export->is_full = export->rows > 0 && export->bundle.len >= export->max_bytes;
			if (!export->is_full)
			{
				pack(packer, table, record);
				continue;
			}
		}
		etl_cursor_close(cursor);
		break;
	}
}

void
etl_export(EtlExport *export)
{
	Packer packer = {.export = export,
					 .shapes_sent = etl_map_create(8),
					 .memory = CurrentMemoryContext,
					 .scratch = AllocSetContextCreate(CurrentMemoryContext, "etlantic export",
													  ALLOCSET_DEFAULT_SIZES)};
	ListCell *cell;

	CommandCounterIncrement();
	packer.snapshot = RegisterSnapshot(GetLatestSnapshot());
	etl_bundle_begin(&export->bundle, export->origin,
					 etl_position_text(export->position, export->origin->name));
	foreach(cell, etl_evidence_tables())
	{
		/* Else two hubs that feed each other would never stop. */
		if (strcmp(lfirst(cell), "import_log") != 0)
			pack_table(&packer, lfirst(cell));
	}
	etl_bundle_end(&export->bundle, export->origin);
	UnregisterSnapshot(packer.snapshot);
	MemoryContextDelete(packer.scratch);
}

PG_FUNCTION_INFO_V1(etl_history_export);
Datum
etl_history_export(PG_FUNCTION_ARGS)
{
	const char *since = etl_optional_text_arg(fcinfo, 0);
	const char *passphrase = etl_optional_text_arg(fcinfo, 1);
	EtlRows *row = etl_row_begin(fcinfo);
	EtlExport export = {.max_bytes = PG_GETARG_INT32(2)};
	const char *position;
	EtlBytes bundle;

	etl_require_right_over(ETL_RIGHT_ADMIN, "*");
	etl_require_arg(fcinfo, 2, "max_bytes");
	if (export.max_bytes < 1 || export.max_bytes > MAX_BUNDLE_BYTES)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_bytes must be between 1 and %d", MAX_BUNDLE_BYTES));
	if (passphrase != NULL && passphrase[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the passphrase must not be empty"),
				errhint("Pass NULL for a bundle that is not encrypted."));
	export.origin = etl_origin_own(false);
	export.position = etl_position_parse(since, export.origin->name);
	etl_prepare_to_write("etl_history_export");
	etl_export(&export);

	bundle = etl_bytes_of(&export.bundle);
	if (passphrase != NULL)
		bundle = etl_bundle_encrypt(bundle, passphrase, false);
	position = etl_position_text(export.position, export.origin->name);
	etl_audit("history_exported", NULL, 0, NULL,
			  etl_detail("since", since, "position", position, "rows",
						 psprintf(INT64_FORMAT, export.rows), "encrypted",
						 passphrase != NULL ? "true" : "false", NULL));
	etl_rows_add(row, etl_bytea(bundle), false);
	etl_rows_add_text(row, position);
	etl_rows_add(row, Int64GetDatum(export.rows), false);
	etl_rows_add_bool(row, export.is_full);
	return etl_row_datum(row);
}
