/*
 * Adding and removing the risk access_widened.
 *
 * What is done to a new subject is part of creating it, and has no risk.  That is applied before
 * the rules about row security, which protect another table and so hold for new subjects too.
 */
#include "postgres.h"

#include "capture/access.h"
#include "capture/bypass.h"
#include "capture/parents.h"
#include "capture/recent.h"
#include "capture/row_security.h"
#include "capture/rows.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "inspect/object_lookup.h"
#include "inspect/object_row.h"
#include "miscadmin.h"
#include "model/object_properties.h"
#include "model/partition.h"
#include "model/property_forms.h"
#include "model/property_privileges.h"
#include "model/relation_properties.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#define NEW_SUBJECT_NOTE "The subject is new."

/* The changes of one subject, and what they are judged against. */
typedef struct Subject
{
	EtlPlan *plan;
	const EtlVersion *head;
	const EtlObject *object;
	const List *changes;
	Oid role; /* that made them; invalid if the monitor found them */
} Subject;

static void
widen(EtlChange *change, const char *note)
{
	etl_change_set_impact(change, Max(change->impact, ETL_CONDITIONAL));
	change->risks |= ETL_RISK_ACCESS_WIDENED;
	change->note = note;
}

static void
make_compatible(EtlChange *change, const char *note)
{
	etl_change_set_impact(change, ETL_COMPATIBLE);
	change->risks &= ~(ETL_RISK_ACCESS_WIDENED | ETL_RISK_ACCESS_NARROWED);
	change->note = note;
}

/* Returns the first of the policy's public roles that has the privileges of a role, or NULL. */
static const char *
public_role_with(const EtlPolicy *policy, const char *grantee)
{
	Oid role = get_role_oid(grantee, true);
	ListCell *cell;

	foreach(cell, policy->public_roles)
	{
		Oid member = get_role_oid(lfirst(cell), true);

		if (strcmp(lfirst(cell), grantee) == 0 ||
			(OidIsValid(role) && OidIsValid(member) && has_privs_of_role(member, role)))
			return lfirst(cell);
	}
	return NULL;
}

/* Returns the role that gains a privilege or the subject itself, as pg_authid has it, or NULL. */
static const char *
gaining_role(const EtlChange *change)
{
	const char *owner =
		change->kind == ETL_OWNER_CHANGED ? etl_value_attribute(change->after, "role") : NULL;
	EtlGrantChange grant;
	List *names;

	if (owner != NULL && SplitGUCList(pstrdup(owner), ',', &names) && names != NIL)
		return linitial(names);
	return etl_change_of_grant(change, &grant) && grant.gained ? grant.role : NULL;
}

/*
 * Gives access_widened to the changes by which one of the policy's public roles gains a privilege.
 * It leaves alone those that have a note, which were classified when they were captured.
 */
void
etl_classify_public_roles(const EtlPolicy *policy, const List *changes)
{
	ListCell *cell;

	if (policy->public_roles == NIL)
		return;
	foreach(cell, changes)
	{
		EtlChange *change = lfirst(cell);
		const char *role = change->note == NULL ? gaining_role(change) : NULL;

		if (role != NULL && (role = public_role_with(policy, role)) != NULL)
			widen(change, psprintf("The policy counts %s as public.", etl_name_sql(role)));
	}
}

/* Returns whether a change is of privileges, policies or triggers, or of a function's rights. */
static bool
is_part_of_setting_up(const EtlChange *change)
{
	switch (change->kind)
	{
		case ETL_SECURITY_CHANGED:
			return etl_value_attribute(change->after, "security_definer") != NULL;
		case ETL_PRIVILEGE_GRANTED:
		case ETL_PRIVILEGE_REVOKED:
		case ETL_PRIVILEGE_LOST:
		case ETL_ROW_SECURITY_CHANGED:
		case ETL_POLICY_ADDED:
		case ETL_POLICY_REMOVED:
		case ETL_POLICY_CHANGED:
		case ETL_TRIGGER_ADDED:
		case ETL_TRIGGER_REMOVED:
		case ETL_TRIGGER_CHANGED:
			return true;
		default:
			return false;
	}
}

