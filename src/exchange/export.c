/*
 * Export.  Each table is read in the order of its ids, which is also an order
 * of its chains, up to the first row whose transaction is still open.  So a
 * position needs only one id for each table, and no row is missed or sent twice.
 */
#include "postgres.h"

#include "access/xact.h"
#include "exchange/export.h"
#include "model/errcodes.h"
#include "model/map.h"
#include "store/checkpoints.h"
#include "store/shapes.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

typedef struct Exporter
{
	EtlExport *export;
	Snapshot snapshot;
	EtlMap *shapes_sent;
	MemoryContext memory;
	MemoryContext scratch;
} Exporter;

/*
 * Returns the shape to send with a row, which is empty if it has none or the bundle has it
 * already.  If the shape is lost or changed, the row is marked as tampered with.
 */
static EtlBytes
shape_for(Exporter *exporter, EtlExportedRow *row)
{
	const char *key = etl_hash_text(&row->digest);
	EtlBytes shape = {"", 0};
	EtlHash actual;

	if (etl_hash_is_absent(&row->digest) || etl_map_get(exporter->shapes_sent, key) != NULL)
		return shape;
	*etl_map_slot(exporter->shapes_sent, MemoryContextStrdup(exporter->memory, key)) = exporter;
	shape = etl_shape_content(&row->digest, exporter->snapshot);
	actual = etl_hash(shape);
	if (!etl_hash_equal(&actual, &row->digest))
		row->validity = ETL_ROW_TAMPERED;
	return shape;
}

/* Adds the scan's current row to the bundle, and moves the position on to it. */
static void
export_row(Exporter *exporter, const EtlExportScan *scan)
{
	EtlExport *export = exporter->export;
	EtlExportedRow row;
	EtlBytes shape;

	MemoryContextSwitchTo(exporter->scratch);
	row = etl_export_scan_row(scan);
	shape = shape_for(exporter, &row);
	if (row.validity == ETL_ROW_TAMPERED && !export->for_feed)
		ereport(ERROR, errcode(ERRCODE_ETL_FORGED),
				errmsg("row " INT64_FORMAT " of %s does not verify", row.id, row.evidence),
				errhint("Run etl_history_verify()."));
	etl_bundle_add(&export->bundle, &row, shape);
	MemoryContextSwitchTo(exporter->memory);
	export->position = etl_position_advance(export->position, &row);
	export->rows++;
	MemoryContextReset(exporter->scratch);
}

/*
 * Raises an error unless a table has the row with which a position ends.  Pruning never
 * takes the row with the highest id, so one that was pruned has a row after it.
 */
static void
check_position(const Exporter *exporter, const EtlTablePosition *last)
{
	EtlHash signature;
	int64 id = etl_export_first_row(last->evidence, last->id, exporter->snapshot, &signature);
	bool agrees;

	if (id == 0)
		agrees = false;
	else if (id == last->id)
		agrees = etl_position_has_signature(last, &signature);
	else if (strcmp(last->evidence, ETL_VERSION_EVIDENCE) == 0)
		agrees = etl_has_checkpoints();
	else
		agrees = etl_has_pruned_rows(last->evidence);
	if (!agrees)
		ereport(ERROR, errcode(ERRCODE_ETL_FORKED),
				errmsg("this database's history does not pass through that position"),
				errdetail("Row " INT64_FORMAT " of %s is missing or is another row.", last->id,
						  last->evidence),
				errhint("A copy or a restored backup needs a name of its own: call "
						"etl_origin_create()."));
}

/* Adds a table's rows after the position to the bundle, until that is full. */
static void
export_table(Exporter *exporter, const char *table)
{
	EtlExport *export = exporter->export;
	const EtlTablePosition *last = etl_position_of_table(export->position, table);
	EtlExportScan *scan;

	if (last != NULL && !export->for_feed)
		check_position(exporter, last);
	scan = etl_export_scan_begin(table, last != NULL ? last->id : 0, exporter->snapshot,
								 export->for_feed);
	while (etl_export_scan_next(scan))
	{
		export->is_full = export->rows > 0 && export->bundle.len >= export->max_bytes;
		if (export->is_full)
			break;
		export_row(exporter, scan);
	}
	etl_export_scan_end(scan);
}

/*
 * Makes a bundle of the evidence after a position, and sets the export's results.  Except
 * for the feed, a row that does not verify is an error.  Checks no right.
 */
void
etl_export(EtlExport *export)
{
	Exporter exporter = {.export = export,
						 .shapes_sent = etl_map_create(8),
						 .memory = CurrentMemoryContext,
						 .scratch = AllocSetContextCreate(CurrentMemoryContext, "etlantic export",
														  ALLOCSET_DEFAULT_SIZES)};
	ListCell *cell;

	CommandCounterIncrement();
	exporter.snapshot = RegisterSnapshot(GetLatestSnapshot());
	etl_bundle_begin(&export->bundle, export->origin,
					 etl_position_text(export->position, export->origin->name));
	foreach(cell, etl_evidence_tables())
	{
		/* Else two hubs that feed each other would never stop. */
		if (strcmp(lfirst(cell), "import_log") != 0)
			export_table(&exporter, lfirst(cell));
	}
	etl_bundle_end(&export->bundle, export->origin);
	UnregisterSnapshot(exporter.snapshot);
	MemoryContextDelete(exporter.scratch);
}
