/* Compares what everyone may do to a table with what it may do to the tables above. */
#include "postgres.h"

#include "capture/parents.h"
#include "capture/partitions.h"
#include "capture/recent.h"
#include "capture/row_security.h"
#include "capture/rows.h"
#include "catalog/pg_inherits.h"
#include "inspect/object_row.h"
#include "inspect/partitions.h"
#include "miscadmin.h"
#include "utils/acl.h"

/* Returns whether an object is not new to a role.  One without a history is new if it was just
 * made. */
bool
etl_object_is_older(EtlPlan *plan, Oid role, const EtlObject *object)
{
	const EtlVersion *head = etl_plan_head(plan, object->subject);

	return etl_version_is_present(head)
			   ? !etl_subject_is_new(head, role)
			   : etl_object_describe(object->class, object->oid, etl_plan_before(plan)) != NULL;
}

/* Returns the OIDs of the tables that inherit from one, at every level.  Partitions do not count.
 */
static List *
children_of(Oid relid)
{
	if (etl_security_of(relid).kind == RELKIND_PARTITIONED_TABLE || !has_subclass(relid))
		return NIL;
	return list_delete_first(find_all_inheritors(relid, NoLock, NULL));
}

/* Returns the OIDs of the tables that one inherits from or is a partition of, at every level. */
static List *
ancestors_of(Oid relid)
{
	List *tables = list_make1_oid(relid);
	ListCell *cell;

	for (int i = 0; i < list_length(tables); i++)
	{
		foreach(cell, etl_rows_with(InheritsRelationId, InheritsRelidSeqnoIndexId,
									Anum_pg_inherits_inhrelid, list_nth_oid(tables, i)))
			tables = list_append_unique_oid(
				tables, ((Form_pg_inherits) ((EtlRow *) lfirst(cell))->form)->inhparent);
	}
	return list_delete_first(tables);
}

static bool
table_is_older(EtlPlan *plan, Oid role, Oid relid)
{
	const EtlObject *table = etl_object_describe(RelationRelationId, relid, NULL);

	CHECK_FOR_INTERRUPTS();
	return table != NULL && etl_name_is_watched(plan->settings, table->subject) &&
		   etl_object_is_older(plan, role, table);
}

/* Returns whether a watched table that is not new to a role inherits from this one. */
bool
etl_has_older_children(EtlPlan *plan, Oid role, Oid relid)
{
	ListCell *cell;

	foreach(cell, children_of(relid))
	{
		if (table_is_older(plan, role, lfirst_oid(cell)))
			return true;
	}
	return false;
}

/* Returns what a list, which may be a null, gives PUBLIC and the policy's public roles. */
static AclMode
public_in_list(const EtlPlan *plan, Datum list, Oid owner)
{
	const Acl *acl = list != (Datum) 0 ? DatumGetAclP(list) : NULL;
	AclMode privileges;
	ListCell *cell;

	if (acl == NULL)
		return 0;
	privileges = aclmask(acl, ACL_ID_PUBLIC, owner, ETL_ROW_PRIVILEGES | ACL_TRUNCATE, ACLMASK_ALL);
	foreach(cell, plan->policy->public_roles)
		privileges |= aclmask(acl, get_role_oid(lfirst(cell), true), owner,
							  ETL_ROW_PRIVILEGES | ACL_TRUNCATE, ACLMASK_ALL);
	return privileges;
}

/* Returns what everyone may do to a table, and with "of_columns" to any column of it.  NULL is now.
 */
static AclMode
public_privileges(const EtlPlan *plan, Oid relid, bool of_columns, Snapshot snapshot)
{
	const EtlRow *row = etl_row_find(RelationRelationId, relid, snapshot);
	AclMode privileges;
	Oid owner;
	EtlScan scan;

	if (row == NULL)
		return 0;
	owner = ((Form_pg_class) row->form)->relowner;
	privileges = public_in_list(plan, etl_row_attribute(row, Anum_pg_class_relacl), owner);
	if (!of_columns)
		return privileges;
	scan = etl_scan_attributes(relid, snapshot);
	while (etl_scan_next(&scan) != NULL)
		privileges |= public_in_list(plan, etl_scan_datum(&scan, Anum_pg_attribute_attacl), owner);
	return privileges;
}

static bool
is_unwatched(const EtlPlan *plan, Oid relid)
{
	const EtlObject *table = etl_object_describe(RelationRelationId, relid, NULL);

	return table != NULL &&
		   (table->is_temporary || !etl_name_is_watched(plan->settings, table->subject));
}

/* Returns whether a table had an ancestor before the transaction, as its own parent. */
static bool
was_parent(EtlPlan *plan, Oid parent, Oid child)
{
	EtlScan scan =
		etl_scan_begin(InheritsRelationId, InheritsRelidSeqnoIndexId, etl_plan_before(plan),
					   (EtlOidKey){Anum_pg_inherits_inhrelid, child}, (EtlOidKey){0});
	Form_pg_inherits row;
	bool found = false;

	while ((row = etl_scan_next(&scan)) != NULL)
		found |= row->inhparent == parent;
	return found;
}

/* Returns a note on how the parents that a table has gained open its rows or its children's, or
 * NULL. */
