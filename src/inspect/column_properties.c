/* The storage, options and privileges of columns, and the sequences that columns own. */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/table.h"
#include "access/toast_compression.h"
#include "catalog/dependency.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_seclabel.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "common/hashfn.h"
#include "inspect/property_parts.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

/* A sequence that belongs to a column. */
typedef struct OwnedSequence
{
	Oid oid;
	const char *name;
	EtlField *column;
	bool is_identity;
} OwnedSequence;

/* Returns a column's storage, or NULL if that is its type's.  A view stores nothing. */
static const char *
storage_word(const EtlInspection *inspection, Form_pg_attribute row)
{
	if (row->attlen != -1 || inspection->relation->kind == RELKIND_VIEW ||
		row->attstorage == get_typstorage(row->atttypid))
		return NULL;
	return row->attstorage == TYPSTORAGE_PLAIN		? "PLAIN"
		   : row->attstorage == TYPSTORAGE_EXTERNAL ? "EXTERNAL"
		   : row->attstorage == TYPSTORAGE_MAIN		? "MAIN"
													: "EXTENDED";
}

/*
 * Returns true if the scan's current row of pg_attribute surely gives no property.  The scan for
 * the fields asks this, which for most relations saves etl_inspect_column_properties() another.
 */
bool
etl_column_is_plain(const EtlInspection *inspection, const EtlScan *scan)
{
	Form_pg_attribute row = (Form_pg_attribute) GETSTRUCT(scan->tuple);

	if (!heap_attisnull(scan->tuple, Anum_pg_attribute_attacl, NULL))
		return false;
	return row->attnum < 0 ||
		   ((row->attislocal || inspection->relation->is_partition) &&
			(row->atttypid < FirstGenbkiObjectId || get_typtype(row->atttypid) != TYPTYPE_DOMAIN) &&
			!CompressionMethodIsValid(row->attcompression) &&
			!etl_has_options(etl_scan_datum(scan, Anum_pg_attribute_attoptions)) &&
			heap_attisnull(scan->tuple, Anum_pg_attribute_attfdwoptions, NULL) &&
			etl_statistics_target(scan, Anum_pg_attribute_attstattarget) == NULL &&
			storage_word(inspection, row) == NULL);
}

/* Adds a column's settings.  Most have none, and then nothing is allocated. */
static void
add_settings(EtlInspection *inspection, const EtlScan *scan, Form_pg_attribute row,
			 EtlField *column)
{
	const char *storage = storage_word(inspection, row);
	const char *target = etl_statistics_target(scan, Anum_pg_attribute_attstattarget);
	Datum options = etl_scan_datum(scan, Anum_pg_attribute_attoptions);
	bool compressed = CompressionMethodIsValid(row->attcompression);
	bool inherited = !row->attislocal && !inspection->relation->is_partition;
	bool is_own = !inspection->relation->is_partition;
	bool not_null_by_type = is_own && column->nullability == ETL_NOT_NULL && !row->attnotnull;
	bool hides_default = is_own && row->atthasdef != (column->expression != NULL);
	EtlProperty *settings;

	if (storage == NULL && target == NULL && options == (Datum) 0 && !compressed && !inherited &&
		!not_null_by_type && !hides_default)
		return;
	settings = etl_property_create(&etl_column_property, column, NULL);
	etl_property_set(settings, "storage", storage);
	if (compressed)
		etl_property_set(settings, "compression", GetCompressionMethodName(row->attcompression));
	etl_property_set(settings, "statistics", target);
	etl_property_set(settings, "options", etl_options_sql(options, "="));
	etl_property_set_flag(settings, "inherited", inherited);
	etl_property_set_flag(settings, "not_null_by_type", not_null_by_type);
	if (hides_default)
		etl_property_set(settings, "default", row->atthasdef ? "null" : "type");
	etl_keep_property(inspection, settings);
}

