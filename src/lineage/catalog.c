/*
 * Finds the objects that use a relation, function, sequence or type. dependents.c then works out
 * what each of them reads.
 */
#include "postgres.h"

#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_namespace.h"
#include "catalog/pg_type.h"
#include "lineage/bodies.h"
#include "lineage/catalog.h"
#include "lineage/dependents.h"
#include "miscadmin.h"

/* The dependents of one target that have been found so far, as a list and by their address. */
typedef struct Search
{
	EtlReadObject target;
	EtlMap *found;
	List *dependents;
} Search;

/* Returns the search's entry for an object, and adds one if there is none. */
static EtlDependent *
dependent_of(Search *search, Oid catalog, Oid oid, int column)
{
	void **slot = etl_map_slot(search->found, psprintf("%u %u %d", catalog, oid, column));

	if (*slot == NULL)
	{
		EtlDependent *dependent = palloc(sizeof(EtlDependent));

		*dependent = (EtlDependent){catalog, oid, column};
		*slot = dependent;
		search->dependents = lappend(search->dependents, dependent);
	}
	return *slot;
}

/*
 * Adds the objects that pg_depend lists as depending on the given one.  Types and
 * operators read nothing themselves, so it adds their dependents in their place.
 * "of_row_type" says that the object is a type that holds the target's rows.
 */
static void
collect_dependents(Search *search, Oid catalog, Oid oid, bool of_row_type)
{
	EtlScan scan = etl_scan_begin(
		DependRelationId, DependReferenceIndexId, search->target.traced.snapshot,
		(EtlOidKey){Anum_pg_depend_refclassid, catalog}, (EtlOidKey){Anum_pg_depend_refobjid, oid});
	Form_pg_depend row;

	check_stack_depth();
	while ((row = etl_scan_next(&scan)) != NULL)
	{
		EtlDependent *dependent;

		if (row->classid == TypeRelationId && catalog != ProcedureRelationId)
			collect_dependents(search, TypeRelationId, row->objid, true);
		else if (row->classid == OperatorRelationId && catalog == ProcedureRelationId)
			collect_dependents(search, OperatorRelationId, row->objid, false);
		else if (row->classid != RelationRelationId || of_row_type)
		{
			dependent = dependent_of(search, row->classid, row->objid, row->objsubid);
			dependent->uses_row_type |= of_row_type;
			if (row->refobjsubid > 0)
				dependent->numbers = bms_add_member(dependent->numbers, row->refobjsubid);
		}
	}
}

/* Appends a use to the list, unless it is NULL. */
static List *
add_use(List *uses, EtlUse *use)
{
	return use != NULL ? lappend(uses, use) : uses;
}

/* Sets use->written from the scan's current row, and returns the use, which may be NULL. */
static EtlUse *
with_write_order(EtlUse *use, const EtlScan *scan)
{
	if (use != NULL)
		use->written = etl_write_order(HeapTupleHeaderGetRawXmin(scan->tuple->t_data));
	return use;
}

static EtlNameUse
use_of_name(const EtlReadObject *target)
{
	if (target->untraced != NULL)
		return target->untraced->class == RelationRelationId ? ETL_NAME_OF_RELATION
															 : ETL_NAME_OF_ANYTHING;
	return OidIsValid(target->traced.relid) ? ETL_NAME_OF_RELATION : ETL_NAME_OF_FUNCTION;
}

/*
 * Appends a use for each object that depends on the target, and for each function whose
 * text mentions the target's "schema" and "name".
 */
static List *
add_dependent_uses(List *uses, const EtlReadObject *target, const char *schema, const char *name)
{
	const EtlTraced *traced = &target->traced;
	Search search = {*target, etl_map_create(16)};
	List *functions = etl_functions_mentioning(schema, name, use_of_name(target), traced->snapshot);
	ListCell *cell;

	if (target->untraced != NULL)
		collect_dependents(&search, target->untraced->class, target->untraced->oid,
						   target->untraced->class == TypeRelationId);
	else if (OidIsValid(traced->relid))
		collect_dependents(&search, RelationRelationId, traced->relid, false);
	else
		collect_dependents(&search, ProcedureRelationId, traced->function, false);
	foreach(cell, functions)
	{
		if (lfirst_oid(cell) != traced->function)
			dependent_of(&search, ProcedureRelationId, lfirst_oid(cell), 0)->in_text = true;
	}
	foreach(cell, search.dependents)
		uses = add_use(uses, etl_dependent_use(target, lfirst(cell)));
	return uses;
}

/*
 * Appends a use for each publication of the table's whole schema or of all tables.  Those
 * have no row in pg_depend for the table.
 */
