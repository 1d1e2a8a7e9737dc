/*
 * The catalogs as a snapshot sees them.  The system caches are of no use here:
 * they have forgotten what this transaction dropped or renamed.
 */
#ifndef ETL_LOOKUP_H
#define ETL_LOOKUP_H

#include "inspect/catalog.h"
#include "inspect/scan.h"

/* A copy of one catalog row. */
typedef struct EtlCatalogRow
{
	void *form; /* its fixed part; NULL if there is no such row */
	HeapTuple tuple;
	Oid catalog;
} EtlCatalogRow;

/* For a catalog whose rows have OIDs. */
extern EtlCatalogRow etl_lookup(Oid catalog, Oid oid, Snapshot snapshot);

/* A column of variable length; (Datum) 0 or NULL if it is null. */
extern Datum etl_lookup_datum(const EtlCatalogRow *row, AttrNumber column);
extern char *etl_lookup_text(const EtlCatalogRow *row, AttrNumber column);
extern Node *etl_lookup_tree(const EtlCatalogRow *row, AttrNumber column);

/* The members of an int2[] or int2vector. */
extern List *etl_lookup_numbers(const EtlCatalogRow *row, AttrNumber column);

/* NULL if the subject is a URI, or no relation has that name. */
extern EtlRelation *etl_lookup_subject(const char *subject, Snapshot snapshot);

/* The path of each column, by its number less one; NULL for a dropped one. */
extern List *etl_lookup_columns(Oid relid, Snapshot snapshot);
extern const char *etl_column_path(const List *columns, int number);

extern const char *etl_lookup_schema(Oid namespace, Snapshot snapshot);

/* "public.f(integer, text)", whatever the search path is. */
extern char *etl_lookup_signature(const EtlCatalogRow *function, Snapshot snapshot);

#endif
