/* Walks pg_depend from a changed object to the relations whose shape it is part of. */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/partition.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "inspect/catalog.h"
#include "inspect/dependents.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "model/map.h"
#include "rewrite/rewriteSupport.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

typedef struct Key
{
	Oid class;
	Oid object;
} Key;

struct EtlDependents
{
	EtlRelationVisitor visit;
	void *context;
	EtlIdMap *seen; /* how far each object was followed */
};

static ObjectAddress
whole_of_constraint(Oid constraint)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	ObjectAddress whole = InvalidObjectAddress;
	Form_pg_constraint row;

	if (!HeapTupleIsValid(tuple))
		return whole;
	row = (Form_pg_constraint) GETSTRUCT(tuple);
	if (OidIsValid(row->conrelid))
		ObjectAddressSet(whole, RelationRelationId, row->conrelid);
	else
		ObjectAddressSet(whole, TypeRelationId, row->contypid);
	ReleaseSysCache(tuple);
	return whole;
}

/* FROM t AS x (a) is printed with a name for each column that t has now. */
static bool
has_column_aliases(const char *tree)
{
	while ((tree = strstr(tree, ":alias {ALIAS ")) != NULL &&
		   (tree = strstr(tree, " :colnames ")) != NULL)
	{
		if (tree[strlen(" :colnames ")] == '(')
			return true;
	}
	return false;
}

/*
 * A join with USING or an alias is printed with new column names when any two
 * that it can see are alike, even ones that the view does not use.  In the tree,
 * the alias is what comes before ":rtindex".
 */
static bool
prints_all_column_names(const char *tree)
{
	return strstr(tree, ":usingClause (") != NULL || strstr(tree, "} :rtindex ") != NULL ||
		   has_column_aliases(tree);
}

static ObjectAddress
whole_of_rule(Oid rule, bool only_joins)
{
	EtlScan scan = etl_scan(RewriteRelationId, RewriteOidIndexId, Anum_pg_rewrite_oid, rule);
	ObjectAddress whole = InvalidObjectAddress;
	Form_pg_rewrite row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		char *tree = only_joins ? etl_scan_text(&scan, Anum_pg_rewrite_ev_action) : NULL;

		if (tree == NULL || prints_all_column_names(tree))
			ObjectAddressSet(whole, RelationRelationId, row->ev_class);
		if (tree != NULL)
			pfree(tree);
	}
	return whole;
}

ObjectAddress
etl_whole_of(Oid class, Oid object)
{
	Oid table;

	switch (class)
	{
		case RelationRelationId:
			table = IndexGetRelation(object, true);
			return (ObjectAddress){class, OidIsValid(table) ? table : object};
		case AttrDefaultRelationId:
			return GetAttrDefaultColumnAddress(object);
		case ConstraintRelationId:
			return whole_of_constraint(object);
		case RewriteRelationId:
			return whole_of_rule(object, false);
		default:
			return (ObjectAddress){class, object};
	}
}

List *
etl_relations_in_query(Oid view)
{
	EtlScan scan = etl_scan_begin(
		DependRelationId, DependDependerIndexId, NULL,
		(EtlOidKey){Anum_pg_depend_classid, RewriteRelationId},
		(EtlOidKey){Anum_pg_depend_objid, get_rewrite_oid(view, ViewSelectRuleName, true)});
	List *relations = NIL;
	Form_pg_depend row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->refclassid == RelationRelationId && row->refobjid != view)
			relations = lappend_oid(relations, row->refobjid);
	}
	return relations;
}

EtlDependents *
etl_dependents_begin(EtlRelationVisitor visit, void *context)
{
	EtlDependents *walk = palloc(sizeof(EtlDependents));

	*walk = (EtlDependents){visit, context, etl_id_map_create()};
	return walk;
}

static bool
is_new(EtlDependents *walk, Key key, EtlReach reach)
{
	static EtlReach reaches[] = {ETL_REACH_CONTENTS, ETL_REACH_JOINS, ETL_REACH_MENTIONS};
	void **seen = etl_id_map_slot(walk->seen, etl_id_pair(key.class, key.object));

	if (*seen != NULL && *(EtlReach *) *seen >= reach)
		return false;
	*seen = &reaches[reach];
	return true;
}

static List *
dependents_of(Oid class, Oid object)
{
	EtlScan scan = etl_scan_begin(DependRelationId, DependReferenceIndexId, NULL,
								  (EtlOidKey){Anum_pg_depend_refclassid, class},
								  (EtlOidKey){Anum_pg_depend_refobjid, object});
	List *dependents = NIL;
	Form_pg_depend row;

	while ((row = etl_scan_next(&scan)) != NULL)
		dependents = lappend_oid(lappend_oid(dependents, row->classid), row->objid);
	return dependents;
}

static void
visit_dependents(EtlDependents *walk, Key key, EtlReach reach)
{
	List *dependents = dependents_of(key.class, key.object);
	bool only_joins = key.class == RelationRelationId && reach == ETL_REACH_JOINS;

	for (int i = 0; i < list_length(dependents); i += 2)
	{
		Oid class = list_nth_oid(dependents, i);
		Oid object = list_nth_oid(dependents, i + 1);

		if (!only_joins)
		{
			/* The name of a schema is part of its members' names, as a type's is of its array's. */
			bool renamed = key.class == NamespaceRelationId ||
						   (key.class == TypeRelationId && class == TypeRelationId);

			etl_dependents_visit(walk, class, object, renamed ? reach : ETL_REACH_CONTENTS);
		}
		else if (class == RewriteRelationId &&
				 is_new(walk, (Key){class, object}, ETL_REACH_CONTENTS))
		{
			ObjectAddress view = whole_of_rule(object, true);

			etl_dependents_visit(walk, view.classId, view.objectId, ETL_REACH_CONTENTS);
		}
	}
	list_free(dependents);
}

static void
visit_relation(EtlDependents *walk, Oid relid, EtlReach reach)
{
	Oid row_type = get_rel_type_id(relid);
	ListCell *cell;

	walk->visit(relid, walk->context);
	if (OidIsValid(row_type))
		etl_dependents_visit(walk, TypeRelationId, row_type, reach);

	/* An index of a partition can be the one that makes its root's index valid. */
	foreach(cell, get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL)
		walk->visit(lfirst_oid(cell), walk->context);
}

void
etl_dependents_visit(EtlDependents *walk, Oid class, Oid object, EtlReach reach)
{
	ObjectAddress whole = etl_whole_of(class, object);
	Key key = {whole.classId, whole.objectId};

	check_stack_depth();
	if (key.class != class || key.object != object)
		reach = ETL_REACH_CONTENTS;
	if (!OidIsValid(key.class) || !is_new(walk, key, reach))
		return;
	if (key.class == RelationRelationId)
		visit_relation(walk, key.object, reach);

	/* A view prints every column of a function that returns a row type. */
	if (reach > ETL_REACH_CONTENTS || key.class == TypeRelationId ||
		key.class == ProcedureRelationId)
		visit_dependents(walk, key, reach);
}
