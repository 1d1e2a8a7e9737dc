/* The properties of a relation as a whole, and the calls that add all the others. */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_am.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_seclabel.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/tablespace.h"
#include "inspect/property_parts.h"
#include "inspect/relation_properties.h"
#include "utils/syscache.h"

/* Returns the options of a table's TOAST table, which may be InvalidOid. */
static List *
toast_options(Oid toast)
{
	HeapTuple tuple = OidIsValid(toast) ? SearchSysCache1(RELOID, ObjectIdGetDatum(toast)) : NULL;
	List *items;

	if (!HeapTupleIsValid(tuple))
		return NIL;
	items =
		etl_option_items(etl_cached_datum(RELOID, tuple, Anum_pg_class_reloptions), "toast.", "=");
	ReleaseSysCache(tuple);
	return items;
}

static void
inspect_storage(EtlInspection *inspection, Form_pg_class row, Datum options)
{
	EtlProperty *storage = etl_property_create(&etl_storage_property, NULL, NULL);
	const char *tablespace =
		OidIsValid(row->reltablespace) ? get_tablespace_name(row->reltablespace) : NULL;

	/* A partitioned table has no access method unless it was given one. */
	if (OidIsValid(row->relam) &&
		(row->relam != HEAP_TABLE_AM_OID || row->relkind == RELKIND_PARTITIONED_TABLE))
		etl_property_set(storage, "access_method", etl_name_sql(get_am_name(row->relam)));
	etl_property_set(storage, "options",
					 etl_list_sql(list_concat(etl_option_items(options, "", "="),
											  toast_options(row->reltoastrelid))));
	if (tablespace != NULL)
		etl_property_set(storage, "tablespace", etl_name_sql(tablespace));
	storage->definition_id = row->reltablespace;
	etl_keep_property(inspection, storage);
}

static void
inspect_view_options(EtlInspection *inspection, Datum options)
{
	EtlProperty *view = etl_property_create(&etl_view_property, NULL, NULL);
	ListCell *cell;

	foreach(cell, untransformRelOptions(options))
	{
		DefElem *option = lfirst(cell);

		if (etl_attribute_named(view->kind, option->defname) != NULL)
			etl_property_set(view, option->defname, defGetString(option));
	}
	etl_keep_property(inspection, view);
}

static void
inspect_foreign_options(EtlInspection *inspection)
{
	HeapTuple tuple =
		SearchSysCache1(FOREIGNTABLEREL, ObjectIdGetDatum(inspection->relation->relid));
	EtlProperty *property = etl_property_create(&etl_foreign_options_property, NULL, NULL);

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for foreign table %s", inspection->relation->subject);
	etl_property_set(
		property, "options",
		etl_options_sql(etl_cached_datum(FOREIGNTABLEREL, tuple, Anum_pg_foreign_table_ftoptions),
						" "));
	ReleaseSysCache(tuple);
	etl_keep_property(inspection, property);
}

/* Adds the tables that the relation inherits from, in their order. */
static void
inspect_parents(EtlInspection *inspection)
{
	EtlScan scan = etl_scan(InheritsRelationId, InheritsRelidSeqnoIndexId,
							Anum_pg_inherits_inhrelid, inspection->relation->relid);
	List *names = NIL;
	List *oids = NIL;
	bool is_ours = false;
	Form_pg_inherits row;
	EtlProperty *parents;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		names = etl_append_text(names, etl_relation_name_sql(inspection, row->inhparent));
		oids = lappend_oid(oids, row->inhparent);
		is_ours |= etl_written_by_us(scan.tuple);
	}
	if (names == NIL)
		return;
	parents = etl_shape_add_property(inspection->shape, &etl_parents_property, NULL, NULL);
	etl_property_set(parents, "tables", etl_list_sql(names));
	parents->definition_id = etl_definition_id_of_tree(nodeToString(oids));
	parents->predates_transaction = !is_ours;
}

static void
inspect_of_type(EtlInspection *inspection, Oid type)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	EtlProperty *property =
		etl_shape_add_property(inspection->shape, &etl_of_type_property, NULL, NULL);
	Form_pg_type row;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);
	row = (Form_pg_type) GETSTRUCT(tuple);
	etl_property_set(property, "type",
					 etl_member_name_sql(inspection, row->typnamespace, NameStr(row->typname)));
	property->definition_id = type;
	ReleaseSysCache(tuple);
}

/* Adds the security labels of the relation and of its columns. */
static void
inspect_labels(EtlInspection *inspection)
{
	EtlScan scan = etl_scan_begin(SecLabelRelationId, SecLabelObjectIndexId, NULL,
								  (EtlOidKey){Anum_pg_seclabel_objoid, inspection->relation->relid},
								  (EtlOidKey){Anum_pg_seclabel_classoid, RelationRelationId});
	FormData_pg_seclabel *row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		EtlField *column = etl_column(inspection, row->objsubid);
		const char *provider = etl_name_sql(etl_scan_text(&scan, Anum_pg_seclabel_provider));

		if (row->objsubid == 0 || column != NULL)
			etl_property_set(etl_shape_add_property(inspection->shape, &etl_security_label_property,
													column, provider),
							 "label", etl_scan_text(&scan, Anum_pg_seclabel_label));
	}
}

