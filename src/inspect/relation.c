/* Finding relations, and putting a relation's shape together. */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_description.h"
#include "catalog/pg_namespace.h"
#include "foreign/foreign.h"
#include "inspect/inspection.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

bool etl_skip_busy_expressions;

/* Returns a schema's name under the snapshot, or now if that is NULL; NULL if there is none. */
static const char *
schema_name(Oid namespace, Snapshot snapshot)
{
	const char *name = NULL;
	Form_pg_namespace row;
	EtlScan scan;

	if (snapshot == NULL)
		return get_namespace_name(namespace);
	scan = etl_scan_begin(NamespaceRelationId, NamespaceOidIndexId, snapshot,
						  (EtlOidKey){Anum_pg_namespace_oid, namespace}, (EtlOidKey){0});
	while ((row = etl_scan_next(&scan)) != NULL)
		name = pstrdup(NameStr(row->nspname));
	return name;
}

/* Returns the EtlRelation for a pg_class row, or NULL if its schema is gone. */
static EtlRelation *
describe_row(Form_pg_class row, Snapshot snapshot)
{
	const char *schema = schema_name(row->relnamespace, snapshot);
	EtlRelation *relation;

	if (schema == NULL)
		return NULL;
	relation = palloc(sizeof(EtlRelation));
	*relation = (EtlRelation){.relid = row->oid,
							  .namespace = row->relnamespace,
							  .owner = row->relowner,
							  .kind = row->relkind,
							  .persistence = row->relpersistence,
							  .replica_identity = row->relreplident,
							  .is_partition = row->relispartition,
							  .schema = schema,
							  .subject = etl_subject_name(schema, NameStr(row->relname))};
	return relation;
}

/*
 * Returns what pg_class says about a relation, or NULL if there is no such relation.  A
 * NULL snapshot reads the catalogs as they are now.  It takes no lock.
 */
EtlRelation *
etl_relation_describe(Oid relid, Snapshot snapshot)
{
	EtlRelation *relation = NULL;

	if (snapshot == NULL)
	{
		HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

		if (!HeapTupleIsValid(tuple))
			return NULL;
		relation = describe_row((Form_pg_class) GETSTRUCT(tuple), NULL);
		ReleaseSysCache(tuple);
	}
	else
	{
		EtlScan scan = etl_scan_begin(RelationRelationId, ClassOidIndexId, snapshot,
									  (EtlOidKey){Anum_pg_class_oid, relid}, (EtlOidKey){0});
		Form_pg_class row;

		while ((row = etl_scan_next(&scan)) != NULL)
			relation = describe_row(row, snapshot);
	}
	return relation;
}

/*
 * Returns the relation that has a canonical subject name now.  Returns InvalidOid if there
 * is none, or if the subject is a URI.  It takes no lock and checks no privilege.
 */
Oid
etl_relation_by_subject(const char *subject)
{
	List *parts;
	Oid namespace;

	if (etl_subject_is_uri(subject))
		return InvalidOid;
	parts = etl_subject_parts(subject);
	namespace = get_namespace_oid(linitial(parts), true);
	return OidIsValid(namespace) ? get_relname_relid(llast(parts), namespace) : InvalidOid;
}

/* Returns true for the relkind of a table, view, materialized view or foreign table. */
bool
etl_relation_kind_has_shape(char kind)
{
	return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE || kind == RELKIND_VIEW ||
		   kind == RELKIND_MATVIEW || kind == RELKIND_FOREIGN_TABLE;
}

/* Describes the relation that has a canonical subject name now, or returns NULL. */
EtlRelation *
etl_relation_named(const char *subject)
{
	return etl_relation_describe(etl_relation_by_subject(subject), NULL);
}

/*
 * Returns true if the relation has a shape and belongs to a user: it is not temporary, not
 * in a system schema and not a member of an extension.
 */
bool
etl_relation_is_users(const EtlRelation *relation)
{
	return etl_relation_kind_has_shape(relation->kind) &&
		   relation->persistence != RELPERSISTENCE_TEMP && !IsReservedName(relation->schema) &&
		   strcmp(relation->schema, "information_schema") != 0 &&
		   !OidIsValid(getExtensionOfObject(RelationRelationId, relation->relid));
}

/* Returns a shape's columns as EtlInspection holds them. */
List *
etl_columns_by_number(const EtlShape *shape)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, shape->root.children)
	{
		EtlField *column = lfirst(cell);

		while (list_length(columns) + 1 < (int) column->source_id)
			columns = lappend(columns, NULL);
		columns = lappend(columns, column);
	}
	return columns;
}

