/* What constraints, indexes and the partition key have beyond the shape's constraints. */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_partitioned_table.h"
#include "commands/comment.h"
#include "commands/defrem.h"
#include "commands/tablespace.h"
#include "inspect/object_row.h"
#include "inspect/property_parts.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

/* Returns whether the shape has a constraint or index of this name that is the relation's own. */
static bool
is_in_shape(const EtlInspection *inspection, const char *name)
{
	ListCell *cell;

	foreach(cell, inspection->shape->constraints)
	{
		const EtlConstraint *constraint = lfirst(cell);

		if (!constraint->of_type && etl_same_text(constraint->name, name))
			return true;
	}
	return false;
}

static void
add_not_null(EtlInspection *inspection, const EtlScan *scan, Form_pg_constraint row)
{
	ArrayType *key = DatumGetArrayTypeP(etl_scan_datum(scan, Anum_pg_constraint_conkey));
	EtlField *column = etl_column(inspection, ((int16 *) ARR_DATA_PTR(key))[0]);
	EtlProperty *property = etl_property_create(&etl_not_null_property, column, NULL);
	const char *name = NameStr(row->conname);

	if (column == NULL)
		return;

	/* One that is only inherited has its parent's name, which a dump does not repeat. */
	if (row->conislocal &&
		strcmp(name, makeObjectName(get_rel_name(row->conrelid), column->name, "not_null")) != 0)
		etl_property_set(property, "name", etl_name_sql(name));
	etl_property_set_flag(property, "no_inherit", row->connoinherit);
	etl_property_set_flag(property, "also_local", row->conislocal && row->coninhcount > 0);
	etl_property_set(property, "comment", GetComment(row->oid, ConstraintRelationId, 0));
	etl_keep_property(inspection, property);
}

static void
add_constraint(EtlInspection *inspection, Form_pg_constraint row)
{
	EtlProperty *property =
		etl_property_create(&etl_constraint_property, NULL, etl_name_sql(NameStr(row->conname)));

	/* The other kinds are never inherited, and have this flag set or not as it happens. */
	etl_property_set_flag(property, "no_inherit",
						  row->contype == CONSTRAINT_CHECK && row->connoinherit);
	etl_property_set_flag(property, "inherited",
						  !row->conislocal && !inspection->relation->is_partition);
	etl_property_set(property, "comment", GetComment(row->oid, ConstraintRelationId, 0));
	property->id = row->oid;
	etl_keep_property(inspection, property);
}

/* Adds the comments and inheritance of the relation's constraints. */
void
etl_inspect_constraint_properties(EtlInspection *inspection)
{
	Form_pg_constraint row;
	EtlScan scan;

	if (inspection->shape->constraints == NIL && !ETL_NOT_NULL_IS_A_CONSTRAINT)
		return;
	scan = etl_scan(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
					Anum_pg_constraint_conrelid, inspection->relation->relid);
	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->contype == ETL_CONSTRAINT_NOT_NULL)
			add_not_null(inspection, &scan, row);
		else if (row->contype != CONSTRAINT_TRIGGER &&
				 is_in_shape(inspection, NameStr(row->conname)))
			add_constraint(inspection, row);
	}
}

/* The type of a key of an index or a partitioned table, and the collation it has without COLLATE.
 */
typedef struct KeyType
{
	Oid type;
	Oid collation;
} KeyType;

/* Returns the type of a column, or for number 0 of the first expression, which it then removes. */
static KeyType
next_key_type(Oid relid, AttrNumber attnum, List **expressions)
{
	KeyType key = {.collation = DEFAULT_COLLATION_OID};
	int32 typmod;

	if (attnum != 0)
		get_atttypetypmodcoll(relid, attnum, &key.type, &typmod, &key.collation);
	else
	{
		if (*expressions == NIL)
			elog(ERROR, "too few expressions in a key of relation %u", relid);
		key.type = exprType(linitial(*expressions));
		*expressions = list_delete_first(*expressions);
	}
	return key;
}

static List *
expressions_in(Datum tree)
{
	return tree != (Datum) 0 ? stringToNode(TextDatumGetCString(tree)) : NIL;
}

/* Returns whether a key of this type gets the operator class when it names none. */
static bool
is_default_for(Form_pg_opclass opclass, Oid type)
{
	if (!opclass->opcdefault || opclass->opcintype == type)
		return opclass->opcdefault;

	/* The type cache saves a search of all classes, as for varchar and enums. */
	if (opclass->opcmethod == BTREE_AM_OID)
		return lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opintype ==
			   opclass->opcintype;
	return GetDefaultOpClass(type, opclass->opcmethod) == opclass->oid;
}

