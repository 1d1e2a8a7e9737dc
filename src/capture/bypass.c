/*
 * Two walks.  One goes up from an object to those that other roles may use, and finds with whose
 * rights it then runs.  The other goes down from it with those rights, to the tables.
 */
#include "postgres.h"

#include "capture/body_names.h"
#include "capture/bypass.h"
#include "capture/row_security.h"
#include "catalog/objectaddress.h"
#include "catalog/partition.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "inspect/object_row.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

/* Stands for the owner of a materialized view, whose stored rows no policy filters. */
#define STORED_ROWS OID_MAX

/*
 * In both walks a "user" is the current user while an object runs: the owner of a SECURITY DEFINER
 * function, STORED_ROWS, or InvalidOid for the role that started it all.
 */
typedef struct Walk
{
	EtlPlan *plan;
	Oid role; /* that made the change */
	EtlIdMap *seen_relations;
	EtlIdMap *seen_others;
	List *found; /* users on the way up, and tables on the way down */
} Walk;

static Walk
begin_walk(EtlPlan *plan, Oid role)
{
	return (Walk){plan, role, etl_id_map_create(), etl_id_map_create()};
}

static bool
visit(Walk *walk, Oid class, Oid object, uint32 state)
{
	return etl_first_visit(class == RelationRelationId ? walk->seen_relations : walk->seen_others,
						   object, state);
}

static bool
has_grantees(Oid relid, EtlSecurity security)
{
	EtlScan scan = etl_scan_attributes(relid, NULL);
	bool found = security.has_grantees;

	while (etl_scan_next(&scan) != NULL)
		found |=
			etl_acl_has_grantees(etl_scan_datum(&scan, Anum_pg_attribute_attacl), security.owner);
	return found;
}

/* Returns whether a function runs as its owner, and can be called other than by a trigger. */
static bool
is_callable_definer(const EtlRow *row)
{
	Form_pg_proc function = row != NULL ? row->form : NULL;

	return function != NULL && function->prosecdef && function->prorettype != TRIGGEROID &&
		   function->prorettype != EVENT_TRIGGEROID;
}

/* Adds the function's owner if others can call it with that one's rights. */
static void
add_definer(Walk *walk, Oid function, bool is_granted)
{
	const EtlRow *row = etl_row_find(ProcedureRelationId, function, NULL);
	Oid owner;
	Datum acl;

	if (!is_callable_definer(row))
		return;
	owner = ((Form_pg_proc) row->form)->proowner;
	acl = etl_row_attribute(row, Anum_pg_proc_proacl);
	if (is_granted || acl == (Datum) 0 || etl_acl_has_grantees(acl, owner))
		walk->found = list_append_unique_oid(walk->found, owner);
}

/*
 * Finds the users with whom others can run an object.  A view lends its owner's rights only to the
 * relations that it names, and "by_views" tells that the way so far was of that kind.
 */
static void
find_users(Walk *walk, Oid class, Oid object, bool by_views, bool is_granted)
{
	ListCell *cell;

	if (!visit(walk, class, object, by_views))
		return;
	if (class == RelationRelationId)
	{
		EtlSecurity security = etl_security_of(object);
		bool is_stored = security.kind == RELKIND_MATVIEW;

		by_views = is_stored || (by_views && !security.runs_as_reader);
		if (by_views && (is_granted || has_grantees(object, security)))
			walk->found = list_append_unique_oid(walk->found, is_stored ? STORED_ROWS : InvalidOid);
		if (!etl_is_view(security.kind))
			return;
	}
	else
	{
		by_views = false;
		if (class == ProcedureRelationId)
			add_definer(walk, object, is_granted);
	}

	/* Finding callers is costly, and so is left out in a database without policies. */
	if (class == ProcedureRelationId && !etl_any_policy_exists())
		return;
	foreach(cell, etl_direct_dependents(class, object))
	{
		const ObjectAddress *user = lfirst(cell);

		if (user->classId == RewriteRelationId)
			find_users(walk, RelationRelationId,
					   etl_whole_of(user->classId, user->objectId).objectId, by_views, false);
		else if (user->classId == ProcedureRelationId || user->classId == OperatorRelationId)
			find_users(walk, user->classId, user->objectId, false, false);
	}
	if (class == OperatorRelationId || !etl_any_policy_exists())
		return;
	foreach(cell, etl_quoted_users(walk->plan, class, object))
		find_users(walk, ProcedureRelationId, lfirst_oid(cell), false, false);
}

static void
add_if_guarded(Walk *walk, Oid table)
{
	if (!list_member_oid(walk->found, table) && etl_table_is_guarded(walk->plan, walk->role, table))
		walk->found = lappend_oid(walk->found, table);
}