static void
inspect_row_security(EtlInspection *inspection, Form_pg_class row)
{
	EtlProperty *property = etl_property_create(&etl_row_security_property, NULL, NULL);

	etl_property_set_flag(property, "enabled", row->relrowsecurity);
	etl_property_set_flag(property, "forced", row->relforcerowsecurity);
	etl_keep_property(inspection, property);
}

static void
inspect_extension_dependence(EtlInspection *inspection)
{
	EtlProperty *property = etl_property_create(&etl_extension_dependence_property, NULL, NULL);

	etl_property_set(property, "depends_on",
					 etl_extensions_depended_on(RelationRelationId, inspection->relation->relid));
	etl_keep_property(inspection, property);
}

/* Adds what only some kinds of relation can have. */
static void
inspect_by_kind(EtlInspection *inspection, Form_pg_class row, Datum options)
{
	bool is_table = row->relkind == RELKIND_RELATION || row->relkind == RELKIND_PARTITIONED_TABLE;

	if (is_table)
	{
		inspect_row_security(inspection, row);
		etl_inspect_policies(inspection);
	}
	else
		etl_inspect_operations(inspection);
	if (row->relkind == RELKIND_VIEW)
		inspect_view_options(inspection, options);
	else
	{
		inspect_storage(inspection, row, options);
		etl_inspect_statistics(inspection);
	}
	if (is_table || row->relkind == RELKIND_FOREIGN_TABLE)
	{
		etl_inspect_constraint_properties(inspection);
		if (!row->relispartition)
			inspect_parents(inspection);
	}
	if (row->relkind == RELKIND_PARTITIONED_TABLE)
		etl_inspect_partition_key_properties(inspection);
	if (row->relkind == RELKIND_FOREIGN_TABLE)
		inspect_foreign_options(inspection);
	if (row->relkind == RELKIND_MATVIEW)
		inspect_extension_dependence(inspection);
	else
		etl_inspect_owned_sequences(inspection);
}

/* Returns a copy of a relation's row of pg_class. */
static HeapTuple
class_row_of(const EtlRelation *relation)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relation->relid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %s", relation->subject);
	return tuple;
}

static void
inspect_access(EtlShape *shape, HeapTuple tuple)
{
	Datum acl = etl_cached_datum(RELOID, tuple, Anum_pg_class_relacl);

	etl_inspect_access(shape, ((Form_pg_class) GETSTRUCT(tuple))->relowner,
					   acl != (Datum) 0 ? DatumGetAclP(acl) : NULL, OBJECT_TABLE);
}

/* Replaces a shape's owner, and the privileges on the whole relation, with the present ones. */
void
etl_inspect_access_again(const EtlRelation *relation, EtlShape *shape)
{
	ListCell *cell;

	foreach(cell, shape->properties)
	{
		const EtlProperty *property = lfirst(cell);

		if (property->field == NULL &&
			(property->kind == &etl_owner_property || property->kind == &etl_privilege_property))
			shape->properties = foreach_delete_current(shape->properties, cell);
	}
	inspect_access(shape, class_row_of(relation));
}

/*
 * Adds a relation's properties to the shape that etl_inspect_shape() read, whose revision the
 * caller has set.  For a partition it leaves out the parent, and what it has only from that.
 *
 * Printing a rule, a subquery or a row type briefly locks the relations that it mentions.  Unless
 * "may_wait" is set, a lock that is not free raises ERRCODE_ETL_BUSY, or under
 * etl_skip_busy_expressions leaves ETL_UNPRINTED in place of that text.
 */
void
etl_inspect_properties(const EtlRelation *relation, EtlShape *shape, bool may_wait)
{
	EtlInspection inspection = {.relation = relation,
								.shape = shape,
								.columns = etl_columns_by_number(shape),
								.may_wait = may_wait,
								.skips_busy = etl_skip_busy_expressions && !may_wait};
	HeapTuple tuple = class_row_of(relation);
	Form_pg_class row = (Form_pg_class) GETSTRUCT(tuple);

	Assert(shape->revision > 0);
	etl_printing_begin(&inspection);
	inspect_access(shape, tuple);
	inspect_by_kind(&inspection, row, etl_cached_datum(RELOID, tuple, Anum_pg_class_reloptions));
	if (!shape->has_plain_columns)
		etl_inspect_column_properties(&inspection);
	inspect_labels(&inspection);
	if (OidIsValid(row->reloftype))
		inspect_of_type(&inspection, row->reloftype);
	if (row->relhasindex)
		etl_inspect_index_properties(&inspection);
	if (row->relhastriggers)
		etl_inspect_triggers(&inspection);
	if (row->relhasrules)
		etl_inspect_rules(&inspection);
	etl_printing_end(&inspection);
}