/* Sets each new column's default or generation expression from pg_attrdef. */
static void
inspect_defaults(EtlInspection *inspection)
{
	EtlScan scan = etl_scan(AttrDefaultRelationId, AttrDefaultIndexId, Anum_pg_attrdef_adrelid,
							inspection->relation->relid);
	Form_pg_attrdef row;
	ListCell *cell;

	/* A domain's default does not reach a column that is generated. */
	for_each_from(cell, inspection->columns, inspection->nknown)
	{
		EtlField *column = lfirst(cell);

		if (column != NULL && column->generation != ETL_NOT_GENERATED)
			column->expression = NULL;
	}
	while ((row = etl_scan_next(&scan)) != NULL)
	{
		EtlField *column = etl_column(inspection, row->adnum);

		if (column == NULL || row->adnum <= inspection->nknown)
			continue;
		column->expression = etl_inspect_default(
			inspection, etl_scan_text(&scan, Anum_pg_attrdef_adbin), row->oid, scan.tuple);
		if (column->expression == NULL)
			inspection->shape->has_plain_columns = false;
	}
}

/* Sets the comments of the relation and of its columns. */
static void
inspect_comments(EtlInspection *inspection)
{
	EtlScan scan =
		etl_scan_begin(DescriptionRelationId, DescriptionObjIndexId, NULL,
					   (EtlOidKey){Anum_pg_description_objoid, inspection->relation->relid},
					   (EtlOidKey){Anum_pg_description_classoid, RelationRelationId});
	Form_pg_description row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		EtlField *field =
			row->objsubid == 0 ? &inspection->shape->root : etl_column(inspection, row->objsubid);

		if (field != NULL)
			field->comment = etl_scan_text(&scan, Anum_pg_description_description);
	}
}

/*
 * Adds what depends on the kind of relation: a partition key or a query, details, and
 * which facets it cannot state.  A plain table gets no details, which keeps its shape
 * small.
 */
static void
inspect_kind(EtlInspection *inspection)
{
	const uint32 of_tables = ETL_FACET(ETL_FACET_KEY) | ETL_FACET(ETL_FACET_PARTITIONING) |
							 ETL_FACET(ETL_FACET_REPLICA_IDENTITY);
	const EtlRelation *relation = inspection->relation;
	EtlShape *shape = inspection->shape;

	if (relation->persistence == RELPERSISTENCE_UNLOGGED)
		etl_field_set_detail(&shape->root, "postgresql.persistence", "unlogged");
	switch (relation->kind)
	{
		case RELKIND_PARTITIONED_TABLE:
			etl_inspect_partition_key(inspection);
			break;
		case RELKIND_VIEW:
			shape->unstated = of_tables | ETL_FACET(ETL_FACET_CONSTRAINTS);
			etl_field_set_detail(&shape->root, "postgresql.kind", "view");
			etl_inspect_view_query(inspection);
			break;
		case RELKIND_MATVIEW:
			shape->unstated = of_tables | ETL_FACET(ETL_FACET_DEFAULTS);
			etl_field_set_detail(&shape->root, "postgresql.kind", "materialized view");
			etl_inspect_view_query(inspection);
			break;
		case RELKIND_FOREIGN_TABLE:
			shape->unstated = of_tables;
			etl_field_set_detail(&shape->root, "postgresql.kind", "foreign table");
			etl_field_set_detail(
				&shape->root, "postgresql.server",
				GetForeignServer(GetForeignTable(relation->relid)->serverid)->servername);
			break;
		default:
			break;
	}
}

/* Returns the position of the first field that a constraint uses, or -1 if it uses none. */
static int
first_field_index(const EtlConstraint *constraint)
{
	return constraint->body.fields ? ((EtlField *) linitial(constraint->body.fields))->index : -1;
}

/*
 * Sorts constraints by their content.  The catalogs give some of them in the order of
 * their OIDs, which a restore changes.
 */
static int
compare_constraints(const ListCell *left, const ListCell *right)
{
	const EtlConstraint *a = lfirst(left);
	const EtlConstraint *b = lfirst(right);
	int order = (int) a->kind - (int) b->kind;

	if (order == 0)
		order = strcmp(a->name ? a->name : "", b->name ? b->name : "");
	if (order == 0)
		order = first_field_index(a) - first_field_index(b);
	if (order == 0)
		order = strcmp(a->body.printed, b->body.printed);
	return order != 0 ? order : a->of_type - b->of_type;
}

