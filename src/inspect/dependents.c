/* Walks pg_depend from a changed object to the objects whose shape it is part of. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/partition.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_default_acl.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_namespace.h"
#include "catalog/pg_publication_rel.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "inspect/catalog.h"
#include "inspect/dependents.h"
#include "inspect/object_lookup.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "model/map.h"
#include "rewrite/rewriteSupport.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

typedef struct ObjectKey
{
	Oid class;
	Oid object;
} ObjectKey;

struct EtlDependents
{
	EtlRelationVisitor visit;
	void *context;
	EtlIdMap *seen; /* for each object, the widest EtlReach that it was followed with */
	EtlObjectCallback report_object; /* may be NULL */
	EtlIdMap *reached;				 /* the relations that another object led to */
};

static void follow(EtlDependents *walk, Oid class, Oid object, EtlReach reach);

/* Returns the table or domain of a constraint, or an invalid address if the constraint is gone. */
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

/*
 * Returns true if a stored query has column aliases, as in FROM t AS x (a).  That is
 * printed with a name for each column that t has now.
 */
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
 * Returns true if the text of a stored query can depend on columns that it does not use.
 * A join with USING or an alias is printed with new column names when any two columns that
 * it can see are named alike.  In the stored tree, a join's alias is what comes before
 * ":rtindex".
 */
static bool
prints_all_column_names(const char *tree)
{
	return strstr(tree, ":usingClause (") != NULL || strstr(tree, "} :rtindex ") != NULL ||
		   has_column_aliases(tree);
}

/*
 * Returns the relation of a rewrite rule, or an invalid address if the rule is gone.  With
 * "only_joins", the address is also invalid unless prints_all_column_names() holds.
 */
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

/* Returns whether prints_all_column_names() holds for a subquery of a row security policy. */
static bool
policy_prints_all_column_names(Oid policy)
{
	EtlScan scan = etl_scan(PolicyRelationId, PolicyOidIndexId, Anum_pg_policy_oid, policy);
	bool found = false;

	while (etl_scan_next(&scan) != NULL)
	{
		const char *visible = etl_scan_text(&scan, Anum_pg_policy_polqual);
		const char *allowed = etl_scan_text(&scan, Anum_pg_policy_polwithcheck);

		found = (visible != NULL && prints_all_column_names(visible)) ||
				(allowed != NULL && prints_all_column_names(allowed));
	}
	return found;
}

/* The catalogs whose rows are parts of another object, and the column that names that object. */
static const struct
{
	Oid class;
	Oid oid_index;
	AttrNumber oid_column;
	Oid whole_class;
	AttrNumber whole_column;
} parts[] = {
	{TriggerRelationId, TriggerOidIndexId, Anum_pg_trigger_oid, RelationRelationId,
	 Anum_pg_trigger_tgrelid},
	{PolicyRelationId, PolicyOidIndexId, Anum_pg_policy_oid, RelationRelationId,
	 Anum_pg_policy_polrelid},
	{StatisticExtRelationId, StatisticExtOidIndexId, Anum_pg_statistic_ext_oid, RelationRelationId,
	 Anum_pg_statistic_ext_stxrelid},
	{PublicationRelRelationId, PublicationRelObjectIndexId, Anum_pg_publication_rel_oid,
	 PublicationRelationId, Anum_pg_publication_rel_prpubid},
	{PublicationNamespaceRelationId, PublicationNamespaceObjectIndexId,
	 Anum_pg_publication_namespace_oid, PublicationRelationId,
	 Anum_pg_publication_namespace_pnpubid},
	{DefaultAclRelationId, DefaultAclOidIndexId, Anum_pg_default_acl_oid, NamespaceRelationId,
	 Anum_pg_default_acl_defaclnamespace},
	{AccessMethodOperatorRelationId, AccessMethodOperatorOidIndexId, Anum_pg_amop_oid,
	 OperatorFamilyRelationId, Anum_pg_amop_amopfamily},
	{AccessMethodProcedureRelationId, AccessMethodProcedureOidIndexId, Anum_pg_amproc_oid,
	 OperatorFamilyRelationId, Anum_pg_amproc_amprocfamily},
};

/* Returns whether the rows of a catalog are parts of a relation, a schema or another subject. */
bool
etl_class_holds_parts(Oid class)
{
	for (size_t i = 0; i < lengthof(parts); i++)
	{
		if (parts[i].class == class)
			return true;
	}
	return class == ConstraintRelationId || class == RewriteRelationId;
}