typedef enum Ages
{
	NO_OBJECTS,
	ALL_NEW,
	SOME_OLDER
} Ages;

/*
 * Returns how old the watched objects of a catalog are, in one schema or with InvalidOid in all.
 * "schema_column" is the catalog's column that has an object's schema.
 */
static Ages
ages_in(const Subject *subject, Oid catalog, AttrNumber schema_column, Oid schema)
{
	EtlScan scan =
		etl_scan_begin(catalog, InvalidOid, NULL,
					   (EtlOidKey){OidIsValid(schema) ? schema_column : 0, schema}, (EtlOidKey){0});
	Ages ages = NO_OBJECTS;

	while (etl_scan_next(&scan) != NULL)
	{
		Oid oid = DatumGetObjectId(etl_scan_datum(&scan, get_object_attnum_oid(catalog)));
		const EtlObject *object;

		CHECK_FOR_INTERRUPTS();
		if (oid < FirstNormalObjectId ||
			(catalog == RelationRelationId && !etl_relation_kind_has_shape(get_rel_relkind(oid))) ||
			!etl_object_can_be_watched(object = etl_object_describe(catalog, oid, NULL)))
			continue;
		if (etl_object_is_older(subject->plan, subject->role, object))
		{
			etl_scan_end(&scan);
			return SOME_OLDER;
		}
		ages = ALL_NEW;
	}
	return ages;
}

/*
 * Returns whether a schema, or with InvalidOid the database, has watched tables or views, and all
 * of those and its functions are new.  So it is after a restore, which sets the privileges of what
 * was there before it.
 */
static bool
holds_only_new_objects(const Subject *subject, Oid schema)
{
	return ages_in(subject, RelationRelationId, Anum_pg_class_relnamespace, schema) == ALL_NEW &&
		   ages_in(subject, ProcedureRelationId, Anum_pg_proc_pronamespace, schema) != SOME_OLDER;
}

/* Privileges that are a subject by themselves bear on the whole database, and have no age. */
static bool
is_new(const Subject *subject, bool widens)
{
	const EtlObject *object = subject->object;

	if (!OidIsValid(subject->role))
		return false;
	if (etl_class_is_only_privileges(object->class))
		return widens && holds_only_new_objects(subject, InvalidOid);
	if (etl_subject_is_new(subject->head, subject->role))
		return !widens || object->class != RelationRelationId ||
			   !etl_has_older_children(subject->plan, subject->role, object->oid);
	return widens && object->class == NamespaceRelationId &&
		   holds_only_new_objects(subject, object->oid);
}

static void
classify_if_new(const Subject *subject)
{
	List *candidates = NIL;
	uint32 risks = 0;
	ListCell *cell;

	foreach(cell, subject->changes)
	{
		EtlChange *change = lfirst(cell);

		if (change->impact > ETL_COMPATIBLE && is_part_of_setting_up(change))
		{
			candidates = lappend(candidates, change);
			risks |= change->risks;
		}
	}
	if (candidates == NIL || !is_new(subject, (risks & ETL_RISK_ACCESS_WIDENED) != 0))
		return;
	foreach(cell, candidates)
		make_compatible(lfirst(cell), NEW_SUBJECT_NOTE);
}

static bool
only_changes_parallel_safety(const EtlChange *change)
{
	const EtlValue *sides[] = {change->before, change->after};

	for (size_t i = 0; i < lengthof(sides); i++)
	{
		if (sides[i] == NULL || !etl_same_text(sides[i]->text, etl_function_property.word) ||
			list_length(sides[i]->fields) > (etl_value_attribute(sides[i], "parallel") ? 2 : 0))
			return false;
	}
	return true;
}

/* Returns whether a function or view may give other results after a change. */
static bool
changes_results(const EtlChange *change)
{
	switch (change->kind)
	{
		case ETL_DEFINITION_CHANGED:
			/* The note says that the query only follows a rename. */
			return change->note == NULL;
		case ETL_BEHAVIOR_CHANGED:
			return change->impact > ETL_INFORMATIONAL && !only_changes_parallel_safety(change);
		case ETL_SECURITY_CHANGED:
		case ETL_OWNER_CHANGED:
			return change->impact > ETL_INFORMATIONAL;
		default:
			return false;
	}
}

