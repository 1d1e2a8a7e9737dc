/*
 * Low-level reads of the system catalogs: scans by OID keys, and what they can see.
 *
 * A scan locks only the catalog, and only until it ends.  It ends by itself after its last
 * row; a caller that stops earlier must call etl_scan_end().  A row is valid until the
 * next one is fetched.
 */
#ifndef ETL_SCAN_H
#define ETL_SCAN_H

#include "access/genam.h"
#include "access/htup_details.h"

/* An open scan.  "tuple" is its current row. */
typedef struct EtlScan
{
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;
} EtlScan;

/* The condition that a column equals an OID. */
typedef struct EtlOidKey
{
	AttrNumber column; /* 0 for no key */
	Oid value;
} EtlOidKey;

extern EtlScan etl_scan_begin(Oid catalog, Oid index, Snapshot snapshot, EtlOidKey first,
							  EtlOidKey second);

extern EtlScan etl_scan_attributes_after(Oid relid, AttrNumber last, Snapshot snapshot);
extern EtlScan etl_scan_attributes(Oid relid, Snapshot snapshot);

extern void *etl_scan_next(EtlScan *scan);
extern void etl_scan_end(EtlScan *scan);

extern Datum etl_scan_datum(const EtlScan *scan, AttrNumber column);
extern char *etl_scan_text(const EtlScan *scan, AttrNumber column);

/* Begins a scan of the catalog as it is now, for the rows in which "column" equals "value". */
static inline EtlScan
etl_scan(Oid catalog, Oid index, AttrNumber column, Oid value)
{
	return etl_scan_begin(catalog, index, NULL, (EtlOidKey){column, value}, (EtlOidKey){0});
}

extern Oid etl_members_relation(Oid type);

extern Snapshot etl_snapshot_before_transaction(void);
extern uint64 etl_write_order(TransactionId xmin);

#endif