/* Like etl_whole_of(), for any class that is not a special case there. */
static ObjectAddress
whole_of_row(Oid class, Oid object)
{
	for (size_t i = 0; i < lengthof(parts); i++)
	{
		ObjectAddress whole = InvalidObjectAddress;
		EtlScan scan;

		if (parts[i].class != class)
			continue;
		scan = etl_scan(class, parts[i].oid_index, parts[i].oid_column, object);
		while (etl_scan_next(&scan) != NULL)
		{
			Oid oid = DatumGetObjectId(etl_scan_datum(&scan, parts[i].whole_column));

			ObjectAddressSet(whole, parts[i].whole_class, oid);

			/* Default privileges that are in no schema are part of their role's. */
			if (class == DefaultAclRelationId && !OidIsValid(oid))
				ObjectAddressSet(whole, AuthIdRelationId,
								 ((Form_pg_default_acl) GETSTRUCT(scan.tuple))->defaclrole);

			/* A foreign key's triggers are no part of the table that it refers to. */
			if (class == TriggerRelationId &&
				((Form_pg_trigger) GETSTRUCT(scan.tuple))->tgisinternal)
				whole = InvalidObjectAddress;
		}
		return whole;
	}
	return (ObjectAddress){class, object};
}

/*
 * Returns the object that this one is a part of, such as the relation of an index, a trigger or
 * a policy.  Any other object is its own whole.  The class is invalid for a part that is gone.
 */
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
			return whole_of_row(class, object);
	}
}

/* Returns the table that owns a serial or identity sequence; InvalidOid for any other relation. */
Oid
etl_table_owning(Oid relid)
{
	if (get_rel_relkind(relid) != RELKIND_SEQUENCE)
		return InvalidOid;
	return etl_table_of_sequence(relid, NULL);
}

/* Returns the OIDs of the relations that a view's query names, some more than once. */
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

/* Starts a walk, which will call "visit" for each relation that it finds. */
EtlDependents *
etl_dependents_begin(EtlRelationVisitor visit, void *context)
{
	EtlDependents *walk = palloc(sizeof(EtlDependents));

	*walk = (EtlDependents){visit, context, etl_id_map_create(), .reached = etl_id_map_create()};
	return walk;
}

/* Has the walk also report the objects that are not relations. */
void
etl_dependents_report_objects(EtlDependents *walk, EtlObjectCallback report)
{
	walk->report_object = report;
}

/* Notes that the object is followed as far as "reach".  Returns false if it already was. */
static bool
mark_seen(EtlDependents *walk, ObjectKey key, EtlReach reach)
{
	static EtlReach reaches[] = {ETL_REACH_SELF, ETL_REACH_CONTENTS, ETL_REACH_JOINS,
								 ETL_REACH_MENTIONS};
	void **seen = etl_id_map_slot(walk->seen, etl_id_pair(key.class, key.object));

	Assert((size_t) reach < lengthof(reaches));
	if (*seen != NULL && *(EtlReach *) *seen >= reach)
		return false;
	*seen = &reaches[reach];
	return true;
}

/* Returns the object's direct dependents as a flat list of OIDs: class, object, class, object... */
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

/*
 * Continues the walk at each object that depends directly on this one.  For a relation
 * with ETL_REACH_JOINS, those are only the views and policies that print all of its column names.
 */
static void
visit_dependents(EtlDependents *walk, ObjectKey key, EtlReach reach)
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

			follow(walk, class, object, renamed ? reach : ETL_REACH_CONTENTS);
		}
		else if (class == RewriteRelationId &&
				 mark_seen(walk, (ObjectKey){class, object}, ETL_REACH_CONTENTS))
		{
			ObjectAddress view = whole_of_rule(object, true);

			follow(walk, view.classId, view.objectId, ETL_REACH_CONTENTS);
		}
		else if (class == PolicyRelationId && policy_prints_all_column_names(object))
			follow(walk, class, object, ETL_REACH_SELF);
	}
	list_free(dependents);
}