/* Marks grants as being on "target", in their attribute "key", their names and their ids. */
static void
qualify_grants(List *grants, const char *key, const char *target)
{
	ListCell *cell;

	foreach(cell, grants)
	{
		EtlProperty *grant = lfirst(cell);

		etl_property_set(grant, key, target);
		grant->name = psprintf("%s TO %s", target, grant->name);
		grant->id =
			hash_combine(hash_bytes((const unsigned char *) target, strlen(target)), grant->id);
	}
}

/* Adds the privileges on a column.  "column" is NULL for a system column. */
static void
add_column_grants(EtlInspection *inspection, Form_pg_attribute row, EtlField *column, Datum acl)
{
	List *grants = etl_inspect_grants(
		inspection->shape,
		column != NULL ? &etl_privilege_property : &etl_system_column_privilege_property, column,
		inspection->relation->owner, DatumGetAclP(acl), OBJECT_COLUMN);

	if (column == NULL)
		qualify_grants(grants, "column", pstrdup(NameStr(row->attname)));
}

/* Adds what pg_attribute says about the relation's columns beyond their fields. */
void
etl_inspect_column_properties(EtlInspection *inspection)
{
	EtlScan scan = etl_scan(AttributeRelationId, AttributeRelidNumIndexId,
							Anum_pg_attribute_attrelid, inspection->relation->relid);
	Form_pg_attribute row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		EtlField *column = etl_column(inspection, row->attnum);
		Datum acl;

		if (row->attnum > 0 && column == NULL)
			continue;
		if ((acl = etl_scan_datum(&scan, Anum_pg_attribute_attacl)) != (Datum) 0)
			add_column_grants(inspection, row, column, acl);
		if (column == NULL)
			continue;
		add_settings(inspection, &scan, row, column);
		if (inspection->relation->kind == RELKIND_FOREIGN_TABLE)
		{
			EtlProperty *foreign = etl_property_create(&etl_foreign_options_property, column, NULL);

			etl_property_set(
				foreign, "options",
				etl_options_sql(etl_scan_datum(&scan, Anum_pg_attribute_attfdwoptions), " "));
			etl_keep_property(inspection, foreign);
		}
	}
}

static void
set_unless_default(EtlProperty *property, const char *key, int64 value, int64 usual)
{
	if (value != usual)
		etl_property_set(property, key, psprintf(INT64_FORMAT, value));
}

/* Sets the options of a sequence.  Those that CREATE SEQUENCE would choose stay NULL. */
static void
set_sequence_options(EtlProperty *property, Oid oid)
{
	HeapTuple tuple = SearchSysCache1(SEQRELID, ObjectIdGetDatum(oid));
	Form_pg_sequence row;
	bool ascends;
	int64 greatest;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for sequence %u", oid);
	row = (Form_pg_sequence) GETSTRUCT(tuple);
	ascends = row->seqincrement > 0;
	greatest = row->seqtypid == INT2OID	  ? PG_INT16_MAX
			   : row->seqtypid == INT4OID ? PG_INT32_MAX
										  : PG_INT64_MAX;
	etl_property_set(property, "type",
					 row->seqtypid == INT2OID	? "smallint"
					 : row->seqtypid == INT4OID ? "integer"
												: "bigint");
	set_unless_default(property, "start", row->seqstart, ascends ? row->seqmin : row->seqmax);
	set_unless_default(property, "increment", row->seqincrement, 1);
	set_unless_default(property, "minimum", row->seqmin, ascends ? 1 : -greatest - 1);
	set_unless_default(property, "maximum", row->seqmax, ascends ? greatest : -1);
	set_unless_default(property, "cache", row->seqcache, 1);
	etl_property_set_flag(property, "cycle", row->seqcycle);
	ReleaseSysCache(tuple);
}

/* Returns a sequence's security labels, each as its provider, IS and its text; NULL for none. */
static const char *
sequence_labels(Oid oid)
{
	EtlScan scan = etl_scan_begin(SecLabelRelationId, SecLabelObjectIndexId, NULL,
								  (EtlOidKey){Anum_pg_seclabel_objoid, oid},
								  (EtlOidKey){Anum_pg_seclabel_classoid, RelationRelationId});
	List *labels = NIL;

	while (etl_scan_next(&scan) != NULL)
		labels =
			lappend(labels, psprintf("%s IS %s",
									 etl_name_sql(etl_scan_text(&scan, Anum_pg_seclabel_provider)),
									 etl_literal(etl_scan_text(&scan, Anum_pg_seclabel_label))));
	return etl_list_sql(labels);
}

