/* Index scans of the system catalogs by OID keys. */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/table.h"
#include "access/transam.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

EtlScan
etl_scan_begin(Oid catalog, Oid index, Snapshot snapshot, EtlOidKey first, EtlOidKey second)
{
	const EtlOidKey given[] = {first, second};
	ScanKeyData keys[lengthof(given)];
	EtlScan scan = {.catalog = table_open(catalog, AccessShareLock)};
	int nkeys = 0;

	for (; nkeys < (int) lengthof(given) && given[nkeys].column != 0; nkeys++)
		ScanKeyInit(&keys[nkeys], given[nkeys].column, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(given[nkeys].value));
	scan.scan = systable_beginscan(scan.catalog, index, OidIsValid(index), snapshot, nkeys, keys);
	return scan;
}

EtlScan
etl_scan_attributes(Oid relid, Snapshot snapshot)
{
	EtlScan scan = {.catalog = table_open(AttributeRelationId, AccessShareLock)};
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTGreaterStrategyNumber, F_INT2GT,
				Int16GetDatum(0));
	scan.scan = systable_beginscan(scan.catalog, AttributeRelidNumIndexId, true, snapshot,
								   lengthof(keys), keys);
	return scan;
}

void *
etl_scan_next(EtlScan *scan)
{
	CHECK_FOR_INTERRUPTS();
	scan->tuple = systable_getnext(scan->scan);
	if (scan->tuple != NULL)
		return GETSTRUCT(scan->tuple);
	etl_scan_end(scan);
	return NULL;
}

void
etl_scan_end(EtlScan *scan)
{
	systable_endscan(scan->scan);
	table_close(scan->catalog, AccessShareLock);
}

Datum
etl_scan_datum(const EtlScan *scan, AttrNumber column)
{
	bool isnull;
	Datum value = heap_getattr(scan->tuple, column, RelationGetDescr(scan->catalog), &isnull);

	return isnull ? (Datum) 0 : value;
}

char *
etl_scan_text(const EtlScan *scan, AttrNumber column)
{
	Datum value = etl_scan_datum(scan, column);

	return value != (Datum) 0 ? TextDatumGetCString(value) : NULL;
}

/* A snapshot taken before our first command sees none of our inserts and all that we deleted. */
Snapshot
etl_snapshot_before_transaction(void)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());

	snapshot->curcid = FirstCommandId;
	return snapshot;
}

/* An id can only be placed by its distance from the next one. */
uint64
etl_write_order(TransactionId xmin)
{
	uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());
	uint32 age = (uint32) next - xmin;

	return TransactionIdIsNormal(xmin) && age <= next ? next - age : 0;
}