static Form_pg_opclass
operator_class_row(Oid opclass)
{
	return etl_row_need(OperatorClassRelationId, opclass)->form;
}

static const char *
operator_class_sql(const EtlInspection *inspection, Form_pg_opclass opclass)
{
	return etl_member_name_sql(inspection, opclass->opcnamespace, NameStr(opclass->opcname));
}

static const char *
collation_sql(const EtlInspection *inspection, Oid collation)
{
	HeapTuple tuple = SearchSysCache1(COLLOID, ObjectIdGetDatum(collation));
	Form_pg_collation row;
	const char *name;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for collation %u", collation);
	row = (Form_pg_collation) GETSTRUCT(tuple);
	name = etl_member_name_sql(inspection, row->collnamespace, NameStr(row->collname));
	ReleaseSysCache(tuple);
	return name;
}

/* Returns the property of an index's key, and makes it if "keys" has none yet. */
static EtlProperty *
key_property(EtlProperty **keys, const char *index, int position)
{
	if (keys[position] == NULL)
		keys[position] = etl_property_create(&etl_index_key_property, NULL,
											 psprintf("%s %d", index, position + 1));
	return keys[position];
}

/* Sets the statistics targets of an index's keys, and the options of their operator classes. */
static void
set_key_options(EtlProperty **keys, Oid index, const char *name)
{
	EtlScan scan = etl_scan_attributes(index, NULL);
	Form_pg_attribute row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		EtlProperty *key = key_property(keys, name, row->attnum - 1);

		etl_property_set(key, "options",
						 etl_options_sql(etl_scan_datum(&scan, Anum_pg_attribute_attoptions), "="));
		etl_property_set(key, "statistics",
						 etl_statistics_target(&scan, Anum_pg_attribute_attstattarget));
	}
}

/*
 * Adds what the keys of the scan's current index have beyond the text in the shape.  That text
 * names no operator class that is the default of some type, and not every collation; it is part of
 * fingerprints, so it must stay as it is.
 */
static void
add_index_keys(EtlInspection *inspection, const EtlScan *scan, Oid method, const char *name)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(scan->tuple);
	const oidvector *classes =
		(oidvector *) DatumGetPointer(etl_scan_datum(scan, Anum_pg_index_indclass));
	const oidvector *collations =
		(oidvector *) DatumGetPointer(etl_scan_datum(scan, Anum_pg_index_indcollation));
	List *expressions = expressions_in(etl_scan_datum(scan, Anum_pg_index_indexprs));
	EtlProperty *keys[INDEX_MAX_KEYS] = {0};

	/* Only expressions take a statistics target, and B-tree's operator classes take no options. */
	if (method != BTREE_AM_OID || expressions != NIL)
		set_key_options(keys, index->indexrelid, name);
	for (int i = 0; i < index->indnkeyatts; i++)
	{
		const EtlField *column = etl_column(inspection, index->indkey.values[i]);
		KeyType usual = next_key_type(index->indrelid, index->indkey.values[i], &expressions);
		Form_pg_opclass opclass = operator_class_row(classes->values[i]);
		Oid collation = collations->values[i];

		if (etl_property_get(keys[i], "options") != NULL ||
			(opclass->opcdefault && !is_default_for(opclass, usual.type)))
			etl_property_set(key_property(keys, name, i), "operator_class",
							 operator_class_sql(inspection, opclass));
		if (OidIsValid(collation) && collation != usual.collation &&
			(collation == DEFAULT_COLLATION_OID || (column != NULL && column->children != NIL)))
			etl_property_set(key_property(keys, name, i), "collation",
							 collation_sql(inspection, collation));
		if (keys[i] == NULL)
			continue;
		keys[i]->definition_id = (uint64) collation << 32 | opclass->oid;
		etl_keep_property(inspection, keys[i]);
	}
}

/* Returns the definition of an index that is not among the shape's constraints. */
static const char *
index_definition(EtlInspection *inspection, HeapTuple tuple)
{
	EtlText text = etl_text_begin(inspection);
	EtlExpression body;

	etl_text_add_index(&text, tuple,
					   ((Form_pg_index) GETSTRUCT(tuple))->indisunique ? ETL_UNIQUE : ETL_INDEX,
					   NULL);
	body = etl_text_end(&text, 0, NULL);
	return body.is_unprinted ? ETL_UNPRINTED : etl_expression_text(&body);
}

