/* Walks over pg_depend, between policies, functions, views and tables. */
#include "postgres.h"

#include "access/reloptions.h"
#include "capture/recent.h"
#include "capture/row_security.h"
#include "catalog/partition.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "commands/defrem.h"
#include "inspect/scan.h"
#include "lineage/bodies.h"
#include "miscadmin.h"
#include "model/relation_properties.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#define ROW_PRIVILEGES (ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE)

typedef struct Walk
{
	EtlPlan *plan;
	Oid role; /* that made the change */
	EtlIdMap *seen;
} Walk;

/* What pg_class says of a relation's access.  All is zero for one that is gone. */
typedef struct Security
{
	char kind;
	Oid owner;
	bool is_partition;
	bool enabled;
	bool forced;
	bool runs_as_reader; /* security_invoker */
	bool has_grantees;
} Security;

/* Returns whether a list, which may be a null, lets another role than the owner at any row. */
static bool
has_grantees(Datum list, Oid owner)
{
	const Acl *acl = list != (Datum) 0 ? DatumGetAclP(list) : NULL;

	for (int i = 0; acl != NULL && i < ACL_NUM(acl); i++)
	{
		if (ACL_DAT(acl)[i].ai_grantee != owner &&
			(ACLITEM_GET_PRIVS(ACL_DAT(acl)[i]) & ROW_PRIVILEGES) != 0)
			return true;
	}
	return false;
}

static Security
security_of(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class row;
	Security security;
	Datum datum;
	bool isnull;
	ListCell *cell;

	if (!HeapTupleIsValid(tuple))
		return (Security){0};
	row = (Form_pg_class) GETSTRUCT(tuple);
	security = (Security){row->relkind, row->relowner, row->relispartition, row->relrowsecurity,
						  row->relforcerowsecurity};
	datum = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &isnull);
	security.has_grantees = !isnull && has_grantees(datum, row->relowner);
	datum = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_reloptions, &isnull);
	foreach(cell, untransformRelOptions(isnull ? (Datum) 0 : datum))
	{
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "security_invoker") == 0 && option->arg != NULL)
			parse_bool(defGetString(option), &security.runs_as_reader);
	}
	ReleaseSysCache(tuple);
	return security;
}

static bool
is_view(char kind)
{
	return kind == RELKIND_VIEW || kind == RELKIND_MATVIEW;
}

/* Returns false if the walk has been at this pair of numbers before. */
static bool
visit(EtlIdMap *seen, uint32 first, uint32 second)
{
	void **slot = etl_id_map_slot(seen, etl_id_pair(first, second));
	bool is_first = *slot == NULL;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	*slot = seen;
	return is_first;
}

/* Returns the ObjectAddress of each object that depends on this one. */
static List *
dependents_of(Oid class, Oid object)
{
	EtlScan scan = etl_scan_begin(DependRelationId, DependReferenceIndexId, NULL,
								  (EtlOidKey){Anum_pg_depend_refclassid, class},
								  (EtlOidKey){Anum_pg_depend_refobjid, object});
	List *dependents = NIL;
	Form_pg_depend row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		ObjectAddress *address = palloc(sizeof(ObjectAddress));

		ObjectAddressSet(*address, row->classid, row->objid);
		dependents = lappend(dependents, address);
	}
	return dependents;
}

/* Returns whether a table is guarded, for a change that "role" made. */
bool
etl_table_is_guarded(EtlPlan *plan, Oid role, Oid relid)
{
	const EtlObject *table;
	const EtlVersion *head;
	const EtlTouch *touch;
	const EtlShape *recorded;

	if (!security_of(relid).enabled ||
		(table = etl_object_describe(RelationRelationId, relid, NULL)) == NULL)
		return false;
	head = etl_plan_head(plan, table->subject);
	if (!etl_version_is_present(head))
	{
		touch = etl_plan_touch(plan, table);
		return touch == NULL || !touch->created || (head != NULL && head->grace_until != 0);
	}
	if (etl_subject_is_new(head, role))
		return false;
	recorded = etl_observation_shape(etl_version_observation(head));
	return recorded->revision == 0 ||
		   etl_property_get(etl_shape_property(recorded, &etl_row_security_property), "enabled") !=
			   NULL;
}

static bool
any_policy_exists(void)
{
	EtlScan scan =
		etl_scan_begin(PolicyRelationId, InvalidOid, NULL, (EtlOidKey){0}, (EtlOidKey){0});

	if (etl_scan_next(&scan) == NULL)
		return false;
	etl_scan_end(&scan);
	return true;
}

