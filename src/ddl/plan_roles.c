/*
 * Which roles the new items name.  No plan renames a role, so one that has been renamed is written
 * as the baseline calls it.  Owners and privileges that a side leaves unstated stay as they are.
 */
#include "postgres.h"

#include "ddl/plan_item.h"

/* Returns the identity of the database that a source was observed in, or 0. */
static uint32
database_of(const EtlSource *source)
{
	const EtlProperty *owner = etl_shape_property(source->table.shape, &etl_owner_property);

	return owner != NULL ? owner->id : 0;
}

/* Returns the name of a property's role if the property also has its OID, and else NULL. */
static const char *
identified_role(const EtlSource *source, const EtlProperty *property)
{
	bool is_owner = property->kind == &etl_owner_property;

	if ((!is_owner && property->kind != &etl_privilege_property) || property->definition_id == 0 ||
		database_of(source) == 0)
		return NULL;
	return etl_property_get(property, is_owner ? "role" : "grantee");
}

static const char *
role_key(const EtlSource *source, const EtlProperty *property)
{
	return psprintf("%u " UINT64_FORMAT, database_of(source), property->definition_id);
}

/* Returns the names of the baseline's roles by role_key(). */
static EtlMap *
baseline_roles(const EtlPlanner *planner)
{
	EtlMap *names = etl_map_create(8);
	ListCell *x;
	ListCell *y;

	foreach(x, planner->old.sources)
	{
		const EtlSource *source = lfirst(x);

		foreach(y, source->table.shape->properties)
		{
			const char *name = identified_role(source, lfirst(y));

			if (name != NULL)
				*etl_map_slot(names, role_key(source, lfirst(y))) = unconstify(char *, name);
		}
	}
	return names;
}

/* Returns whether the baseline was observed in the database that plans. */
static bool
is_local(const EtlPlanner *planner)
{
	ListCell *cell;

	if (planner->request->local_role == NULL)
		return false;
	foreach(cell, planner->old.sources)
	{
		if (database_of(lfirst(cell)) == planner->request->local_database)
			return true;
	}
	return false;
}

/* Finds the candidate's roles that will have another name when the plan runs. */
void
etl_find_role_names(EtlPlanner *planner)
{
	const EtlPlanRequest *request = planner->request;
	EtlMap *known = baseline_roles(planner);
	bool may_look_up = is_local(planner);
	ListCell *x;
	ListCell *y;

	planner->role_names = etl_map_create(4);
	if (request->stand_in != NULL)
		*etl_map_slot(planner->role_names, etl_name_sql(request->stand_in)) =
			request->runner != NULL ? pstrdup(etl_name_sql(request->runner)) : "CURRENT_USER";
	foreach(x, planner->wanted.sources)
	{
		const EtlSource *source = lfirst(x);

		foreach(y, source->table.shape->properties)
		{
			const EtlProperty *property = lfirst(y);
			const char *name = identified_role(source, property);
			const char *present;

			if (name == NULL)
				continue;
			present = etl_map_get(known, role_key(source, property));
			if (present == NULL && may_look_up && database_of(source) == request->local_database)
				present = request->local_role((Oid) property->definition_id);
			if (present != NULL && strcmp(present, name) != 0)
				*etl_map_slot(planner->role_names, name) = unconstify(char *, present);
		}
	}
}

/* Returns what a role of the candidate is called when the plan runs; NULL for NULL. */
const char *
etl_planned_role(const EtlPlanner *planner, const char *role)
{
	const char *name = role != NULL ? etl_map_get(planner->role_names, role) : NULL;

	return name != NULL ? name : role;
}

/* Gives a new item the old one's owner and privileges where its own are unstated or not wanted. */
static void
settle_access(const EtlPlanner *planner, EtlItem *wanted)
{
	const EtlPlanRequest *request = planner->request;
	const EtlItem *old = wanted->other;
	const char *stand_in = request->stand_in != NULL ? etl_name_sql(request->stand_in) : NULL;

	if (request->without_owners || wanted->owner == NULL || etl_same_text(wanted->owner, stand_in))
		wanted->owner = old != NULL && !etl_same_text(old->owner, stand_in) ? old->owner : NULL;
	else if (etl_item_is_candidate(wanted))
		wanted->owner = etl_planned_role(planner, wanted->owner);
	if (request->without_privileges || !wanted->states_grants)
	{
		wanted->grants = old != NULL ? old->grants : NIL;
		wanted->revoked = old != NULL ? old->revoked : NULL;
		wanted->states_grants = old != NULL && old->states_grants;
	}
}

/* A policy that is known to be the same has the same roles, whatever they were called. */
static void
settle_policy_roles(const EtlPlanner *planner, EtlItem *wanted)
{
	const EtlItem *old = wanted->other;
	EtlProperty *policy = etl_property_create(wanted->property->kind, NULL, wanted->property->name);
	List *roles = etl_sql_split(etl_item_get(wanted, "roles"), ",");
	ListCell *cell;

	foreach(cell, roles)
		lfirst(cell) = unconstify(char *, etl_planned_role(planner, lfirst(cell)));
	for (int i = 0; i < etl_attribute_count(policy->kind); i++)
		policy->values[i] = wanted->property->values[i];
	policy->id = wanted->property->id;
	policy->definition_id = wanted->property->definition_id;
	if (old != NULL && etl_mentions_same_objects(old, old->property, policy))
		etl_property_set(policy, "roles", etl_item_get(old, "roles"));
	else if (roles != NIL)
		etl_property_set(policy, "roles", etl_join(etl_sorted_set(roles), ", "));
	wanted->property = policy;
}

/* Settles the owner, the privileges and the other roles of a new item, which must be paired. */
void
etl_settle_roles(const EtlPlanner *planner, EtlItem *wanted)
{
	const EtlItem *ownership = etl_item_part(wanted, ETL_ITEM_OWNERSHIP);

	settle_access(planner, wanted);
	if (etl_item_is(wanted, ETL_ITEM_POLICY) && etl_item_is_candidate(wanted))
		settle_policy_roles(planner, wanted);

	/* A sequence must have the owner of its table before a column can own it. */
	if (ownership != NULL && ownership->target->parent->owner != NULL)
		wanted->owner = ownership->target->parent->owner;
}
