/* Index scans of the system catalogs by OID keys. */
#ifndef ETL_SCAN_H
#define ETL_SCAN_H

#include "access/genam.h"
#include "access/htup_details.h"

typedef struct EtlScan
{
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;
} EtlScan;

typedef struct EtlOidKey
{
	AttrNumber column; /* 0 for no key */
	Oid value;
} EtlOidKey;

/* A NULL snapshot reads the catalogs as they are now. */
extern EtlScan etl_scan_begin(Oid catalog, Oid index, Snapshot snapshot, EtlOidKey first,
							  EtlOidKey second);

/* A relation's attributes, without the system's. */
extern EtlScan etl_scan_attributes(Oid relid, Snapshot snapshot);

/* The next row's fixed part.  At the end it closes the scan, and gives NULL. */
extern void *etl_scan_next(EtlScan *scan);
extern void etl_scan_end(EtlScan *scan);

/* A column of the current row; (Datum) 0 or NULL if it is null. */
extern Datum etl_scan_datum(const EtlScan *scan, AttrNumber column);
extern char *etl_scan_text(const EtlScan *scan, AttrNumber column);

static inline EtlScan
etl_scan(Oid catalog, Oid index, AttrNumber column, Oid value)
{
	return etl_scan_begin(catalog, index, NULL, (EtlOidKey){column, value}, (EtlOidKey){0});
}

/*
 * A registered snapshot of what other connections can see: everything that has
 * committed, and nothing of this transaction.
 */
extern Snapshot etl_snapshot_before_transaction(void);

/* A number that is higher for a row that a later transaction wrote; 0 for a very old one. */
extern uint64 etl_write_order(TransactionId xmin);

#endif
