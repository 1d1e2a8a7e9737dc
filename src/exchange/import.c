/* Import: each row has to continue its chain, or be a row that is here already. */
#include "postgres.h"

#include "exchange/import.h"
#include "exchange/imported.h"
#include "model/errcodes.h"
#include "utils/memutils.h"

static void report_fork(const EtlOrigin *origin, const char *evidence, int64 id)
	pg_attribute_noreturn();

/* Raises the error for a row that contradicts what was imported before. */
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

/* Raises an error unless the bundle starts at or before "position", on the history that is here. */
static void
check_start(const EtlBundle *bundle, const List *position)
{
	ListCell *cell;

	foreach(cell, bundle->since)
	{
		const EtlTablePosition *last = lfirst(cell);
		const EtlTablePosition *held = etl_position_of_table(position, last->evidence);
		EtlHash signature = etl_imported_signature(bundle->origin->name, last->evidence, last->id);

		if (!etl_hash_is_absent(&signature) && !etl_position_has_signature(last, &signature))
			report_fork(bundle->origin, last->evidence, last->id);
		if (held == NULL || held->id < last->id)
			ereport(ERROR, errcode(ERRCODE_ETL_GAP),
					errmsg("an earlier bundle of origin \"%s\" is missing", bundle->origin->name),
					errhint("Export from the position '%s'.",
							etl_position_text(position, bundle->origin->name)));
	}
}

/*
 * Raises an error unless a new row follows the one before it in its chain, or a checkpoint
 * accounts for the gap.  Returns true if it is the first row of its chain here.
 */
static bool
check_chain(const EtlOrigin *origin, const EtlExportedRow *row)
{
	EtlHash previous;
	int64 place = etl_imported_place_up_to(origin->name, row->chain, row->place, &previous);

	if (place == row->place || (!etl_hash_equal(&previous, &row->previous) &&
								!(row->after_checkpoint && place < row->place - 1)))
		report_fork(origin, row->evidence, row->id);
	return place == 0;
}

/*
 * Stores a version's shape, unless it is here already: origins that have the same table
 * share one.
 */
static void
store_shape(const EtlHash *digest, EtlBytes shape)
{
	EtlHash actual = etl_hash(shape);

	if (etl_hash_is_absent(digest) || etl_imported_shape(digest, NULL).length > 0)
		return;
	if (!etl_hash_equal(&actual, digest))
		etl_report_damage("A version comes without its shape.");
	etl_imported_shape_store(digest, shape);
}

/* Checks and stores one row.  Returns false if it was here already. */
static bool
import_row(const EtlOrigin *origin, const EtlExportedRow *row, EtlBytes shape)
{
	EtlHash stored = etl_imported_signature(origin->name, row->evidence, row->id);
	EtlImportedRow imported = {*row};

	if (row->validity == ETL_ROW_TAMPERED)
		ereport(ERROR, errcode(ERRCODE_ETL_FORGED),
				errmsg("row " INT64_FORMAT " of %s does not verify at origin \"%s\"", row->id,
					   row->evidence, origin->name),
				errhint("Run etl_history_verify() there."));
	if (!etl_hash_is_absent(&stored))
	{
		if (!etl_hash_equal(&stored, &row->signature))
			report_fork(origin, row->evidence, row->id);
		return false;
	}
	store_shape(&row->digest, shape);
	imported.starts_subject =
		check_chain(origin, row) && strcmp(row->evidence, ETL_VERSION_EVIDENCE) == 0;
	imported.attestation = etl_attest(origin, row, imported.starts_subject);
	etl_imported_insert(origin->name, &imported);
	return true;
}

/*
 * Checks a bundle that is not encrypted, and stores its new rows: all of them, or it raises
 * an error.  The caller holds etl_origin_lock().
 */
EtlImport
etl_import(const EtlOrigin *origin, EtlBytes bytes)
{
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(outer, "etlantic import", ALLOCSET_DEFAULT_SIZES);
	EtlBundle bundle = etl_bundle_open(bytes, origin);
	EtlImportProgress progress = etl_import_progress(origin->name, NULL);
	List *position = etl_position_parse(progress.position, origin->name);
	EtlImport result = {0};
	EtlExportedRow row;
	EtlBytes shape;

	/* Keeps etl_origin_remove() from dropping a shape that we find stored. */
	etl_imported_shapes_keep();
	check_start(&bundle, position);
	for (;;)
	{
		MemoryContextSwitchTo(scratch);
		if (!etl_bundle_next(&bundle, &row, &shape))
			break;
		if (import_row(origin, &row, shape))
			result.added++;
		else
			result.known++;
		MemoryContextSwitchTo(outer);
		position = etl_position_advance(position, &row);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
	result.position = etl_position_text(position, origin->name);
	if (result.added > 0)
		etl_import_progress_store(
			origin->name, (EtlImportProgress){result.position, progress.rows + result.added});
	return result;
}