/* Adds the guarded tables whose hidden rows "reader" gets when it reads a table. */
static void
read_table(Walk *walk, Oid relid, EtlSecurity table, Oid reader)
{
	ListCell *cell;

	/* The policies of a partitioned table do not apply to what reads a partition. */
	foreach(cell, table.is_partition ? get_partition_ancestors(relid) : NIL)
		add_if_guarded(walk, lfirst_oid(cell));
	if (table.enabled && (reader == STORED_ROWS || has_bypassrls_privilege(reader) ||
						  (!table.forced && has_privs_of_role(reader, table.owner))))
		add_if_guarded(walk, relid);
}

static void find_tables(Walk *walk, Oid class, Oid object, Oid user);

/* Follows a use of an object.  "reader" has its privileges checked, and may be InvalidOid. */
static void
follow(Walk *walk, Oid class, Oid object, Oid user, Oid reader)
{
	if (class == RelationRelationId && OidIsValid(reader))
	{
		EtlSecurity security = etl_security_of(object);

		if (etl_is_view(security.kind))
			find_tables(walk, class, object, user);
		else
			read_table(walk, object, security, reader);
	}
	else if (OidIsValid(user) && (class == ProcedureRelationId || class == OperatorRelationId))
		find_tables(walk, class, object, user);
}

/* Follows what pg_depend lists for an object, but for the relation "itself". */
static void
follow_dependencies(Walk *walk, ObjectAddress object, Oid itself, Oid user, Oid reader)
{
	ListCell *cell;

	foreach(cell, etl_dependencies_of(object.classId, object.objectId, NULL))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->refclassid != RelationRelationId || row->refobjid != itself)
			follow(walk, row->refclassid, row->refobjid, user, reader);
	}
}

/* A rule runs as its relation's owner, unless it is the query of a view with security_invoker. */
static void
follow_rules(Walk *walk, Oid relid, Oid user)
{
	EtlSecurity security = etl_security_of(relid);
	ListCell *cell;

	if (security.kind == RELKIND_MATVIEW)
		user = STORED_ROWS;
	foreach(cell, etl_rows_with(RewriteRelationId, RewriteRelRulenameIndexId,
								Anum_pg_rewrite_ev_class, relid))
	{
		Form_pg_rewrite rule = ((EtlRow *) lfirst(cell))->form;
		bool as_user =
			user == STORED_ROWS || (security.runs_as_reader && rule->ev_type - '0' == CMD_SELECT);

		follow_dependencies(walk, (ObjectAddress){RewriteRelationId, rule->oid}, relid, user,
							as_user ? user : security.owner);
	}
}

static void
follow_body(Walk *walk, Oid function, Oid user)
{
	const EtlRow *row = etl_row_find(ProcedureRelationId, function, NULL);
	ListCell *cell;

	if (row == NULL || function < FirstNormalObjectId)
		return;
	if (((Form_pg_proc) row->form)->prosecdef && user != STORED_ROWS)
		user = ((Form_pg_proc) row->form)->proowner;
	follow_dependencies(walk, (ObjectAddress){ProcedureRelationId, function}, InvalidOid, user,
						user);
	foreach(cell, etl_objects_named_in_body(function))
	{
		const ObjectAddress *used = lfirst(cell);

		follow(walk, used->classId, used->objectId, user, user);
	}
}

/* Finds the guarded tables that an object reads past their policies when it runs with a user. */
static void
find_tables(Walk *walk, Oid class, Oid object, Oid user)
{
	if (!visit(walk, class, object, user))
		return;
	if (class == RelationRelationId)
		follow_rules(walk, object, user);
	else if (class == ProcedureRelationId)
		follow_body(walk, object, user);
	else
		follow_dependencies(walk, (ObjectAddress){class, object}, InvalidOid, user, user);
}

/* Returns false, at little cost, for most of the objects that cannot be part of a way past. */
bool
etl_may_bypass_row_security(const EtlObject *object)
{
	if (object->class == ProcedureRelationId)
		return etl_any_policy_exists() ||
			   is_callable_definer(etl_row_find(object->class, object->oid, NULL));
	return object->class == RelationRelationId && etl_security_of(object->oid).has_rules;
}

/*
 * Returns the OIDs of the guarded tables whose hidden rows other roles can reach through a function
 * or a relation's rules, for a change that "role" made.  With "is_granted", the object counts as
 * granted to others.
 */
List *
etl_tables_opened_by(EtlPlan *plan, Oid role, const EtlObject *object, bool is_granted)
{
	Walk up = begin_walk(plan, role);
	Walk down = begin_walk(plan, role);
	ListCell *cell;

	find_users(&up, object->class, object->oid, true, is_granted);
	foreach(cell, up.found)
		find_tables(&down, object->class, object->oid, lfirst_oid(cell));
	return down.found;
}
