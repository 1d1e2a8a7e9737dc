/* Owners, privileges and default privileges. */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "model/property_privileges.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"

/* What one role has on one thing from one grantor, before and after. */
typedef struct Grant
{
	const char *prefix; /* ALTER DEFAULT PRIVILEGES and its scope, or "" */
	const char *target; /* " ON TABLE t", after any list of columns */
	const char *column;
	const char *grantee;
	const char *grantor;
	uint32 privileges[2];
	uint32 grantable[2];
	const char *except[2]; /* what an ALL lacks */
	const char *search_path;
	bool is_uncertain; /* who runs the plan decides whether a new object has the old privileges */
} Grant;

typedef struct Grants
{
	List *list;
	EtlMap *by_key;
} Grants;

enum
{
	BEFORE,
	AFTER
};

/* What GRANT and ALTER DEFAULT PRIVILEGES call each sort of object, and what its owner may do. */
typedef struct Sort
{
	const char *noun;
	const char *target;
	const char *plural;
	uint32 of_owner;
	uint32 of_public;
} Sort;

#define ON_SEQUENCE (ACL_SELECT | ACL_UPDATE | ACL_USAGE)

static const Sort sorts[] = {
	{"TABLE", "TABLE {@subject}", "TABLES", ETL_ALL_ON_TABLE},
	{"VIEW", "TABLE {@subject}", "TABLES", ETL_ALL_ON_TABLE},
	{"MATERIALIZED VIEW", "TABLE {@subject}", "TABLES", ETL_ALL_ON_TABLE},
	{"FOREIGN TABLE", "TABLE {@subject}", "TABLES", ETL_ALL_ON_TABLE},
	{"COLUMN", "TABLE {@subject}"},
	{"SEQUENCE", "{@object}", "SEQUENCES", ON_SEQUENCE},
	{"FUNCTION", "{@object}", "FUNCTIONS", ACL_EXECUTE, ACL_EXECUTE},
	{"PROCEDURE", "{@object}", "FUNCTIONS", ACL_EXECUTE, ACL_EXECUTE},
	{"AGGREGATE", "FUNCTION {@qualified}({@arguments})", "FUNCTIONS", ACL_EXECUTE, ACL_EXECUTE},
	{"TYPE", "{@object}", "TYPES", ACL_USAGE, ACL_USAGE},
	{"DOMAIN", "{@object}", "TYPES", ACL_USAGE, ACL_USAGE},
	{"SCHEMA", "{@object}", "SCHEMAS", ACL_USAGE | ACL_CREATE},
	{"LANGUAGE", "{@object}", NULL, ACL_USAGE, ACL_USAGE},
	{"FOREIGN DATA WRAPPER", "{@object}", NULL, ACL_USAGE},
	{"SERVER", "FOREIGN {@object}", NULL, ACL_USAGE},
	{"LARGE OBJECT", NULL, "LARGE OBJECTS", ACL_SELECT | ACL_UPDATE},
};

static const Sort *
sort_of(const char *word)
{
	for (size_t i = 0; i < lengthof(sorts); i++)
	{
		if (etl_same_text(sorts[i].noun, word) || etl_same_text(sorts[i].plural, word))
			return &sorts[i];
	}
	return NULL;
}

/* Returns the entry that is like a model, and adds a blank one if there is none. */
static Grant *
entry(Grants *grants, Grant model)
{
	void **slot;

	if (grants->by_key == NULL)
		grants->by_key = etl_map_create(4);
	slot = etl_map_slot(grants->by_key, psprintf("%s%s %s %s %s", model.prefix, model.target,
												 model.grantee, model.grantor ? model.grantor : "",
												 model.column ? model.column : ""));
	if (*slot == NULL)
	{
		*slot = memcpy(palloc(sizeof(Grant)), &model, sizeof(Grant));
		grants->list = lappend(grants->list, *slot);
	}
	return *slot;
}