/* Adds the properties of the scan's current index, whose row of pg_class is "tuple". */
static void
add_index(EtlInspection *inspection, const EtlScan *scan, HeapTuple tuple)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(scan->tuple);
	Form_pg_class row = (Form_pg_class) GETSTRUCT(tuple);
	EtlProperty *property =
		etl_property_create(&etl_index_property, NULL, etl_name_sql(NameStr(row->relname)));
	const char *tablespace =
		OidIsValid(row->reltablespace) ? get_tablespace_name(row->reltablespace) : NULL;

	if (!is_in_shape(inspection, NameStr(row->relname)))
	{
		/* The others are being built, have failed to be, or are pg_repack's. */
		if (row->relkind != RELKIND_PARTITIONED_INDEX)
			return;
		etl_property_set(property, "incomplete", index_definition(inspection, scan->tuple));
	}
	etl_property_set_flag(property, "standalone",
						  index->indisunique && !index->indisprimary &&
							  !OidIsValid(get_index_constraint(row->oid)));
	etl_property_set(
		property, "options",
		etl_options_sql(etl_cached_datum(RELOID, tuple, Anum_pg_class_reloptions), "="));
	if (tablespace != NULL)
		etl_property_set(property, "tablespace", etl_name_sql(tablespace));
	etl_property_set_flag(property, "clustered", index->indisclustered);
	etl_property_set_flag(property, "replica_identity", index->indisreplident);
	etl_property_set(property, "depends_on",
					 etl_extensions_depended_on(RelationRelationId, row->oid));
	etl_property_set(property, "comment", GetComment(row->oid, RelationRelationId, 0));
	property->id = row->oid;
	property->definition_id = (uint64) row->oid << 20 ^ row->reltablespace;
	etl_keep_property(inspection, property);
	add_index_keys(inspection, scan, row->relam, property->name);
}

/* Adds the storage, comments and other settings of the relation's indexes. */
void
etl_inspect_index_properties(EtlInspection *inspection)
{
	EtlScan scan = etl_scan(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid,
							inspection->relation->relid);
	Form_pg_index index;

	while ((index = etl_scan_next(&scan)) != NULL)
	{
		HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(index->indexrelid));

		/* DROP INDEX CONCURRENTLY can have taken an invalid one since. */
		if (!HeapTupleIsValid(tuple))
			continue;
		add_index(inspection, &scan, tuple);
		ReleaseSysCache(tuple);
	}
}

/* Adds the collations and operator classes that a partitioned table's key names. */
void
etl_inspect_partition_key_properties(EtlInspection *inspection)
{
	HeapTuple tuple = SearchSysCache1(PARTRELID, ObjectIdGetDatum(inspection->relation->relid));
	Form_pg_partitioned_table row;
	const oidvector *classes;
	const oidvector *collations;
	List *expressions;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for the partition key of %s",
			 inspection->relation->subject);
	row = (Form_pg_partitioned_table) GETSTRUCT(tuple);
	classes = (oidvector *) DatumGetPointer(
		etl_cached_datum(PARTRELID, tuple, Anum_pg_partitioned_table_partclass));
	collations = (oidvector *) DatumGetPointer(
		etl_cached_datum(PARTRELID, tuple, Anum_pg_partitioned_table_partcollation));
	expressions =
		expressions_in(etl_cached_datum(PARTRELID, tuple, Anum_pg_partitioned_table_partexprs));
	for (int i = 0; i < row->partnatts; i++)
	{
		EtlProperty *key =
			etl_property_create(&etl_partition_key_property, NULL, psprintf("%d", i + 1));
		KeyType usual = next_key_type(row->partrelid, row->partattrs.values[i], &expressions);
		Form_pg_opclass opclass = operator_class_row(classes->values[i]);
		Oid collation = collations->values[i];

		if (OidIsValid(collation) && collation != usual.collation)
			etl_property_set(key, "collation", collation_sql(inspection, collation));
		if (!is_default_for(opclass, usual.type))
			etl_property_set(key, "operator_class", operator_class_sql(inspection, opclass));

		/* A table's key never changes. */
		key->definition_id = row->partrelid;
		key->predates_transaction = !etl_written_by_us(tuple);
		etl_keep_property(inspection, key);
	}
	ReleaseSysCache(tuple);
}
