/*
 * Reads the system catalogs as a snapshot sees them.
 *
 * The system caches are of no use here: they have forgotten what this transaction dropped
 * or renamed.  Results are copies, and no user's object is locked.  A NULL snapshot reads
 * the catalogs as they are now.
 */
#ifndef ETL_LOOKUP_H
#define ETL_LOOKUP_H

#include "inspect/scan.h"
#include "inspect/subject_kind.h"

/* A copy of one catalog row. */
typedef struct EtlCatalogRow
{
	void *form; /* its fixed part; NULL if there is no such row */
	HeapTuple tuple;
	Oid catalog;
} EtlCatalogRow;

extern EtlCatalogRow etl_lookup(Oid catalog, Oid oid, Snapshot snapshot);
extern Datum etl_lookup_datum(const EtlCatalogRow *row, AttrNumber column);
extern char *etl_lookup_text(const EtlCatalogRow *row, AttrNumber column);
extern Node *etl_lookup_tree(const EtlCatalogRow *row, AttrNumber column);
extern List *etl_lookup_numbers(const EtlCatalogRow *row, AttrNumber column);
extern EtlRelation *etl_lookup_subject(const char *subject, Snapshot snapshot);
extern EtlObject *etl_lookup_used_object(const char *subject, Snapshot snapshot);
extern List *etl_lookup_columns(Oid relid, Snapshot snapshot);
extern const char *etl_column_path(const List *columns, int number);
extern const char *etl_lookup_schema(Oid namespace, Snapshot snapshot);
extern char *etl_lookup_signature(const EtlCatalogRow *function, Snapshot snapshot);

#endif