/* Reports a relation and the tables that it is a partition of, and follows its row type. */
static void
visit_relation(EtlDependents *walk, Oid relid, EtlReach reach)
{
	Oid row_type = get_rel_type_id(relid);
	ListCell *cell;

	walk->visit(relid, walk->context);

	/* A composite type's attributes and their comments belong to a relation. */
	if (OidIsValid(row_type) &&
		(reach > ETL_REACH_SELF || get_rel_relkind(relid) == RELKIND_COMPOSITE_TYPE))
		follow(walk, TypeRelationId, row_type, reach);
	else if (!OidIsValid(row_type))
		follow(walk, RelationRelationId, etl_table_owning(relid), ETL_REACH_SELF);

	/* An index of a partition can be the one that makes its root's index valid. */
	if (get_rel_relispartition(relid))
	{
		List *ancestors = get_partition_ancestors(relid);

		foreach(cell, ancestors)
			walk->visit(lfirst_oid(cell), walk->context);
	}
}

/*
 * Reports all operators that did not come with the server, once in a walk.  Making or dropping one
 * changes its commutator and negator, and pg_depend does not list those links.
 */
static void
report_operators(EtlDependents *walk)
{
	Form_pg_operator row;
	List *operators = NIL;
	ListCell *cell;
	EtlScan scan;

	if (!mark_seen(walk, (ObjectKey){OperatorRelationId, InvalidOid}, ETL_REACH_SELF))
		return;
	scan = etl_scan(OperatorRelationId, InvalidOid, 0, InvalidOid);
	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->oid >= FirstNormalObjectId)
			operators = lappend_oid(operators, row->oid);
	}
	foreach(cell, operators)
	{
		if (!OidIsValid(getExtensionOfObject(OperatorRelationId, lfirst_oid(cell))))
			walk->report_object(OperatorRelationId, lfirst_oid(cell), walk->context);
	}
}

/* Returns true for an array type or a table's row type, which was never a subject of its own. */
static bool
comes_with_another(Oid type)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	Form_pg_type row;
	bool result;

	if (!HeapTupleIsValid(tuple))
		return false;
	row = (Form_pg_type) GETSTRUCT(tuple);
	result = IsTrueArrayType(row) || (OidIsValid(row->typrelid) &&
									  etl_relation_kind_has_shape(get_rel_relkind(row->typrelid)));
	ReleaseSysCache(tuple);
	return result;
}

/* Does what etl_dependents_visit() does.  "is_start" tells that no other object led here. */
static void
visit_object(EtlDependents *walk, Oid class, Oid object, EtlReach reach, bool is_start)
{
	ObjectAddress whole = etl_whole_of(class, object);
	ObjectKey key = {whole.classId, whole.objectId};
	bool is_part = key.class != class || key.object != object;

	check_stack_depth();
	if (is_part)
		reach = Min(reach, ETL_REACH_CONTENTS);
	if (key.class == RelationRelationId && OidIsValid(key.object) && (is_part || !is_start))
		*etl_id_map_slot(walk->reached, key.object) = walk;
	if (!OidIsValid(key.class) || !OidIsValid(key.object) || !mark_seen(walk, key, reach))
		return;
	if (key.class == RelationRelationId)
		visit_relation(walk, key.object, reach);
	else if (walk->report_object != NULL &&
			 (key.class != TypeRelationId || !comes_with_another(key.object)))
		walk->report_object(key.class, key.object, walk->context);

	/* A range's definition names its multirange, though the dependency runs the other way. */
	if (key.class == TypeRelationId && type_is_multirange(key.object))
		follow(walk, TypeRelationId, get_multirange_range(key.object), ETL_REACH_SELF);
	if (key.class == OperatorRelationId && walk->report_object != NULL)
		report_operators(walk);
	if (reach == ETL_REACH_SELF)
		return;

	/* A view prints every column of a function that returns a row type. */
	if (reach > ETL_REACH_CONTENTS || key.class == TypeRelationId ||
		key.class == ProcedureRelationId)
		visit_dependents(walk, key, reach);
}

static void
follow(EtlDependents *walk, Oid class, Oid object, EtlReach reach)
{
	visit_object(walk, class, object, reach, false);
}

/*
 * Reports each relation whose shape a change of the object can alter, including the object
 * itself.  It skips objects that this walk has already followed as far as "reach".
 */
void
etl_dependents_visit(EtlDependents *walk, Oid class, Oid object, EtlReach reach)
{
	visit_object(walk, class, object, reach, true);
}

/* Returns whether one of a relation's parts, or something that it uses, led the walk to it. */
bool
etl_dependents_led_to(const EtlDependents *walk, Oid relid)
{
	return etl_id_map_get(walk->reached, relid) != NULL;
}