/* Adds a sequence and its privileges.  "is_first" tells that it is its column's first. */
static void
add_sequence(EtlInspection *inspection, const OwnedSequence *owned, bool is_first)
{
	EtlProperty *sequence = etl_shape_add_property(inspection->shape, &etl_owned_sequence_property,
												   owned->column, is_first ? NULL : owned->name);
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(owned->oid));
	Form_pg_class row;
	Datum acl;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for sequence %u", owned->oid);
	row = (Form_pg_class) GETSTRUCT(tuple);
	etl_property_set(sequence, "name", owned->name);
	etl_property_set_flag(sequence, "identity", owned->is_identity);
	set_sequence_options(sequence, owned->oid);
	etl_property_set_flag(sequence, "unlogged", row->relpersistence == RELPERSISTENCE_UNLOGGED);
	etl_property_set(sequence, "security_labels", sequence_labels(owned->oid));
	etl_property_set(sequence, "comment", GetComment(owned->oid, RelationRelationId, 0));
	sequence->id = owned->oid;
	if ((acl = etl_cached_datum(RELOID, tuple, Anum_pg_class_relacl)) != (Datum) 0)
	{
		List *grants =
			etl_inspect_grants(inspection->shape, &etl_sequence_privilege_property, owned->column,
							   row->relowner, DatumGetAclP(acl), OBJECT_SEQUENCE);

		if (!is_first)
			qualify_grants(grants, "sequence", owned->name);
		etl_property_set(sequence, "revoked",
						 etl_revoked_from_owner(row->relowner, DatumGetAclP(acl), OBJECT_SEQUENCE));
	}
	ReleaseSysCache(tuple);
}

/* Sorts by column, and then puts an identity's sequence first and the others by name. */
static int
compare_sequences(const ListCell *left, const ListCell *right)
{
	const OwnedSequence *a = lfirst(left);
	const OwnedSequence *b = lfirst(right);

	if (a->column != b->column)
		return a->column->index - b->column->index;
	return a->is_identity != b->is_identity ? b->is_identity - a->is_identity
											: strcmp(a->name, b->name);
}

/*
 * Begins a scan of what depends on a relation's columns.  It passes over what depends on the whole
 * relation, which can be thousands of partitions.
 */
static EtlScan
scan_dependents_of_columns(Oid relid)
{
	EtlScan scan = {.catalog = table_open(DependRelationId, AccessShareLock)};
	ScanKeyData keys[3];

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[2], Anum_pg_depend_refobjsubid, BTGreaterStrategyNumber, F_INT4GT,
				Int32GetDatum(0));
	scan.scan =
		systable_beginscan(scan.catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	return scan;
}

/* Adds the sequences of identity columns, and those that are OWNED BY a column, as a serial's is.
 */
void
etl_inspect_owned_sequences(EtlInspection *inspection)
{
	EtlScan scan = scan_dependents_of_columns(inspection->relation->relid);
	const EtlField *last_column = NULL;
	List *sequences = NIL;
	Form_pg_depend row;
	ListCell *cell;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		EtlField *column = etl_column(inspection, row->refobjsubid);
		OwnedSequence *owned;

		if (row->classid != RelationRelationId || column == NULL ||
			get_rel_relkind(row->objid) != RELKIND_SEQUENCE)
			continue;
		owned = palloc(sizeof(OwnedSequence));
		*owned = (OwnedSequence){row->objid, etl_relation_name_sql(inspection, row->objid), column,
								 row->deptype == DEPENDENCY_INTERNAL};
		sequences = lappend(sequences, owned);
	}
	list_sort(sequences, compare_sequences);
	foreach(cell, sequences)
	{
		const OwnedSequence *owned = lfirst(cell);

		add_sequence(inspection, owned, owned->column != last_column);
		last_column = owned->column;
	}
}