const char *
etl_opening_by_parents(EtlPlan *plan, Oid role, Oid relid)
{
	AclMode privileges = 0;
	bool has_unwatched = false;
	ListCell *cell;

	foreach(cell, ancestors_of(relid))
	{
		if (was_parent(plan, lfirst_oid(cell), relid))
			continue;
		privileges |= public_privileges(plan, lfirst_oid(cell), true, NULL);
		has_unwatched |= is_unwatched(plan, lfirst_oid(cell));
	}
	foreach(cell, lcons_oid(relid, children_of(relid)))
	{
		if (etl_table_is_guarded(plan, role, lfirst_oid(cell)))
			return "Its row security does not apply to those who read a parent.";
		if ((!has_unwatched &&
			 (privileges & ~public_privileges(plan, lfirst_oid(cell), false, NULL)) == 0) ||
			!table_is_older(plan, role, lfirst_oid(cell)))
			continue;
		return has_unwatched ? "Its rows can be read through a parent that is not watched."
							 : "Everyone can reach its rows through a parent.";
	}
	return NULL;
}

/* Returns the name of the root that a touched partition last had before its present one, or NULL.
 */
static const char *
former_root(EtlPlan *plan, Oid relid)
{
	const EtlRelation *before = etl_relation_describe(relid, etl_plan_before(plan));
	const EtlRelation *root = etl_partition_root(before, etl_plan_before(plan));

	if (root == NULL)
		return NULL;
	return root != before ? root->subject
						  : etl_root_detached_from(etl_plan_head(plan, before->subject));
}

/* Returns a note on how a root opens the rows that a partition brings from another, or NULL. */
static const char *
opening_by_root(EtlPlan *plan, Oid role, const EtlVersion *head, Oid partition,
				const EtlObject *former)
{
	AclMode privileges = 0;
	ListCell *cell;

	if (former != NULL && !etl_object_is_older(plan, role, former))
		return NULL;
	if (former != NULL && etl_table_is_guarded(plan, role, former->oid))
		return "The row security of that table no longer applies to its rows.";
	if (!etl_version_is_present(head) || etl_subject_is_new(head, role))
		return "This table is new, so a grant on it would open those rows without approval.";
	foreach(cell, ancestors_of(partition))
		privileges |= public_privileges(plan, lfirst_oid(cell), true, NULL);
	privileges &= ~public_privileges(plan, partition, false, NULL);
	if (former != NULL)
		privileges &= ~public_privileges(plan, former->oid, false, NULL);
	return privileges != 0 ? "Everyone can reach those rows through this table." : NULL;
}

/* Returns a change with access_widened that says what happened to a partition. */
static EtlChange *
change_of_opening(const char *what, const char *note)
{
	EtlChange *change = etl_subject_change(ETL_SECURITY_CHANGED, NULL, what);

	change->risks |= ETL_RISK_ACCESS_WIDENED;
	change->note = note;
	return change;
}

/* Returns a change if a root opens the rows of a partition that it took from another, or NULL. */
static EtlChange *
change_of_arrival(EtlPlan *plan, Oid role, const EtlVersion *head, const EtlObject *root,
				  const EtlRelation *partition)
{
	const char *former = former_root(plan, partition->relid);
	const EtlRelation *root_before = etl_relation_describe(root->oid, etl_plan_before(plan));
	const char *note;

	if (former == NULL || strcmp(former, root->subject) == 0 ||
		(root_before != NULL && strcmp(former, root_before->subject) == 0) ||
		!list_member_oid(ancestors_of(partition->relid), root->oid) ||
		!etl_relation_may_have_rows(partition->relid) ||
		(note = opening_by_root(plan, role, head, partition->relid, etl_object_named(former))) ==
			NULL)
		return NULL;
	return change_of_opening(psprintf("has %s, a partition of %s", partition->subject, former),
							 note);
}

/* Returns a change if a table was granted to everyone as it left its root, or NULL. */
static EtlChange *
change_of_departure(EtlPlan *plan, const EtlObject *root, const EtlRelation *table)
{
	Snapshot before = etl_plan_before(plan);

	if ((public_privileges(plan, table->relid, true, NULL) &
		 ~public_privileges(plan, table->relid, true, before) &
		 ~public_privileges(plan, root->oid, false, before)) == 0)
		return NULL;
	return change_of_opening(psprintf("%s is granted to everyone", table->subject),
							 "The transaction that detached it also opened its rows.");
}

/* Returns a change for each partition whose rows were opened as it came to a root or left it. */
List *
etl_changes_of_moved_partitions(EtlPlan *plan, const EtlTarget *target, const EtlVersion *head,
								const EtlObject *root)
{
	List *changes = NIL;
	ListCell *cell;

	foreach(cell, target->attribution.cause == ETL_CAUSE_TRANSACTION ? target->partitions : NIL)
	{
		const EtlTouch *touch = lfirst(cell);
		const EtlRelation *table = touch->created ? NULL : etl_relation_describe(touch->oid, NULL);
		EtlChange *change;

		CHECK_FOR_INTERRUPTS();
		if (table == NULL || etl_partition_parent(touch->oid, NULL) ==
								 etl_partition_parent(touch->oid, etl_plan_before(plan)))
			continue;
		change = table->is_partition ? change_of_arrival(plan, target->attribution.actor->role.oid,
														 head, root, table)
									 : change_of_departure(plan, root, table);
		if (change != NULL)
			changes = lappend(changes, change);
	}
	return changes;
}
