/* The catalogs as a snapshot sees them. */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_publication_rel.h"
#include "catalog/pg_type.h"
#include "lineage/graph.h"
#include "lineage/lookup.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#define OID_COLUMN 1 /* in every catalog that has one */
#define SYSTEM_PREFIX "pg_catalog."

/* Returns a catalog's index on its OID column. get_object_oid_index() lacks two of them. */
static Oid
oid_index_of(Oid catalog)
{
	if (catalog == AttrDefaultRelationId)
		return AttrDefaultOidIndexId;
	return catalog == PublicationRelRelationId ? PublicationRelObjectIndexId
											   : get_object_oid_index(catalog);
}

/* Returns a copy of the catalog's row with that OID.  Its "form" is NULL if there is none. */
EtlCatalogRow
etl_lookup(Oid catalog, Oid oid, Snapshot snapshot)
{
	EtlCatalogRow row = {.catalog = catalog};
	EtlScan scan = etl_scan_begin(catalog, oid_index_of(catalog), snapshot,
								  (EtlOidKey){OID_COLUMN, oid}, (EtlOidKey){0});

	if (etl_scan_next(&scan) != NULL)
	{
		row.tuple = heap_copytuple(scan.tuple);
		row.form = GETSTRUCT(row.tuple);
		etl_scan_end(&scan);
	}
	return row;
}

/* Returns a column of a row that was found, or (Datum) 0 if it is null. */
Datum
etl_lookup_datum(const EtlCatalogRow *row, AttrNumber column)
{
	EtlScan reader = {.catalog = table_open(row->catalog, AccessShareLock), .tuple = row->tuple};
	Datum value = etl_scan_datum(&reader, column);

	table_close(reader.catalog, AccessShareLock);
	return value;
}

/* Returns a text column of a row, or NULL if it is null. */
char *
etl_lookup_text(const EtlCatalogRow *row, AttrNumber column)
{
	Datum value = etl_lookup_datum(row, column);

	return value != (Datum) 0 ? TextDatumGetCString(value) : NULL;
}

/* Returns a pg_node_tree column of a row as nodes, or NULL if it is null. */
Node *
etl_lookup_tree(const EtlCatalogRow *row, AttrNumber column)
{
	char *text = etl_lookup_text(row, column);

	return text != NULL ? stringToNode(text) : NULL;
}

/* Returns an int2[] or int2vector column of a row as a list of integers; NIL if it is null. */
List *
etl_lookup_numbers(const EtlCatalogRow *row, AttrNumber column)
{
	Datum value = etl_lookup_datum(row, column);
	List *numbers = NIL;
	Datum *items;
	int count = 0;

	if (value != (Datum) 0)
		deconstruct_array(DatumGetArrayTypeP(value), INT2OID, sizeof(int16), true, TYPALIGN_SHORT,
						  &items, NULL, &count);
	for (int i = 0; i < count; i++)
		numbers = lappend_int(numbers, DatumGetInt16(items[i]));
	return numbers;
}

/* Returns the OIDs of the rows with that name, in "namespace" if that is valid. */
static List *
find_all_by_name(Oid catalog, Oid index, const char *name, Oid namespace, Snapshot snapshot)
{
	EtlScan scan = {.catalog = table_open(catalog, AccessShareLock)};
	ScanKeyData keys[2];
	NameData padded;
	List *found = NIL;

	namestrcpy(&padded, name);
	ScanKeyInit(&keys[0], get_object_attnum_name(catalog), BTEqualStrategyNumber, F_NAMEEQ,
				NameGetDatum(&padded));
	ScanKeyInit(&keys[1], get_object_attnum_namespace(catalog), BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(namespace));
	scan.scan = systable_beginscan(scan.catalog, index, true, snapshot,
								   OidIsValid(namespace) ? 2 : 1, keys);
	while (etl_scan_next(&scan) != NULL)
		found = lappend_oid(found, DatumGetObjectId(etl_scan_datum(&scan, OID_COLUMN)));
	return found;
}

/* Is like find_all_by_name(), for a name that is unique.  Returns InvalidOid if there is none. */
static Oid
find_by_name(Oid catalog, Oid index, const char *name, Oid namespace, Snapshot snapshot)
{
	List *found = find_all_by_name(catalog, index, name, namespace, snapshot);

	return found != NIL ? linitial_oid(found) : InvalidOid;
}

/*
 * Describes the relation that has the subject's name.  Returns NULL if there is none, or
 * if the key is a URI or not a subject at all.
 */
