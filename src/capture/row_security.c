/* Guarded tables, and the walk over pg_depend from an object to the policies that use it. */
#include "postgres.h"

#include "access/reloptions.h"
#include "capture/recent.h"
#include "capture/row_security.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "commands/defrem.h"
#include "inspect/object_row.h"
#include "lineage/bodies.h"
#include "miscadmin.h"
#include "model/relation_properties.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

typedef struct Walk
{
	EtlPlan *plan;
	Oid role; /* that made the change */
	EtlIdMap *seen;
	List *tables;
} Walk;

/* Returns whether a list, which may be a null, lets another role than the owner use the object. */
bool
etl_acl_has_grantees(Datum list, Oid owner)
{
	const Acl *acl = list != (Datum) 0 ? DatumGetAclP(list) : NULL;

	for (int i = 0; acl != NULL && i < ACL_NUM(acl); i++)
	{
		if (ACL_DAT(acl)[i].ai_grantee != owner &&
			(ACLITEM_GET_PRIVS(ACL_DAT(acl)[i]) & (ETL_ROW_PRIVILEGES | ACL_EXECUTE)) != 0)
			return true;
	}
	return false;
}

/* Returns what pg_class says of a relation's access.  All is zero for one that is gone. */
EtlSecurity
etl_security_of(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class row;
	EtlSecurity security;
	Datum datum;
	bool isnull;
	ListCell *cell;

	if (!HeapTupleIsValid(tuple))
		return (EtlSecurity){0};
	row = (Form_pg_class) GETSTRUCT(tuple);
	security = (EtlSecurity){row->relkind,
							 row->relowner,
							 row->relispartition,
							 row->relrowsecurity,
							 row->relforcerowsecurity,
							 row->relhasrules};
	datum = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &isnull);
	security.has_grantees = !isnull && etl_acl_has_grantees(datum, row->relowner);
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

/* Returns false if a walk has been at this pair of numbers before. */
bool
etl_first_visit(EtlIdMap *seen, uint32 first, uint32 second)
{
	void **slot = etl_id_map_slot(seen, etl_id_pair(first, second));
	bool is_first = *slot == NULL;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	*slot = seen;
	return is_first;
}

/* Returns the ObjectAddress of each object that depends on this one. */
List *
etl_direct_dependents(Oid class, Oid object)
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

	if (!etl_security_of(relid).enabled ||
		(table = etl_object_describe(RelationRelationId, relid, NULL)) == NULL ||
		!etl_relation_is_users(table->relation))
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

/* Returns whether the database has any row security policy. */
bool
etl_any_policy_exists(void)
{
	EtlScan scan =
		etl_scan_begin(PolicyRelationId, InvalidOid, NULL, (EtlOidKey){0}, (EtlOidKey){0});

	if (etl_scan_next(&scan) == NULL)
		return false;
	etl_scan_end(&scan);
	return true;
}

/* Returns the OIDs of the functions whose bodies, in quotes, name a function or relation. */
List *
etl_quoted_users(EtlPlan *plan, Oid class, Oid object)
{
	const EtlRow *row = etl_row_find(class, object, NULL);
	const char *schema = row != NULL ? get_namespace_name(etl_row_namespace(row)) : NULL;

	if (schema == NULL)
		return NIL;
	return etl_functions_mentioning(schema, etl_row_name(row),
									class == ProcedureRelationId ? ETL_NAME_OF_FUNCTION
																 : ETL_NAME_OF_RELATION,
									etl_plan_before(plan));
}

static void
find_policies(Walk *walk, Oid class, Oid object)
{
	Oid whole = etl_whole_of(class, object).objectId;
	ListCell *cell;

	if (!etl_first_visit(walk->seen, class, object))
		return;
	if (class == PolicyRelationId && etl_table_is_guarded(walk->plan, walk->role, whole))
		walk->tables = list_append_unique_oid(walk->tables, whole);
	if (class == RewriteRelationId)
		find_policies(walk, RelationRelationId, whole);
	if (class != ProcedureRelationId && class != OperatorRelationId &&
		(class != RelationRelationId || !etl_is_view(get_rel_relkind(object))))
		return;
	foreach(cell, etl_direct_dependents(class, object))
	{
		const ObjectAddress *dependent = lfirst(cell);

		find_policies(walk, dependent->classId, dependent->objectId);
	}
	foreach(cell, class != OperatorRelationId ? etl_quoted_users(walk->plan, class, object) : NIL)
		find_policies(walk, ProcedureRelationId, lfirst_oid(cell));
}

/*
 * Returns the OIDs of the guarded tables whose policies use a function, operator or view, also
 * through others of those.  A body in quotes counts as using what it names.
 */
List *
etl_tables_whose_policies_use(EtlPlan *plan, Oid role, const EtlObject *object)
{
	Walk walk = {plan, role};

	if (!etl_any_policy_exists())
		return NIL;
	walk.seen = etl_id_map_create();
	find_policies(&walk, object->class, object->oid);
	return walk.tables;
}
