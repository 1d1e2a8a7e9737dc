/*
 * A column or view that depends on a temporary type or function is dropped with it
 * when the session ends, and nothing can refuse that.  So the policy has to judge
 * the transaction that makes the dependency.
 */
#include "postgres.h"

#include "capture/plan.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "inspect/catalog/scan.h"
#include "miscadmin.h"

/* Whether dropping some temporary schema cascades to the object. */
static bool
falls_with_session(EtlMap *seen, Oid class, Oid object)
{
	void **slot = etl_map_slot(seen, psprintf("%u %u", class, object));
	bool falls = false;
	Form_pg_depend row;
	EtlScan scan;

	check_stack_depth();
	if (class == NamespaceRelationId)
		return isAnyTempNamespace(object);
	if (*slot != NULL)
		return false;
	*slot = seen;

	scan = etl_scan_begin(DependRelationId, DependDependerIndexId, NULL,
						  (EtlOidKey){Anum_pg_depend_classid, class},
						  (EtlOidKey){Anum_pg_depend_objid, object});
	while ((row = etl_scan_next(&scan)) != NULL)
		falls = falls || falls_with_session(seen, row->refclassid, row->refobjid);

	/* A view's rule and a generated column's expression take their owner along. */
	scan = etl_scan_begin(DependRelationId, DependReferenceIndexId, NULL,
						  (EtlOidKey){Anum_pg_depend_refclassid, class},
						  (EtlOidKey){Anum_pg_depend_refobjid, object});
	while ((row = etl_scan_next(&scan)) != NULL)
		falls = falls || (row->deptype == DEPENDENCY_INTERNAL &&
						  falls_with_session(seen, row->classid, row->objid));
	return falls;
}

List *
etl_temporary_dependence(Oid relid)
{
	EtlChange *change;
	Oid schema;
	Oid toast_schema;

	GetTempNamespaceState(&schema, &toast_schema);
	if (!OidIsValid(schema) || !falls_with_session(etl_map_create(16), RelationRelationId, relid))
		return NIL;
	change = etl_change_create(ETL_UNKNOWN_CHANGE, NULL, NULL, "depends on a temporary object");
	change->note = "What depends on it is dropped when the session ends.";
	return list_make1(change);
}
