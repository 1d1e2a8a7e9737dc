/* Replacing the rows of the catalogs with those of a source. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_type.h"
#include "inspect/scan.h"
#include "inspect/source_catalogs.h"
#include "inspect/source_code.h"
#include "inspect/source_trees.h"
#include "miscadmin.h"
#include "model/map.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#define HEADING_TEXTS 3

/* The rows of one of the source's catalogs. */
typedef struct Catalog
{
	Oid relid;
	int ncolumns;
	int nrows;
	char **names; /* the first is that of the column which says whose a row is */
	char **values;
} Catalog;

/* What a column means where a source lacks it or has it null.  Any other is then zero or false. */
static const char *const fallbacks[][2] = {
	{"attcacheoff", "-1"}, {"attstattarget", "-1"}, {"stxstattarget", "-1"},
	{"conenforced", "t"},  {"pubgencols", "n"},		{"rolconnlimit", "-1"},
};

/* Our OID for each of the source's built-in operator classes.  Those differ between versions. */
static EtlIdMap *own_classes;

static void
reject_catalogs(void)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the catalogs of the source are incomplete"));
}

static int
column_named(const Catalog *catalog, const char *name)
{
	for (int i = 0; i < catalog->ncolumns; i++)
	{
		if (strcmp(catalog->names[i], name) == 0)
			return i;
	}
	return -1;
}

static const char *
value_named(const Catalog *catalog, char **row, const char *name)
{
	int column = column_named(catalog, name);

	if (column < 0 || row[column] == NULL)
		reject_catalogs();
	return row[column];
}

/*
 * Returns whether the source's row takes the place of ours.  What is compiled into the server
 * stays.  The rest of what initdb makes goes, since it has other OIDs on each server.
 */
static bool
is_replaced(Oid catalog, Oid key)
{
	return key >= FirstUnpinnedObjectId || key == PG_PUBLIC_NAMESPACE ||
		   catalog == CollationRelationId || catalog == AuthIdRelationId;
}

static void
delete_own_rows(const Catalog *catalog)
{
	AttrNumber key = get_attnum(catalog->relid, catalog->names[0]);
	EtlScan scan = etl_scan(catalog->relid, InvalidOid, 0, InvalidOid);

	if (key <= 0)
		reject_catalogs();
	while (etl_scan_next(&scan) != NULL)
	{
		if (is_replaced(catalog->relid, DatumGetObjectId(etl_scan_datum(&scan, key))))
			CatalogTupleDelete(scan.catalog, &scan.tuple->t_self);
	}
}

static void
note_built_in_class(const Catalog *catalog, char **row)
{
	Oid *own = palloc(sizeof(Oid));

	*own = GetSysCacheOid3(CLAAMNAMENSP, Anum_pg_opclass_oid,
						   ObjectIdGetDatum(atooid(value_named(catalog, row, "opcmethod"))),
						   CStringGetDatum(value_named(catalog, row, "opcname")),
						   ObjectIdGetDatum(PG_CATALOG_NAMESPACE));
	*etl_id_map_slot(own_classes, atooid(row[0])) = own;
}

static Oid
own_class(Oid class)
{
	const Oid *own = etl_id_map_get(own_classes, class);

	return own != NULL ? *own : class;
}

static Datum
with_own_classes(const char *column, Datum value)
{
	if (strcmp(column, "rngsubopc") == 0)
		return ObjectIdGetDatum(own_class(DatumGetObjectId(value)));
	if (strcmp(column, "indclass") == 0 || strcmp(column, "partclass") == 0)
	{
		oidvector *classes = (oidvector *) DatumGetPointer(value);

		for (int i = 0; i < classes->dim1; i++)
			classes->values[i] = own_class(classes->values[i]);
	}
	return value;
}

static Datum
fallback_of(Form_pg_attribute column, FmgrInfo *input, Oid parameter)
{
	for (size_t i = 0; i < lengthof(fallbacks); i++)
	{
		if (strcmp(NameStr(column->attname), fallbacks[i][0]) == 0)
			return InputFunctionCall(input, pstrdup(fallbacks[i][1]), parameter, -1);
	}
	if (!column->attbyval)
		reject_catalogs();
	return (Datum) 0;
}

/* How to read one of our columns from the source's rows. */
typedef struct Column
{
	int source; /* -1 if it has none of that name */
	FmgrInfo input;
	Oid parameter;
} Column;

