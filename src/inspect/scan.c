/* Low-level reads of the system catalogs: scans by OID keys, and what they can see. */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/*
 * Begins a scan of the rows that match up to two keys.  With an invalid "index" it reads
 * the whole catalog.  With a NULL snapshot it reads the catalog as it is now.
 */
EtlScan
etl_scan_begin(Oid catalog, Oid index, Snapshot snapshot, EtlOidKey first, EtlOidKey second)
{
	const EtlOidKey given[] = {first, second};
	ScanKeyData keys[lengthof(given)];
	EtlScan scan = {.catalog = table_open(catalog, AccessShareLock)};
	int nkeys = 0;

	Assert(first.column != 0 || second.column == 0);
	for (; nkeys < (int) lengthof(given) && given[nkeys].column != 0; nkeys++)
		ScanKeyInit(&keys[nkeys], given[nkeys].column, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(given[nkeys].value));
	scan.scan = systable_beginscan(scan.catalog, index, OidIsValid(index), snapshot, nkeys, keys);
	return scan;
}

/* Is like etl_scan_attributes(), for the rows whose number is above "last". */
EtlScan
etl_scan_attributes_after(Oid relid, AttrNumber last, Snapshot snapshot)
{
	EtlScan scan = {.catalog = table_open(AttributeRelationId, AccessShareLock)};
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTGreaterStrategyNumber, F_INT2GT,
				Int16GetDatum(last));
	scan.scan = systable_beginscan(scan.catalog, AttributeRelidNumIndexId, true, snapshot,
								   lengthof(keys), keys);
	return scan;
}

/*
 * Begins a scan of a relation's pg_attribute rows, by attribute number.  It includes
 * dropped columns, but no system columns.
 */
EtlScan
etl_scan_attributes(Oid relid, Snapshot snapshot)
{
	return etl_scan_attributes_after(relid, 0, snapshot);
}

/* Returns the fixed part of the next row.  After the last, it ends the scan and returns NULL. */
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

/* Ends a scan for which etl_scan_next() has not yet returned NULL. */
void
etl_scan_end(EtlScan *scan)
{
	systable_endscan(scan->scan);
	table_close(scan->catalog, AccessShareLock);
}

/* Returns a column of the current row, or (Datum) 0 if it is null. */
Datum
etl_scan_datum(const EtlScan *scan, AttrNumber column)
{
	bool isnull;
	Datum value;

	Assert(HeapTupleIsValid(scan->tuple));
	value = heap_getattr(scan->tuple, column, RelationGetDescr(scan->catalog), &isnull);
	return isnull ? (Datum) 0 : value;
}

/* Returns a copy of a text column of the current row, or NULL if it is null. */
char *
etl_scan_text(const EtlScan *scan, AttrNumber column)
{
	Datum value = etl_scan_datum(scan, column);

	return value != (Datum) 0 ? TextDatumGetCString(value) : NULL;
}

/*
 * Looks through domains, arrays and ranges for a composite type, and returns the relation
 * that holds its attributes.  Returns InvalidOid if there is none.
 */
Oid
etl_members_relation(Oid type)
{
	while (OidIsValid(type))
	{
		switch (get_typtype(type))
		{
			case TYPTYPE_COMPOSITE:
				return get_typ_typrelid(type);
			case TYPTYPE_DOMAIN:
				type = getBaseType(type);
				break;
			case TYPTYPE_RANGE:
				type = get_range_subtype(type);
				break;
			case TYPTYPE_MULTIRANGE:
				type = get_multirange_range(type);
				break;
			default:
				type = get_element_type(type);
		}
	}
	return InvalidOid;
}

/*
 * Returns a snapshot of what other connections can see: everything that has committed, and
 * nothing of this transaction.  The caller must unregister it.
 */
Snapshot
etl_snapshot_before_transaction(void)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());

	/* The first command sees none of our inserts, and all that we deleted. */
	snapshot->curcid = FirstCommandId;
	return snapshot;
}

/*
 * Widens a row's xmin to 64 bits, so that rows can be sorted by the transaction that wrote
 * them.  It takes the id to be the latest one with those low bits.  Returns 0 for a frozen
 * or bootstrap id.
 */
uint64
etl_write_order(TransactionId xmin)
{
	uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());
	uint32 age = (uint32) next - xmin;

	return TransactionIdIsNormal(xmin) && age <= next ? next - age : 0;
}