EtlRelation *
etl_lookup_subject(const char *subject, Snapshot snapshot)
{
	List *parts;
	Oid oid;

	if (!etl_dataset_is_subject(subject) || etl_subject_is_uri(subject))
		return NULL;
	parts = etl_subject_parts(subject);
	oid = find_by_name(NamespaceRelationId, NamespaceNameIndexId, linitial(parts), InvalidOid,
					   snapshot);
	if (OidIsValid(oid))
		oid = find_by_name(RelationRelationId, ClassNameNspIndexId, llast(parts), oid, snapshot);
	return OidIsValid(oid) ? etl_relation_describe(oid, snapshot) : NULL;
}

/*
 * Describes the function, sequence or type that has the subject's name.  Returns NULL if there is
 * none.  These are the subjects that can be used without being read.
 */
EtlObject *
etl_lookup_used_object(const char *subject, Snapshot snapshot)
{
	static const Oid catalogs[][2] = {{ProcedureRelationId, ProcedureNameArgsNspIndexId},
									  {RelationRelationId, ClassNameNspIndexId},
									  {TypeRelationId, TypeNameNspIndexId}};
	EtlName name;
	Oid namespace;
	ListCell *cell;

	if (!etl_dataset_is_subject(subject) || etl_subject_is_uri(subject) ||
		(name = etl_name_parse(subject, NULL)).schema == NULL)
		return NULL;
	namespace =
		find_by_name(NamespaceRelationId, NamespaceNameIndexId, name.schema, InvalidOid, snapshot);
	for (size_t i = 0; OidIsValid(namespace) && i < lengthof(catalogs); i++)
	{
		if (name.has_arguments != (catalogs[i][0] == ProcedureRelationId))
			continue;
		foreach(cell,
				find_all_by_name(catalogs[i][0], catalogs[i][1], name.name, namespace, snapshot))
		{
			EtlObject *object = etl_object_describe(catalogs[i][0], lfirst_oid(cell), snapshot);

			if (object != NULL && object->kind != ETL_NO_SUBJECT &&
				strcmp(object->subject, subject) == 0)
				return object->kind > ETL_FOREIGN_TABLE_SUBJECT ? object : NULL;
		}
	}
	return NULL;
}

/* Returns the path of each column of a relation, in order, with NULL for a dropped one. */
List *
etl_lookup_columns(Oid relid, Snapshot snapshot)
{
	EtlScan scan = etl_scan_begin(AttributeRelationId, AttributeRelidNumIndexId, snapshot,
								  (EtlOidKey){Anum_pg_attribute_attrelid, relid}, (EtlOidKey){0});
	Form_pg_attribute attribute;
	List *columns = NIL;

	while ((attribute = etl_scan_next(&scan)) != NULL)
	{
		while (list_length(columns) < attribute->attnum)
			columns = lappend(columns, NULL);
		if (attribute->attnum > 0 && !attribute->attisdropped)
			lfirst(list_nth_cell(columns, attribute->attnum - 1)) =
				etl_path_of_name(NameStr(attribute->attname));
	}
	return columns;
}

/*
 * Returns the path for an attribute number from a result of etl_lookup_columns(), or NULL
 * if there is no such column.
 */
const char *
etl_column_path(const List *columns, int number)
{
	return number > 0 && number <= list_length(columns) ? list_nth(columns, number - 1) : NULL;
}

/* Returns the name of a schema, or "?" if there is none. */
const char *
etl_lookup_schema(Oid namespace, Snapshot snapshot)
{
	Form_pg_namespace row = etl_lookup(NamespaceRelationId, namespace, snapshot).form;

	return row != NULL ? NameStr(row->nspname) : "?";
}

/* Returns a type's name, qualified unless it is in pg_catalog; "?" if there is no such type. */
static const char *
type_name(Oid type, Snapshot snapshot)
{
	Form_pg_type row;

	if (type < FirstNormalObjectId)
	{
		const char *name = format_type_be_qualified(type);

		return strncmp(name, SYSTEM_PREFIX, strlen(SYSTEM_PREFIX)) == 0
				   ? name + strlen(SYSTEM_PREFIX)
				   : name;
	}
	row = etl_lookup(TypeRelationId, type, snapshot).form;
	if (row == NULL)
		return "?";
	if (IsTrueArrayType(row))
		return psprintf("%s[]", type_name(row->typelem, snapshot));
	return etl_subject_name(etl_lookup_schema(row->typnamespace, snapshot), NameStr(row->typname));
}

/* Returns a pg_proc row's name as in "public.f(integer, text)", whatever the search path is. */
char *
etl_lookup_signature(const EtlCatalogRow *function, Snapshot snapshot)
{
	Form_pg_proc row = function->form;
	List *types = NIL;

	Assert(function->catalog == ProcedureRelationId && row != NULL);
	for (int i = 0; i < row->pronargs; i++)
		types = etl_append_text(types, type_name(row->proargtypes.values[i], snapshot));
	return psprintf(
		"%s(%s)",
		etl_subject_name(etl_lookup_schema(row->pronamespace, snapshot), NameStr(row->proname)),
		etl_join(types, ", "));
}