static Column *
match_columns(const Catalog *catalog, TupleDesc own)
{
	Column *columns = palloc(own->natts * sizeof(Column));

	for (int i = 0; i < own->natts; i++)
	{
		Oid input;

		columns[i].source = column_named(catalog, NameStr(TupleDescAttr(own, i)->attname));
		getTypeInputInfo(TupleDescAttr(own, i)->atttypid, &input, &columns[i].parameter);
		fmgr_info(input, &columns[i].input);
	}
	return columns;
}

/* Returns our tuple for a row.  It has stand-ins for the trees, whose texts it puts in "trees". */
static HeapTuple
tuple_of(TupleDesc own, Column *columns, char **row, const char ***trees)
{
	Datum *values = palloc0(own->natts * sizeof(Datum));
	bool *nulls = palloc0(own->natts * sizeof(bool));

	for (int i = 0; i < own->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(own, i);
		const char *name = NameStr(column->attname);
		char *text = columns[i].source >= 0 ? row[columns[i].source] : NULL;

		if (text == NULL && column->attnotnull)
			values[i] = fallback_of(column, &columns[i].input, columns[i].parameter);
		else if (text == NULL)
			nulls[i] = true;
		else if (column->atttypid == PG_NODE_TREEOID)
		{
			values[i] = CStringGetTextDatum(etl_tree_until_parsed(name));
			if (*trees == NULL)
				*trees = palloc0(own->natts * sizeof(char *));
			(*trees)[i] = text;
		}
		else if (column->atttypid == INT4OID && *text == '(')
			values[i] = Int32GetDatum(etl_typmod_of_text(text));
		else
			values[i] = with_own_classes(
				name, InputFunctionCall(&columns[i].input, text, columns[i].parameter, -1));
	}
	return heap_form_tuple(own, values, nulls);
}

/* Inserts the source's rows, and appends an EtlRowWithTrees for each that needs one. */
static List *
insert_rows(const Catalog *catalog, List *with_trees)
{
	Relation relation = table_open(catalog->relid, RowExclusiveLock);
	CatalogIndexState indexes = CatalogOpenIndexes(relation);
	Column *columns = match_columns(catalog, RelationGetDescr(relation));

	for (int i = 0; i < catalog->nrows; i++)
	{
		char **row = catalog->values + (size_t) i * catalog->ncolumns;
		EtlRowWithTrees inserted = {catalog->relid};

		CHECK_FOR_INTERRUPTS();
		if (!is_replaced(catalog->relid, atooid(value_named(catalog, row, catalog->names[0]))))
		{
			if (catalog->relid == OperatorClassRelationId)
				note_built_in_class(catalog, row);
			continue;
		}
		inserted.tuple = tuple_of(RelationGetDescr(relation), columns, row, &inserted.trees);
		CatalogTupleInsertWithInfo(relation, inserted.tuple, indexes);
		if (inserted.trees == NULL)
			heap_freetuple(inserted.tuple);
		else
			with_trees =
				lappend(with_trees, memcpy(palloc(sizeof(inserted)), &inserted, sizeof(inserted)));
	}
	CatalogCloseIndexes(indexes);
	table_close(relation, NoLock);
	return with_trees;
}

/* Reads the heading of the catalog that "texts" starts with. */
static Catalog
catalog_at(char **texts, int count)
{
	Catalog catalog;

	if (count < HEADING_TEXTS || texts[0] == NULL || texts[1] == NULL || texts[2] == NULL)
		reject_catalogs();
	catalog = (Catalog){get_relname_relid(texts[0], PG_CATALOG_NAMESPACE), pg_strtoint32(texts[1]),
						pg_strtoint32(texts[2]), texts + HEADING_TEXTS};
	if (!OidIsValid(catalog.relid) || catalog.ncolumns < 1 || catalog.nrows < 0 ||
		(int64) catalog.ncolumns * ((int64) catalog.nrows + 1) > count - HEADING_TEXTS)
		reject_catalogs();
	for (int i = 0; i < catalog.ncolumns; i++)
	{
		if (catalog.names[i] == NULL)
			reject_catalogs();
	}
	catalog.values = catalog.names + catalog.ncolumns;
	return catalog;
}

/*
 * Replaces the catalogs, and returns the rows for etl_parse_source_trees().  Roles must come before
 * privileges, and operator classes before what uses them.
 */
List *
etl_load_source_catalogs(char **texts, int count)
{
	List *with_trees = NIL;

	own_classes = etl_id_map_create();
	for (char **rest = texts; rest < texts + count;)
	{
		Catalog catalog = catalog_at(rest, (int) (texts + count - rest));

		delete_own_rows(&catalog);
		with_trees = insert_rows(&catalog, with_trees);
		CommandCounterIncrement();
		rest = catalog.values + (size_t) catalog.ncolumns * catalog.nrows;
	}
	return with_trees;
}