static void
classify_if_policy_uses(const Subject *subject)
{
	ListCell *cell;

	foreach(cell, subject->changes)
	{
		if (!changes_results(lfirst(cell)))
			continue;
		if (etl_tables_whose_policies_use(subject->plan, subject->role, subject->object) == NIL)
			return;
		widen(lfirst(cell), "A row security policy uses it.");
	}
}

/* Returns whether an object's users are yet to be decided on: it has none, or is just made. */
static bool
awaits_readers(const EtlVersion *head)
{
	return !etl_version_is_present(head) || etl_recent_creation(head) != NULL ||
		   etl_shape_properties(etl_observation_shape(etl_version_observation(head)),
								&etl_privilege_property) == NIL;
}

/* Returns whether a change would let others see more, if the object shows hidden rows. */
static bool
may_open_rows(const Subject *subject, const EtlChange *change)
{
	const EtlVersion *head = subject->head;

	switch (change->kind)
	{
		case ETL_SUBJECT_ADDED:
			/* One that returns in its grace is held against its last shape, like any other. */
			return head == NULL || head->grace_until == 0;
		case ETL_PRIVILEGE_GRANTED:
			return awaits_readers(head) && !etl_grant_restores(head, change);
		case ETL_KIND_CHANGED:
			return subject->object->kind == ETL_MATERIALIZED_VIEW_SUBJECT;
		case ETL_RULE_ADDED:
		case ETL_RULE_CHANGED:
			return true;
		case ETL_SECURITY_CHANGED:
			return etl_value_attribute(change->after, "security_definer") != NULL;
		case ETL_BEHAVIOR_CHANGED:
			/* Another search path can give a body other tables. */
			return etl_value_attribute(change->before, "settings") != NULL;
		case ETL_DEFINITION_CHANGED:
		case ETL_OWNER_CHANGED:
			return changes_results(change);
		default:
			return false;
	}
}

static void
classify_if_bypass(const Subject *subject)
{
	bool awaits_grants = false;
	List *candidates = NIL;
	ListCell *cell;

	foreach(cell, subject->changes)
	{
		awaits_grants |= ((EtlChange *) lfirst(cell))->kind == ETL_PRIVILEGE_LOST;
		if (may_open_rows(subject, lfirst(cell)))
			candidates = lappend(candidates, lfirst(cell));
	}
	if (candidates == NIL ||
		etl_tables_opened_by(subject->plan, subject->role, subject->object, awaits_grants) == NIL)
		return;
	foreach(cell, candidates)
	{
		EtlChange *change = lfirst(cell);

		/* A note on subject_added says that the object was not created. */
		widen(change,
			  change->kind == ETL_SUBJECT_ADDED ? change->note : ETL_PAST_ROW_SECURITY_NOTE);
	}
}

static bool
sets_search_path(const EtlValue *function)
{
	const char *settings = etl_value_attribute(function, "settings");

	return settings != NULL && strstr(settings, "SET search_path TO ") != NULL;
}

/* Returns whether a function that runs as its owner now lets its caller choose what it names. */
static bool
loses_search_path(const Subject *subject, const EtlChange *change)
{
	const EtlRow *row;

	if (!sets_search_path(change->before) || sets_search_path(change->after))
		return false;
	row = etl_row_need(ProcedureRelationId, subject->object->oid);
	return ((Form_pg_proc) row->form)->prosecdef &&
		   !etl_subject_is_new(subject->head, subject->role);
}

/* Returns whether a role exists, and the row security of a table with this owner binds it. */
static bool
is_filtered(Oid role, Oid owner)
{
	return OidIsValid(role) && !has_bypassrls_privilege(role) && !has_privs_of_role(role, owner);
}