static List *
add_broad_publications(List *uses, const EtlReadObject *target, const EtlRelation *table)
{
	Snapshot snapshot = target->traced.snapshot;
	Form_pg_publication_namespace member;
	Form_pg_publication publication;
	EtlScan scan;

	if ((table->kind != RELKIND_RELATION && table->kind != RELKIND_PARTITIONED_TABLE) ||
		table->persistence != RELPERSISTENCE_PERMANENT)
		return uses;
	scan = etl_scan_begin(
		PublicationNamespaceRelationId, PublicationNamespacePnnspidPnpubidIndexId, snapshot,
		(EtlOidKey){Anum_pg_publication_namespace_pnnspid, table->namespace}, (EtlOidKey){0});
	while ((member = etl_scan_next(&scan)) != NULL)
		uses = add_use(uses, with_write_order(etl_publication_use(target, member->pnpubid), &scan));
	if (target->is_child)
		return uses;
	scan =
		etl_scan_begin(PublicationRelationId, InvalidOid, snapshot, (EtlOidKey){0}, (EtlOidKey){0});
	while ((publication = etl_scan_next(&scan)) != NULL)
	{
		if (publication->puballtables)
			uses = add_use(uses,
						   with_write_order(etl_publication_use(target, publication->oid), &scan));
	}
	return uses;
}

/* Returns the OIDs of a table's direct children or, if "children" is false, of its parents. */
static List *
inheritance_neighbours(Oid relid, bool children, Snapshot snapshot)
{
	EtlScan scan = etl_scan_begin(
		InheritsRelationId, children ? InheritsParentIndexId : InheritsRelidSeqnoIndexId, snapshot,
		(EtlOidKey){children ? Anum_pg_inherits_inhparent : Anum_pg_inherits_inhrelid, relid},
		(EtlOidKey){0});
	Form_pg_inherits row;
	List *relids = NIL;

	while ((row = etl_scan_next(&scan)) != NULL)
		relids = lappend_oid(relids, children ? row->inhrelid : row->inhparent);
	return relids;
}

/*
 * Appends the uses of a relation: by its dependents, by publications and by its parent
 * tables.  It then does the same for its partitions and, if "with_children" is set, for
 * the tables that inherit from it.  The names of partitions are appended to "names".
 */
static List *
add_relation_uses(List *uses, EtlReadObject target, const EtlRelation *relation, bool with_children,
				  List **names)
{
	Snapshot snapshot = target.traced.snapshot;
	ListCell *cell;

	check_stack_depth();
	target.traced.relid = relation->relid;
	target.traced.columns = etl_lookup_columns(relation->relid, snapshot);
	uses = add_dependent_uses(uses, &target, relation->schema,
							  llast(etl_subject_parts(relation->subject)));
	uses = add_broad_publications(uses, &target, relation);
	if (relation->kind == RELKIND_VIEW || relation->kind == RELKIND_MATVIEW)
		return uses;

	if (!target.is_child)
	{
		foreach(cell, inheritance_neighbours(relation->relid, false, snapshot))
			uses = add_use(uses, etl_parent_use(&target, lfirst_oid(cell)));
	}
	if (!with_children && relation->kind != RELKIND_PARTITIONED_TABLE)
		return uses;
	target.is_child = true;
	foreach(cell, inheritance_neighbours(relation->relid, true, snapshot))
	{
		const EtlRelation *child = etl_relation_describe(lfirst_oid(cell), snapshot);

		if (child == NULL)
			continue;
		if (child->is_partition)
			*names = etl_append_text(*names, child->subject);
		uses = add_relation_uses(uses, target, child, with_children, names);
	}
	return uses;
}

/*
 * Returns the uses of a dataset as the snapshot sees them, or NIL if it is not an object of
 * this database.  "is_changed" says that it is the changed subject; a change to a table is
 * also one to the tables that inherit from it, so their uses are then included.  The names
 * of its partitions, by which other providers may know it, are appended to "names".
 */
List *
etl_catalog_uses(const char *dataset, bool is_changed, Snapshot snapshot, List **names)
{
	EtlReadObject target = {dataset, {.snapshot = snapshot}};
	const EtlRelation *relation;
	const EtlObject *object;
	EtlName name;

	if (dataset[0] == ETL_FUNCTION_KEY)
	{
		Form_pg_proc function;

		target.traced.function = atooid(dataset + 1);
		function = etl_lookup(ProcedureRelationId, target.traced.function, snapshot).form;
		return function == NULL
				   ? NIL
				   : add_dependent_uses(NIL, &target,
										etl_lookup_schema(function->pronamespace, snapshot),
										NameStr(function->proname));
	}
	relation = etl_lookup_subject(dataset, snapshot);
	if (relation != NULL && etl_relation_kind_has_shape(relation->kind))
		return add_relation_uses(NIL, target, relation, is_changed, names);
	if (!is_changed || (object = etl_lookup_used_object(dataset, snapshot)) == NULL)
		return NIL;
	if (object->class == ProcedureRelationId)
		target.traced.function = object->oid;
	else
		target.untraced = object;
	name = etl_name_parse(dataset, NULL);
	return add_dependent_uses(NIL, &target, name.schema, name.name);
}