/* Adds what a property grants to one side of an entry, and returns that entry. */
static Grant *
add_property(EtlPlanner *planner, Grants *grants, Grant model, const EtlProperty *property,
			 int when, bool is_candidate)
{
	bool is_revocation = property->kind == &etl_member_revocation_property;
	Grant *grant;

	model.grantee = etl_property_get(property, "grantee");
	model.grantor = is_revocation ? NULL : etl_property_get(property, "grantor");
	if (model.grantee == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a privilege of %s has no grantee", planner->writer.table->subject));
	if (is_candidate)
	{
		model.grantee = etl_planned_role(planner, model.grantee);
		model.grantor = etl_planned_role(planner, model.grantor);
	}
	if (property->kind == &etl_system_column_privilege_property)
		model.column = etl_property_get(property, "column");
	grant = entry(grants, model);
	grant->privileges[when] |= etl_privileges_from_text(etl_property_get(property, "privileges"));
	if (is_revocation)
		return grant;
	grant->grantable[when] |= etl_privileges_from_text(etl_property_get(property, "grantable"));
	grant->except[when] = etl_property_get(property, "except");
	return grant;
}

/* Writes one GRANT or REVOKE, unless there are no privileges.  Only its grantor can run it. */
static void
write_statement(EtlPlanner *planner, const Grant *grant, const char *verb, uint32 privileges,
				const char *ending)
{
	List *words = etl_sql_split(etl_privileges_text(privileges), ",");
	ListCell *cell;

	if (words == NIL)
		return;
	foreach(cell, words)
	{
		if (grant->column != NULL)
			lfirst(cell) = psprintf("%s (%s)", (char *) lfirst(cell), grant->column);
	}
	if (grant->grantor != NULL)
		etl_ddl_emit(&planner->writer, "SET ROLE %s", grant->grantor);
	if (grant->search_path != NULL)
		planner->writer.next.search_path = grant->search_path;
	etl_ddl_emit(&planner->writer, "%s%s %s ON %s %s %s%s", grant->prefix, verb,
				 etl_join(words, ", "), grant->target, *verb == 'G' ? "TO" : "FROM", grant->grantee,
				 ending);
	if (grant->grantor != NULL)
		etl_ddl_emit(&planner->writer, "RESET ROLE");
}

/* Returns what is revoked.  ALL may include MAINTAIN, which only REVOKE ALL takes everywhere. */
static uint32
lost_privileges(const Grant *grant)
{
	uint32 lost = grant->privileges[BEFORE] & ~grant->privileges[AFTER];

	return lost != 0 && grant->privileges[BEFORE] == ETL_ALL_ON_TABLE &&
				   grant->grantable[BEFORE] == 0
			   ? ETL_ALL_ON_TABLE
			   : lost;
}

/* Revokes what is to go, beginning with what others than the owner have granted. */
static void
write_revokes(EtlPlanner *planner, const Grants *grants)
{
	ListCell *cell;

	for (int by_owner = 0; by_owner <= 1; by_owner++)
	{
		foreach(cell, grants->list)
		{
			const Grant *grant = lfirst(cell);
			uint32 lost = lost_privileges(grant);

			if ((grant->grantor == NULL) != by_owner)
				continue;
			write_statement(planner, grant, "REVOKE", lost, "");
			write_statement(planner, grant, "REVOKE GRANT OPTION FOR",
							grant->grantable[BEFORE] & ~grant->grantable[AFTER] & ~lost, "");
		}
	}
}

static uint32
gained(uint32 before, uint32 after)
{
	return after == ETL_ALL_ON_TABLE && before != after ? after : after & ~before;
}

static void
write_grant(EtlPlanner *planner, const Grant *grant)
{
	uint32 kept = grant->is_uncertain ? 0 : grant->privileges[BEFORE] & ~lost_privileges(grant);
	uint32 with_option = gained(grant->grantable[BEFORE] & kept, grant->grantable[AFTER]);
	uint32 plain = gained(kept, grant->privileges[AFTER]);
	bool same_exception = etl_same_text(grant->except[BEFORE], grant->except[AFTER]);

	/* Granting ALL again brings what it lacked. */
	if (grant->except[BEFORE] != NULL && !same_exception)
	{
		plain = grant->privileges[AFTER];
		with_option = grant->grantable[AFTER];
	}
	write_statement(
		planner, grant, "GRANT",
		plain == ETL_ALL_ON_TABLE && with_option != plain ? plain : plain & ~with_option, "");
	write_statement(planner, grant, "GRANT", with_option, " WITH GRANT OPTION");
	if (grant->except[AFTER] != NULL && (!same_exception || (plain | with_option) != 0))
		write_statement(planner, grant,
						strcmp(grant->except[AFTER], "MAINTAIN") == 0 ? "REVOKE"
																	  : "REVOKE GRANT OPTION FOR",
						ETL_MAINTAIN, "");
}

/* Grants what is to come.  A role passes on a privilege only after it has the option to. */
static void
write_grants(EtlPlanner *planner, const Grants *grants)
{
	List *waiting = list_copy(grants->list);
	EtlMap *served = etl_map_create(4);
	bool is_stuck = false;
	ListCell *cell;

	while (waiting != NIL)
	{
		List *later = NIL;

		foreach(cell, waiting)
		{
			const Grant *grant = lfirst(cell);

			if (grant->grantor != NULL && !is_stuck && etl_map_get(served, grant->grantor) == NULL)
			{
				later = lappend(later, lfirst(cell));
				continue;
			}
			write_grant(planner, grant);
			if (grant->grantable[AFTER] != 0)
				etl_map_add(served, grant->grantee);
		}
		is_stuck = list_length(later) == list_length(waiting);
		waiting = later;
	}
}

/* Adds what an object may have as soon as it is created, when the old defaults still apply. */
static void
add_initial_grants(EtlPlanner *planner, Grants *grants, Grant model, const EtlItem *wanted,
				   const Sort *sort)
{
	const EtlItem *schema = etl_item_schema(wanted);
	const EtlItem *defaults =
		etl_item_part(schema != NULL ? schema->other : NULL, ETL_ITEM_DEFAULT_PRIVILEGES);
	List *properties =
		list_concat_copy(planner->role_defaults, defaults != NULL ? defaults->grants : NIL);
	ListCell *cell;

	model.grantee = ETL_PUBLIC;
	if (sort->of_public != 0)
	{
		entry(grants, model)->privileges[BEFORE] = sort->of_public;
		entry(grants, model)->is_uncertain = planner->role_defaults != NIL;
	}
	foreach(cell, properties)
	{
		const char *grantee = etl_property_get(lfirst(cell), "grantee");

		if (etl_same_text(etl_property_get(lfirst(cell), "objects"), sort->plural) &&
			!etl_same_text(grantee, etl_property_get(lfirst(cell), "role")))
			add_property(planner, grants, model, lfirst(cell), BEFORE, false)->is_uncertain = true;
	}
}

/* Returns the grants of an item on both sides.  "old" is NULL if it has just been created. */
static Grants
grants_of(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted, const Sort *sort)
{
	Grant model = {"", etl_expand(planner, wanted, sort->target, NULL)};
	Grants grants = {0};
	ListCell *cell;

	if (etl_item_is(wanted, ETL_ITEM_COLUMN))
		model.column = quote_identifier(wanted->name);
	if (old == NULL)
		add_initial_grants(planner, &grants, model, wanted, sort);
	else
	{
		foreach(cell, old->grants)
			add_property(planner, &grants, model, lfirst(cell), BEFORE, false);
	}
	foreach(cell, wanted->grants)
		add_property(planner, &grants, model, lfirst(cell), AFTER,
					 etl_item_is_candidate(wanted) &&
						 (wanted->other == NULL || wanted->grants != wanted->other->grants));
	return grants;
}

/* Revoking a privilege on a table also takes it from each column, so those count as not had. */
static void
heed_revokes_on_table(EtlPlanner *planner, const Grants *grants, const EtlItem *table)
{
	const EtlItem *old = etl_survivor(table);
	Grants of_table;
	ListCell *x;
	ListCell *y;

	if (old == NULL)
		return;
	of_table = grants_of(planner, old, table, sort_of("TABLE"));
	foreach(x, grants->list)
	{
		Grant *grant = lfirst(x);

		foreach(y, of_table.list)
		{
			const Grant *wide = lfirst(y);

			if (strcmp(wide->grantee, grant->grantee) == 0 &&
				(lost_privileges(wide) | (wide->grantable[BEFORE] & ~wide->grantable[AFTER])) != 0)
				grant->is_uncertain = true;
		}
	}
}

/* Writes what the owner gives up or takes back. */
static void
write_own_privileges(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted,
					 const Sort *sort)
{
	const char *owner = wanted->owner != NULL ? wanted->owner : "CURRENT_USER";
	Grant grant = {"", etl_expand(planner, wanted, sort->target, NULL), .grantee = owner};
	uint32 before = etl_privileges_from_text(old != NULL ? old->revoked : NULL);
	uint32 after = etl_privileges_from_text(wanted->revoked);

	write_statement(planner, &grant, "REVOKE", after & ~before, "");
	if ((before & ~after) != 0)
		write_statement(planner, &grant, "GRANT", after == 0 ? sort->of_owner : before & ~after,
						"");
}

/* Returns whether the item's owner has to be set.  That of a column's sequence is its table's. */
static bool
needs_owner(const EtlItem *old, const EtlItem *wanted)
{
	if (wanted->owner == NULL || etl_item_is(wanted, ETL_ITEM_IDENTITY) ||
		etl_item_is(wanted, ETL_ITEM_COLUMN))
		return false;
	if (old != NULL && etl_survivor(etl_item_part(old, ETL_ITEM_OWNERSHIP)) != NULL)
		return false;
	return old == NULL || (old->owner != NULL && strcmp(old->owner, wanted->owner) != 0);
}

/* What is to be granted on a table or column when its row security is in place. */
typedef struct LateGrants
{
	const EtlItem *item;
	Grants grants;
} LateGrants;

/* Writes an item's grants now, unless they would show rows that a later step hides. */
static void
write_or_postpone_grants(EtlPlanner *planner, const EtlItem *wanted, const Grants *grants)
{
	LateGrants *late;

	if (grants->list == NIL || wanted->source == NULL ||
		etl_item_part(wanted->source->item, ETL_ITEM_ROW_SECURITY) == NULL)
	{
		write_grants(planner, grants);
		return;
	}
	late = palloc(sizeof(LateGrants));
	*late = (LateGrants){wanted, *grants};
	planner->late_grants = lappend(planner->late_grants, late);
}

/* Writes the grants that have waited for policies and row security. */
void
etl_write_late_grants(EtlPlanner *planner)
{
	ListCell *cell;

	foreach(cell, planner->late_grants)
	{
		const LateGrants *late = lfirst(cell);

		etl_begin_item(planner, late->item);
		write_grants(planner, &late->grants);
	}
	planner->late_grants = NIL;
}

/* Adds one side's privileges on members.  What it lists as revoked, the other side may have. */
static void
add_members(EtlPlanner *planner, Grants *grants, const EtlItem *item, const char *schema, int when)
{
	ListCell *cell;

	foreach(cell, item->grants)
	{
		const EtlProperty *property = lfirst(cell);
		Grant model = {"", .search_path = schema};

		model.target = etl_member_target(item, property, &model.column);
		add_property(planner, grants, model, property,
					 property->kind == &etl_member_revocation_property ? !when : when,
					 etl_item_is_candidate(item));
	}
}

/* Writes the privileges on an extension's members or the server's own.  An item may be NULL. */
static void
write_member_access(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	const char *schema = etl_sql_unquote(etl_item_get(wanted, "schema"));
	Grants grants = {0};

	if (old != NULL)
		add_members(planner, &grants, old, schema, BEFORE);
	if (wanted != NULL)
		add_members(planner, &grants, wanted, schema, AFTER);
	write_revokes(planner, &grants);
	write_grants(planner, &grants);
}

/* Gives an item its owner and privileges.  "old" is NULL if it has just been created. */
void
etl_write_access(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	const Sort *sort = sort_of(wanted->noun);
	bool has_grants =
		sort != NULL && wanted->states_grants &&
		(old == NULL ? wanted->grants != NIL || sort->plural != NULL || sort->of_public
					 : wanted->grants != NIL || old->grants != NIL);
	Grants grants = {0};
	ListCell *cell;

	if (wanted->states_grants && (old == NULL || old->grants != wanted->grants) &&
		(etl_item_is(wanted, ETL_ITEM_EXTENSION) ||
		 etl_item_is(wanted, ETL_ITEM_CATALOG_PRIVILEGES)))
		write_member_access(planner, old, wanted);
	if (has_grants)
		grants = grants_of(planner, old, wanted, sort);
	if (has_grants && etl_item_is(wanted, ETL_ITEM_COLUMN))
		heed_revokes_on_table(planner, &grants, wanted->parent);

	/* What the new owner had merges with its own privileges, which must stay. */
	foreach(cell, grants.list)
	{
		Grant *grant = lfirst(cell);

		if (etl_same_text(grant->grantee, wanted->owner) && grant->column == NULL &&
			grant->grantor == NULL)
			grant->privileges[BEFORE] &= grant->privileges[AFTER];
	}
	write_revokes(planner, &grants);
	if (needs_owner(old, wanted))
		etl_write(planner, wanted, "ALTER {@object} OWNER TO {@value}", wanted->owner);
	write_or_postpone_grants(planner, wanted, &grants);
	if (sort != NULL && wanted->states_grants &&
		!etl_same_text(old != NULL ? old->revoked : NULL, wanted->revoked))
		write_own_privileges(planner, old, wanted, sort);
}

/*
 * Adds an item's default privileges to one side.  With "as_built_in" it adds instead what a role
 * has without any, for the same sorts of object.
 */
static void
add_defaults(EtlPlanner *planner, Grants *grants, const EtlItem *item, const char *scope, int when,
			 bool as_built_in)
{
	ListCell *cell;

	foreach(cell, item->grants)
	{
		const char *role = etl_property_get(lfirst(cell), "role");
		const Sort *sort = sort_of(etl_property_get(lfirst(cell), "objects"));
		Grant model;

		if (role == NULL || sort == NULL || sort->plural == NULL)
			etl_cannot_plan(item, "One of them has no role, or is on an unknown sort of object.");
		if (etl_item_is_candidate(item))
			role = etl_planned_role(planner, role);
		model = (Grant){psprintf("ALTER DEFAULT PRIVILEGES FOR ROLE %s%s ", role, scope),
						sort->plural, .grantee = role};
		if (!as_built_in)
		{
			add_property(planner, grants, model, lfirst(cell), when, etl_item_is_candidate(item));
			continue;
		}

		/* A sort for which the role has revoked all is not listed, so take every one. */
		for (const Sort *each = sorts; each < sorts + lengthof(sorts); each++)
		{
			if (each->plural == NULL || (each->target == NULL && each != sort))
				continue;
			model.target = each->plural;
			model.grantee = role;
			entry(grants, model)->privileges[when] = each->of_owner;
			model.grantee = ETL_PUBLIC;
			entry(grants, model)->privileges[when] = each->of_public;
		}
	}
}

/* Either item may be NULL, if a role has the built-in defaults on that side. */
static void
write_default_privileges(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	const EtlItem *either = wanted != NULL ? wanted : old;
	const char *scope =
		either->parent != NULL ? etl_expand(planner, either, " IN SCHEMA {@parent}", NULL) : "";
	Grants grants = {0};

	if (!either->states_grants)
		return;
	if (old != NULL || either->parent == NULL)
		add_defaults(planner, &grants, old != NULL ? old : wanted, scope, BEFORE, old == NULL);
	if (wanted != NULL || either->parent == NULL)
		add_defaults(planner, &grants, either, scope, AFTER, wanted == NULL);
	write_revokes(planner, &grants);
	write_grants(planner, &grants);
}

static void
drop_default_privileges(EtlPlanner *planner, EtlItem *old)
{
	if (old->parent == NULL)
		write_default_privileges(planner, old, NULL);
}

const EtlItemClass etl_default_privileges_class = {
	ETL_ITEM_DEFAULT_PRIVILEGES, "DEFAULT PRIVILEGES", .write = write_default_privileges,
	.write_drop = drop_default_privileges};

static void
write_nothing(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
}

static void
restore_built_in(EtlPlanner *planner, EtlItem *old)
{
	if (!planner->request->without_privileges)
		write_member_access(planner, old, NULL);
}

const EtlItemClass etl_catalog_privileges_class = {ETL_ITEM_CATALOG_PRIVILEGES, "PRIVILEGES",
												   .write = write_nothing,
												   .write_drop = restore_built_in};