/* Returns whether a guarded table now belongs to a role that used it under its policies. */
static bool
is_handed_to_reader(const Subject *subject, const EtlChange *change)
{
	const EtlObject *table = subject->object;
	const EtlRow *before;
	Oid owner;
	Datum acl;

	if (change->kind != ETL_OWNER_CHANGED || change->path != NULL ||
		table->kind != ETL_TABLE_SUBJECT || etl_security_of(table->oid).forced ||
		!etl_table_is_guarded(subject->plan, subject->role, table->oid) ||
		(before = etl_row_find(table->class, table->oid, etl_plan_before(subject->plan))) == NULL)
		return false;
	owner = ((Form_pg_class) before->form)->relowner;
	acl = etl_row_attribute(before, Anum_pg_class_relacl);
	return acl != (Datum) 0 && is_filtered(table->owner, owner) &&
		   aclmask(DatumGetAclP(acl), table->owner, owner, ETL_ROW_PRIVILEGES, ACLMASK_ANY) != 0;
}

/* Returns the partition that a path is of, or is in, or NULL.  A quoted name can have a ")". */
static const EtlRelation *
partition_at(EtlMap *by_path, const char *path)
{
	const EtlRelation *partition = NULL;

	for (const char *end = path; partition == NULL && (end = strchr(end, ')')) != NULL;)
		partition = etl_map_get(by_path, pnstrdup(path, ++end - path));
	return partition;
}

/* A table's policies do not apply to those who name one of its partitions. */
static void
classify_grants_on_partitions(const Subject *subject, const List *touches)
{
	const EtlObject *root = subject->object;
	EtlMap *by_path = etl_map_create(list_length(touches));
	ListCell *cell;

	foreach(cell, touches)
	{
		const EtlTouch *touch = lfirst(cell);
		const EtlRelation *partition = etl_relation_describe(touch->oid, NULL);

		if (partition != NULL && !touch->created && !etl_security_of(touch->oid).enabled)
			*etl_map_slot(
				by_path,
				psprintf("partition(%s)", etl_partition_name(root->subject, partition->subject))) =
				unconstify(EtlRelation *, partition);
	}
	foreach(cell, subject->changes)
	{
		EtlChange *change = lfirst(cell);
		const EtlRelation *partition;
		EtlGrantChange grant;

		CHECK_FOR_INTERRUPTS();
		if (change->path != NULL && etl_change_of_grant(change, &grant) && grant.gained &&
			grant.role != NULL && (grant.privileges & ETL_ROW_PRIVILEGES) != 0 &&
			(partition = partition_at(by_path, change->path)) != NULL &&
			is_filtered(get_role_oid(grant.role, true), root->owner) &&
			etl_relation_may_have_rows(partition->relid))
			widen(change, "The table's row security does not apply to those who name a partition.");
	}
}

/*
 * Corrects the impacts and risks of a subject's changes by what the database knows.  "head" is its
 * latest version, or NULL, and "object" is what it is now.
 */
void
etl_classify_in_database(EtlPlan *plan, const EtlTarget *target, const EtlVersion *head,
						 const EtlObject *object, const List *changes)
{
	Subject subject = {plan, head, object, changes};
	ListCell *cell;

	if (target->attribution.cause != ETL_CAUSE_MONITOR)
		subject.role = target->attribution.actor->role.oid;
	etl_classify_public_roles(plan->policy, changes);
	classify_if_new(&subject);
	foreach(cell, changes)
	{
		EtlChange *change = lfirst(cell);
		const char *note;

		if (change->kind == ETL_PRIVILEGE_GRANTED && change->impact > ETL_COMPATIBLE &&
			etl_grant_restores(head, change))
			make_compatible(change, "It had this privilege until it was made again.");
		else if (change->kind == ETL_PARENT_CHANGED &&
				 etl_value_attribute(change->after, "tables") != NULL &&
				 (note = etl_opening_by_parents(plan, subject.role, object->oid)) != NULL)
			widen(change, note);
		else if (loses_search_path(&subject, change))
			widen(change, "It runs as its owner, and now with its caller's search path.");
		else if (is_handed_to_reader(&subject, change))
			widen(change, "Its row security applied to the new owner, and no longer does.");
	}
	if (target->partitions != NIL && etl_table_is_guarded(plan, subject.role, object->oid))
		classify_grants_on_partitions(&subject, target->partitions);
	if (object->kind != ETL_TABLE_SUBJECT)
		classify_if_policy_uses(&subject);
	if (changes != NIL && etl_may_bypass_row_security(object))
		classify_if_bypass(&subject);
}
