/* Single rows of the system catalogs, found by OID. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "inspect/object_row.h"
#include "parser/parse_relation.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/syscache.h"

/* Every catalog whose rows have an OID has it as its first column. */
#define OID_COLUMN 1

static EtlRow *
row_of_copy(Oid class, HeapTuple copy)
{
	EtlRow *row = palloc(sizeof(EtlRow));

	*row = (EtlRow){class, copy, GETSTRUCT(copy)};
	return row;
}

/* Returns a copy of a scan's current row. */
EtlRow *
etl_row_of_scan(const EtlScan *scan)
{
	return row_of_copy(RelationGetRelid(scan->catalog), heap_copytuple(scan->tuple));
}

/*
 * Returns the row of an object, or NULL if there is none.  A NULL snapshot reads the catalog as it
 * is now.  The catalog must be one that objectaddress.c knows.
 */
EtlRow *
etl_row_find(Oid class, Oid oid, Snapshot snapshot)
{
	EtlRow *row = NULL;
	EtlScan scan;

	if (snapshot == NULL && get_object_catcache_oid(class) >= 0)
	{
		HeapTuple copy = SearchSysCacheCopy1(get_object_catcache_oid(class), ObjectIdGetDatum(oid));

		return HeapTupleIsValid(copy) ? row_of_copy(class, copy) : NULL;
	}
	scan = etl_scan_begin(class, get_object_oid_index(class), snapshot,
						  (EtlOidKey){OID_COLUMN, oid}, (EtlOidKey){0});
	while (etl_scan_next(&scan) != NULL)
		row = etl_row_of_scan(&scan);
	return row;
}

/* Returns the row of an object as it is now, and raises an error if there is none. */
EtlRow *
etl_row_need(Oid class, Oid oid)
{
	EtlRow *row = etl_row_find(class, oid, NULL);

	if (row == NULL)
		elog(ERROR, "cache lookup failed for %s %u", get_object_class_descr(class), oid);
	return row;
}

/* Returns the rows in which "column" equals "value" now, in the order of the index. */
List *
etl_rows_with(Oid class, Oid index, AttrNumber column, Oid value)
{
	EtlScan scan = etl_scan(class, index, column, value);
	List *rows = NIL;

	while (etl_scan_next(&scan) != NULL)
		rows = lappend(rows, etl_row_of_scan(&scan));
	return rows;
}

/* Returns a column by its number: (Datum) 0 if it is null, or the number is InvalidAttrNumber. */
Datum
etl_row_attribute(const EtlRow *row, AttrNumber column)
{
	Relation catalog;
	Datum value;
	bool isnull;

	if (column == InvalidAttrNumber)
		return (Datum) 0;
	catalog = table_open(row->class, AccessShareLock);
	value = heap_getattr(row->tuple, column, RelationGetDescr(catalog), &isnull);
	table_close(catalog, AccessShareLock);
	return isnull ? (Datum) 0 : value;
}

/* Returns a column by its name: (Datum) 0 if it is null, or this major version lacks it. */
Datum
etl_row_column(const EtlRow *row, const char *column)
{
	Relation catalog = table_open(row->class, AccessShareLock);
	Datum value = etl_row_attribute(row, (AttrNumber) attnameAttNum(catalog, column, false));

	table_close(catalog, AccessShareLock);
	return value;
}

/* Returns a copy of a text column, or NULL. */
char *
etl_row_text(const EtlRow *row, const char *column)
{
	Datum value = etl_row_column(row, column);

	return value != (Datum) 0 ? TextDatumGetCString(value) : NULL;
}

/* Returns the elements of a column that is an array of text. */
List *
etl_row_texts(const EtlRow *row, const char *column)
{
	Datum value = etl_row_column(row, column);
	List *texts = NIL;
	Datum *elements;
	int count = 0;

	if (value != (Datum) 0)
		deconstruct_array(DatumGetArrayTypeP(value), TEXTOID, -1, false, TYPALIGN_INT, &elements,
						  NULL, &count);
	for (int i = 0; i < count; i++)
		texts = lappend(texts, TextDatumGetCString(elements[i]));
	return texts;
}

/* Returns an object's own name, or NULL if its catalog has no names. */
const char *
etl_row_name(const EtlRow *row)
{
	Datum name = etl_row_attribute(row, get_object_attnum_name(row->class));

	return name != (Datum) 0 ? NameStr(*DatumGetName(name)) : NULL;
}

/* Returns the schema that an object is in, or InvalidOid. */
Oid
etl_row_namespace(const EtlRow *row)
{
	return DatumGetObjectId(etl_row_attribute(row, get_object_attnum_namespace(row->class)));
}

/* Returns copies of the pg_depend rows that say what an object and its columns depend on. */
List *
etl_dependencies_of(Oid class, Oid oid, Snapshot snapshot)
{
	EtlScan scan = etl_scan_begin(DependRelationId, DependDependerIndexId, snapshot,
								  (EtlOidKey){Anum_pg_depend_classid, class},
								  (EtlOidKey){Anum_pg_depend_objid, oid});
	List *dependencies = NIL;

	while (etl_scan_next(&scan) != NULL)
		dependencies = lappend(dependencies, etl_row_of_scan(&scan)->form);
	return dependencies;
}
