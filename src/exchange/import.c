/* Import: each row has to continue its chain, or be a row that is here already. */
#include "postgres.h"

#include "exchange/imported.h"
#include "model/errcodes.h"
#include "storage/lmgr.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

static void report_fork(const EtlOrigin *origin, const char *evidence, int64 id)
	pg_attribute_noreturn();

static void
report_fork(const EtlOrigin *origin, const char *evidence, int64 id)
{
	ereport(
		ERROR, errcode(ERRCODE_ETL_FORKED),
		errmsg("the history of origin \"%s\" has forked", origin->name),
		errdetail("Row " INT64_FORMAT " of %s contradicts what was imported before.", id, evidence),
		errhint("A copy or a restored backup needs a name of its own: call etl_origin_create() "
				"there."));
}

/* All zeros if the row is not here. */
static EtlHash
stored_signature(const EtlOrigin *origin, const char *evidence, int64 id)
{
	EtlCursor *cursor = etl_cursor("imported_rows_pkey");
	EtlHash signature = {0};
	EtlRecord *record;

	etl_where_text(cursor, origin->name);
	etl_where_text(cursor, evidence);
	etl_where_number(cursor, BTEqualStrategyNumber, id);
	if ((record = etl_cursor_next(cursor)) != NULL)
	{
		signature = etl_hash_of(record, "signature");
		etl_cursor_close(cursor);
	}
	return signature;
}

static void
check_start(const EtlBundle *bundle, const EtlHolding *holding)
{
	ListCell *cell;

	foreach(cell, bundle->since)
	{
		const EtlMark *mark = lfirst(cell);
		const EtlMark *held = etl_position_mark(holding->position, mark->evidence);
		EtlHash signature = stored_signature(bundle->origin, mark->evidence, mark->id);

		if (!etl_hash_is_absent(&signature) && !etl_mark_is_of(mark, &signature))
			report_fork(bundle->origin, mark->evidence, mark->id);
		if (held == NULL || held->id < mark->id)
			ereport(ERROR, errcode(ERRCODE_ETL_GAP),
					errmsg("an earlier bundle of origin \"%s\" is missing", bundle->origin->name),
					errhint("Export from the position '%s'.",
							etl_position_text(holding->position, bundle->origin->name)));
	}
}

/* Gives whether it is the first row of its chain here. */
static bool
check_link(const EtlOrigin *origin, const EtlParcel *parcel)
{
	EtlCursor *cursor = etl_cursor("imported_rows_chain");
	EtlHash previous = {0};
	EtlRecord *record;
	int64 place = 0;

	cursor->backward = true;
	etl_where_text(cursor, origin->name);
	etl_where_text(cursor, parcel->chain);
	etl_where_number(cursor, BTLessEqualStrategyNumber, parcel->place);
	if ((record = etl_cursor_next(cursor)) != NULL)
	{
		previous = etl_hash_of(record, "signature");
		place = etl_number_of(record, "place");
		etl_cursor_close(cursor);
	}
	if (place == parcel->place || (!etl_hash_equal(&previous, &parcel->previous) &&
								   !(parcel->after_checkpoint && place < parcel->place - 1)))
		report_fork(origin, parcel->evidence, parcel->id);
	return place == 0;
}

/* Tenants that have the same table share its shape. */
static void
store_shape(const EtlHash *digest, EtlBytes shape)
{
	EtlHash actual = etl_hash(shape);
	EtlRecord *record;

	if (etl_hash_is_absent(digest) || etl_imported_shape(digest).length > 0)
		return;
	if (!etl_hash_equal(&actual, digest))
		etl_report_damage("A version comes without its shape.");
	record = etl_record_create("imported_shapes");
	etl_set_hash(record, "digest", digest);
	etl_set_bytes(record, "content", shape);
	etl_record_insert(record);
}

/* False if it was here already. */
static bool
take(const EtlOrigin *origin, const EtlParcel *parcel, EtlBytes shape)
{
	EtlHash stored = stored_signature(origin, parcel->evidence, parcel->id);

	if (parcel->validity == ETL_ROW_TAMPERED)
		ereport(ERROR, errcode(ERRCODE_ETL_FORGED),
				errmsg("row " INT64_FORMAT " of %s does not verify at origin \"%s\"", parcel->id,
					   parcel->evidence, origin->name),
				errhint("Run etl_history_verify() there."));
	if (!etl_hash_is_absent(&stored))
	{
		if (!etl_hash_equal(&stored, &parcel->signature))
			report_fork(origin, parcel->evidence, parcel->id);
		return false;
	}
	store_shape(&parcel->digest, shape);
	etl_imported_insert(origin, parcel, check_link(origin, parcel));
	return true;
}

EtlImport
etl_import(const EtlOrigin *origin, EtlBytes bytes)
{
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(outer, "etlantic import", ALLOCSET_DEFAULT_SIZES);
	EtlBundle bundle = etl_bundle_open(bytes, origin);
	EtlHolding holding = etl_holding_of(origin->name, NULL);
	EtlImport result = {0};
	EtlParcel parcel;
	EtlBytes shape;

	/* Keeps etl_origin_remove() from dropping a shape that we find stored. */
	LockRelationOid(etl_store_relation("imported_shapes"), RowExclusiveLock);
	check_start(&bundle, &holding);
	for (;;)
	{
		MemoryContextSwitchTo(scratch);
		if (!etl_bundle_next(&bundle, &parcel, &shape))
			break;
		if (take(origin, &parcel, shape))
			result.added++;
		else
			result.known++;
		MemoryContextSwitchTo(outer);
		holding.position = etl_position_advance(holding.position, &parcel);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
	holding.rows += result.added;
	if (result.added > 0)
		etl_holding_store(origin->name, &holding);
	result.position = etl_position_text(holding.position, origin->name);
	return result;
}

PG_FUNCTION_INFO_V1(etl_history_import);
Datum
etl_history_import(PG_FUNCTION_ARGS)
{
	const char *passphrase = etl_optional_text_arg(fcinfo, 1);
	EtlRows *row = etl_row_begin(fcinfo);
	const char *name;
	EtlImport result;
	EtlBytes bytes;

	etl_require_arg(fcinfo, 0, "bundle");
	etl_require_some_right(ETL_RIGHT_ADMIN);
	bytes = etl_bytes_of_varlena(PG_GETARG_VARLENA_PP(0));
	if (passphrase != NULL && !etl_bundle_is_plain(bytes))
		bytes = etl_bundle_decrypt(bytes, passphrase);
	name = etl_bundle_origin(bytes);
	etl_require_right_over(ETL_RIGHT_ADMIN, etl_origin_subject(name));
	etl_prepare_to_write("etl_history_import");
	etl_origin_lock(name);
	result = etl_import(etl_origin_get(name), bytes);
	etl_audit("history_imported", NULL, 0, NULL,
			  etl_detail("origin", name, "position", result.position, "rows",
						 psprintf(INT64_FORMAT, result.added), NULL));
	etl_inbox_retry(name, false);

	etl_rows_add_text(row, name);
	etl_rows_add(row, Int64GetDatum(result.added), false);
	etl_rows_add(row, Int64GetDatum(result.known), false);
	etl_rows_add_text(row, result.position);
	return etl_row_datum(row);
}

PG_FUNCTION_INFO_V1(etl_origin_add);
Datum
etl_origin_add(PG_FUNCTION_ARGS)
{
	const char *name = etl_origin_store(etl_text_arg(fcinfo, 0, "token"));

	etl_inbox_retry(name, true);
	return CStringGetTextDatum(name);
}