/* Returns the OIDs of the functions whose bodies, in quotes, have the name of this one. */
static List *
quoted_callers(Walk *walk, Oid function)
{
	const char *name = get_func_name(function);
	const char *schema = name != NULL ? get_namespace_name(get_func_namespace(function)) : NULL;

	return schema != NULL ? etl_functions_mentioning(schema, name, etl_plan_before(walk->plan))
						  : NIL;
}

static bool
reaches_policy(Walk *walk, Oid class, Oid object)
{
	ListCell *cell;

	if (!visit(walk->seen, class, object))
		return false;
	if (class == PolicyRelationId)
		return etl_table_is_guarded(walk->plan, walk->role, etl_whole_of(class, object).objectId);
	if (class == RewriteRelationId)
		return reaches_policy(walk, RelationRelationId, etl_whole_of(class, object).objectId);
	if (class != ProcedureRelationId && class != OperatorRelationId &&
		(class != RelationRelationId || !is_view(get_rel_relkind(object))))
		return false;
	foreach(cell, dependents_of(class, object))
	{
		const ObjectAddress *dependent = lfirst(cell);

		if (reaches_policy(walk, dependent->classId, dependent->objectId))
			return true;
	}
	foreach(cell, class == ProcedureRelationId ? quoted_callers(walk, object) : NIL)
	{
		if (reaches_policy(walk, class, lfirst_oid(cell)))
			return true;
	}
	return false;
}

/*
 * Returns whether a guarded table's policy uses a function, operator or view, also through others
 * of those.  A body in quotes counts as calling each function whose name it has.
 */
bool
etl_policy_uses(EtlPlan *plan, Oid role, const EtlObject *object)
{
	return any_policy_exists() &&
		   reaches_policy(&(Walk){plan, role, etl_id_map_create()}, object->class, object->oid);
}

/* The policies of a partitioned table do not apply to what reads a partition. */
static bool
has_guarded_ancestor(Walk *walk, Oid partition)
{
	ListCell *cell;

	foreach(cell, get_partition_ancestors(partition))
	{
		if (etl_table_is_guarded(walk->plan, walk->role, lfirst_oid(cell)))
			return true;
	}
	return false;
}

/*
 * Returns whether reading a view reads a guarded table without the reader's policies.  Below a
 * materialized view, "is_stored" is set: its rows were chosen for its owner.
 */
static bool
reads_past_policies(Walk *walk, Oid view, bool is_stored)
{
	Security security = security_of(view);
	ListCell *cell;

	is_stored |= security.kind == RELKIND_MATVIEW;
	if ((security.runs_as_reader && !is_stored) || !visit(walk->seen, view, is_stored))
		return false;
	foreach(cell, etl_relations_in_query(view))
	{
		Oid relid = lfirst_oid(cell);
		Security table = security_of(relid);

		if (is_view(table.kind) && reads_past_policies(walk, relid, is_stored))
			return true;
		if (table.is_partition && has_guarded_ancestor(walk, relid))
			return true;
		if (table.enabled &&
			(is_stored || has_bypassrls_privilege(security.owner) ||
			 (!table.forced && has_privs_of_role(security.owner, table.owner))) &&
			etl_table_is_guarded(walk->plan, walk->role, relid))
			return true;
	}
	return false;
}

/* Returns whether whoever may read a view can get rows that a guarded table would hide from them.
 */
bool
etl_view_shows_hidden_rows(EtlPlan *plan, Oid role, Oid view)
{
	return reads_past_policies(&(Walk){plan, role, etl_id_map_create()}, view, false);
}

static bool
column_has_grantees(Oid relid, Oid owner)
{
	EtlScan scan = etl_scan_attributes(relid, NULL);
	bool found = false;

	while (etl_scan_next(&scan) != NULL)
		found |= has_grantees(etl_scan_datum(&scan, Anum_pg_attribute_attacl), owner);
	return found;
}

static bool
is_open_to_others(EtlIdMap *seen, Oid view)
{
	Security security = security_of(view);
	ListCell *cell;

	if (!is_view(security.kind) || security.runs_as_reader || !visit(seen, view, 0))
		return false;
	if (security.has_grantees || column_has_grantees(view, security.owner))
		return true;
	foreach(cell, dependents_of(RelationRelationId, view))
	{
		const ObjectAddress *rule = lfirst(cell);

		if (rule->classId == RewriteRelationId &&
			is_open_to_others(seen, etl_whole_of(rule->classId, rule->objectId).objectId))
			return true;
	}
	return false;
}

/* Returns whether a view, or one over it, runs as its owner and is granted to another role. */
bool
etl_view_is_open_to_others(Oid view)
{
	return is_open_to_others(etl_id_map_create(), view);
}