/* Puts a shape's constraints in an order that a restore keeps. */
void
etl_sort_constraints(EtlShape *shape)
{
	list_sort(shape->constraints, compare_constraints);
}

/*
 * Reads a relation's whole shape from the catalogs.
 *
 * Printing a view's query, or an expression on a row type, briefly locks the relations
 * that it mentions.  Unless "may_wait" is set, a lock that is not free raises
 * ERRCODE_ETL_BUSY.
 */
EtlShape *
etl_inspect_shape(const EtlRelation *relation, bool may_wait)
{
	EtlInspection inspection = {.relation = relation,
								.shape = etl_shape_create(),
								.may_wait = may_wait,
								.skips_busy = etl_skip_busy_expressions};

	etl_printing_begin(&inspection);
	inspection.shape->source_scope = etl_scope_of_relation(relation->relid);
	etl_inspect_attributes(&inspection, relation->relid, &inspection.shape->root);
	if (inspection.has_defaults)
		inspect_defaults(&inspection);
	inspect_comments(&inspection);
	etl_inspect_constraints(&inspection);
	inspect_kind(&inspection);
	etl_printing_end(&inspection);
	etl_sort_constraints(inspection.shape);
	return inspection.shape;
}

/*
 * Returns true if a relation that this backend has locked is of no type, and its columns after
 * number "last" have built-in types.  With "and_no_default" they must also have no default.
 */
bool
etl_has_only_builtin_columns(Oid relid, int last, bool and_no_default)
{
	Relation relation;
	bool result;

	if (!etl_relation_is_locked_by_me(relid, AccessExclusiveLock) ||
		(relation = RelationIdGetRelation(relid)) == NULL)
		return false;
	result = !OidIsValid(relation->rd_rel->reloftype);
	for (int i = last; result && i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), i);

		result = column->atttypid < FirstGenbkiObjectId && !(and_no_default && column->atthasdef);
	}
	RelationClose(relation);
	return result;
}

/*
 * Adds to a table's recorded shape the columns that come after its last one, without waiting for a
 * lock.  Returns false if they have more than a field can tell, and the shape is then of no use.
 */
bool
etl_inspect_later_columns(const EtlRelation *relation, EtlShape *shape)
{
	EtlInspection inspection = {
		.relation = relation, .shape = shape, .columns = etl_columns_by_number(shape)};
	int nconstraints = list_length(shape->constraints);
	bool prints;

	/* Ending lock waits takes a timer, which costs more than all the rest of a plain column. */
	inspection.nknown = list_length(inspection.columns);
	prints = !etl_has_only_builtin_columns(relation->relid, inspection.nknown, true);
	if (prints)
		etl_printing_begin(&inspection);
	etl_inspect_attributes(&inspection, relation->relid, &shape->root);
	if (inspection.has_defaults)
		inspect_defaults(&inspection);
	if (prints)
		etl_printing_end(&inspection);
	return shape->has_plain_columns && list_length(shape->constraints) == nconstraints;
}

/*
 * Returns a shape with only a relation's fields and what their types imply.  It does not
 * print a view's query, so the view's tables may be locked by others.
 */
EtlShape *
etl_inspect_fields(const EtlRelation *relation)
{
	EtlInspection inspection = {.relation = relation, .shape = etl_shape_create()};

	etl_printing_begin(&inspection);
	etl_inspect_attributes(&inspection, relation->relid, &inspection.shape->root);
	etl_printing_end(&inspection);
	return inspection.shape;
}

/* Returns an observation of the relation with that shape, and the catalog as its provenance. */
EtlObservation *
etl_observe_relation(const EtlRelation *relation, EtlShape *shape)
{
	EtlProvenance provenance = {"postgresql", ETL_VERSION, "catalog", ETL_EXACT};

	if (shape->query != NULL)
		provenance.limitations = list_make1("A view does not state nullability or keys.");
	return etl_observe(relation->subject, shape, &provenance);
}

/*
 * Locks a relation for reading until the transaction ends, and describes it.  It raises an
 * error if the relation is gone or is of a kind that has no shape.
 */
EtlRelation *
etl_relation_open(Oid relid)
{
	EtlRelation *relation;

	LockRelationOid(relid, AccessShareLock);
	relation = etl_relation_describe(relid, NULL);
	if (relation == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	if (!etl_relation_kind_has_shape(relation->kind))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is not a table, view, materialized view or foreign table",
					   relation->subject));
	return relation;
}
