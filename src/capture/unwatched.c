/* Compares an unwatched object's catalog rows with those from before the transaction. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/bypass.h"
#include "capture/row_security.h"
#include "capture/unwatched.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_rewrite.h"
#include "inspect/object_row.h"
#include "model/text.h"
#include "utils/acl.h"
#include "utils/array.h"

static bool
is_ours(HeapTuple row)
{
	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
}

static const Acl *
privileges_of(const EtlRow *row, Oid owner)
{
	Datum acl = etl_row_attribute(row, get_object_attnum_acl(row->class));

	return acl != (Datum) 0
			   ? DatumGetAclP(acl)
			   : acldefault(row->class == RelationRelationId ? OBJECT_TABLE : OBJECT_FUNCTION,
							owner);
}

/* Returns whether a role has a privilege on the object, or on a column, that it may have lacked. */
static bool
gained_privileges(const EtlObject *object, const EtlRow *before, const EtlRow *now)
{
	const Acl *old = privileges_of(before, object->owner);
	const Acl *acl = privileges_of(now, object->owner);
	bool gained = false;
	EtlScan scan;

	for (int i = 0; i < ACL_NUM(acl); i++)
	{
		AclMode privileges = ACLITEM_GET_PRIVS(ACL_DAT(acl)[i]);

		for (int j = 0; j < ACL_NUM(old); j++)
		{
			if (ACL_DAT(old)[j].ai_grantee == ACL_DAT(acl)[i].ai_grantee)
				privileges &= ~ACLITEM_GET_PRIVS(ACL_DAT(old)[j]);
		}
		gained |= privileges != 0;
	}
	if (object->class != RelationRelationId)
		return gained;
	scan = etl_scan_attributes(object->oid, NULL);
	while (etl_scan_next(&scan) != NULL)
		gained |=
			is_ours(scan.tuple) &&
			etl_acl_has_grantees(etl_scan_datum(&scan, Anum_pg_attribute_attacl), object->owner);
	return gained;
}

static bool
same_texts(const EtlRow *a, const EtlRow *b, const char *column)
{
	return strcmp(etl_join(etl_row_texts(a, column), ","),
				  etl_join(etl_row_texts(b, column), ",")) == 0;
}

/* Returns whether a function or view has another definition or owner, or runs with other rights. */
static bool
may_give_other_results(const EtlObject *object, const EtlRow *before, const EtlRow *now)
{
	ListCell *cell;

	if (DatumGetObjectId(etl_row_attribute(before, get_object_attnum_owner(object->class))) !=
		object->owner)
		return true;
	if (object->class != RelationRelationId)
		return etl_row_column(before, "prosecdef") != etl_row_column(now, "prosecdef") ||
			   !same_texts(before, now, "proconfig") ||
			   !etl_same_text(etl_row_text(before, "prosrc"), etl_row_text(now, "prosrc")) ||
			   !etl_same_text(etl_row_text(before, "prosqlbody"), etl_row_text(now, "prosqlbody"));
	foreach(cell, etl_rows_with(RewriteRelationId, RewriteRelRulenameIndexId,
								Anum_pg_rewrite_ev_class, object->oid))
	{
		if (is_ours(((EtlRow *) lfirst(cell))->tuple))
			return true;
	}
	return !same_texts(before, now, "reloptions");
}

/* Returns the OIDs of the guarded tables that this transaction opened through an object. */
static List *
tables_opened(EtlPlan *plan, Oid role, const EtlObject *object)
{
	const EtlRow *before = etl_row_find(object->class, object->oid, etl_plan_before(plan));
	const EtlRow *now = etl_row_need(object->class, object->oid);

	if (before != NULL && may_give_other_results(object, before, now))
		return list_concat_unique_oid(etl_tables_opened_by(plan, role, object, false),
									  etl_tables_whose_policies_use(plan, role, object));
	if (before == NULL || gained_privileges(object, before, now))
		return etl_tables_opened_by(plan, role, object, false);
	return NIL;
}

/* Adds and flags the subjects that were opened through the plan's unwatched objects. */
void
etl_plan_add_opened_tables(EtlPlan *plan)
{
	ListCell *cell;
	ListCell *table;

	foreach(cell, plan->unwatched)
	{
		const EtlTouch *touch = lfirst(cell);
		const EtlObject *object = etl_object_describe(touch->class, touch->oid, NULL);

		if (!etl_object_can_be_watched(object) || !etl_may_bypass_row_security(object))
			continue;
		foreach(table, tables_opened(plan, touch->attribution.actor->role.oid, object))
		{
			const EtlRelation *opened = etl_relation_describe(lfirst_oid(table), NULL);
			EtlTarget *target =
				opened != NULL ? etl_plan_add_subject(plan, opened->subject, touch->attribution)
							   : NULL;

			if (target != NULL)
				target->opened_by = etl_append_text(target->opened_by, object->subject);
		}
	}
}

/* Returns the changes that report to the policy what has opened a target's rows. */
List *
etl_changes_of_opening(const EtlTarget *target)
{
	List *changes = NIL;
	ListCell *cell;

	foreach(cell, etl_sorted_set(list_copy(target->opened_by)))
	{
		EtlChange *change = etl_subject_change(ETL_SECURITY_CHANGED, NULL,
											   psprintf("opened by %s", (char *) lfirst(cell)));

		change->risks |= ETL_RISK_ACCESS_WIDENED;
		change->note =
			"That is not watched, and others can read this table's hidden rows through it.";
		changes = lappend(changes, change);
	}
	return changes;
}
