/*
 * Single rows of the system catalogs, found by OID.
 *
 * A row is a copy in the current memory context.  Columns can be read by name, so that one which a
 * major version lacks is simply null.
 */
#ifndef ETL_INSPECT_OBJECT_ROW_H
#define ETL_INSPECT_OBJECT_ROW_H

#include "inspect/scan.h"

typedef struct EtlRow
{
	Oid class;
	HeapTuple tuple;
	void *form; /* the fixed part of the tuple */
} EtlRow;

extern EtlRow *etl_row_of_scan(const EtlScan *scan);
extern EtlRow *etl_row_find(Oid class, Oid oid, Snapshot snapshot);
extern EtlRow *etl_row_need(Oid class, Oid oid);
extern List *etl_rows_with(Oid class, Oid index, AttrNumber column, Oid value);
extern Datum etl_row_attribute(const EtlRow *row, AttrNumber column);
extern Datum etl_row_column(const EtlRow *row, const char *column);
extern char *etl_row_text(const EtlRow *row, const char *column);
extern List *etl_row_texts(const EtlRow *row, const char *column);
extern const char *etl_row_name(const EtlRow *row);
extern Oid etl_row_namespace(const EtlRow *row);
extern List *etl_dependencies_of(Oid class, Oid oid, Snapshot snapshot);

#endif
