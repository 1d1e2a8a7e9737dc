/*
 * The roles of a scratch copy.
 *
 * A private server has the original's roles, by name and without their passwords.  For a file,
 * none of them stays a superuser, or a function that one owns would lend its rights.  On the
 * user's server, a role of our own logs in, and stands in for each role that the server had.
 */
#include "postgres_fe.h"

#include "client/copy_roles.h"
#include "client/database.h"
#include "client/scratch.h"
#include "client/terminal.h"

/* No role of the copy gets at the server's files and programs by a membership. */
#define ROLES                                                                                      \
	ROWS("SELECT rolname AS name, rolsuper AS superuser, rolcreaterole AS creates_roles,"          \
		 " concat_ws(' ', CASE WHEN rolsuper THEN 'SUPERUSER' END,"                                \
		 "  CASE WHEN NOT rolinherit THEN 'NOINHERIT' END,"                                        \
		 "  CASE WHEN rolcreatedb THEN 'CREATEDB' END,"                                            \
		 "  CASE WHEN rolsuper OR rolbypassrls THEN 'BYPASSRLS' END) AS attributes,"               \
		 " ARRAY(SELECT DISTINCT g FROM pg_auth_members, pg_get_userbyid(roleid) g"                \
		 "  WHERE member = r.oid AND g !~ '^pg_.*_server_' ORDER BY 1) AS groups"                  \
		 " FROM pg_roles r WHERE rolname !~ '^pg_' ORDER BY rolname")

/* The roles that one could belong to without a circle. */
#define POSSIBLE_GROUPS                                                                            \
	"SELECT to_json(string_agg(quote_ident(rolname), ', ')) FROM pg_roles"                         \
	" WHERE rolname !~ '^pg_' AND NOT rolsuper AND NOT pg_has_role(oid, $1::name, 'MEMBER')"

/* Returns the connected server's roles. */
json_object *
read_roles(void)
{
	return query(ROLES, NO_PARAMS);
}

/* Makes the original's roles on the scratch server, and marks those that need a stand-in. */
void
create_roles(Copy *copy)
{
	static const char *const known[] = {"SUPERUSER", "NOINHERIT", "CREATEDB", "BYPASSRLS"};
	PGconn *server = scratch_server();

	foreach_item(role, copy->roles)
	{
		const char *name = text_of(role, "name");

		if (!scratch_make_role(name, scratch_is_private() ? NULL : copy->role))
		{
			if (scratch_is_private())
				fail("the scratch server needs the name of role \"%s\" for itself", name);
			put(role, "has_stand_in", json_object_new_boolean(true));
		}
		for (size_t i = 0; i < lengthof(known) && scratch_is_private(); i++)
		{
			if (strstr(text_of(role, "attributes"), known[i]) != NULL)
				execute_format(server, psprintf("ALTER ROLE %%I %s", known[i]), PARAMS(name));
		}
	}
	foreach_item(role, scratch_is_private() ? copy->roles : NULL)
	{
		foreach_item(group, member(role, "groups"))
		{
			const char *name = json_object_get_string(group);

			/* A newer server has more built-in roles. */
			if (query_on(server, "SELECT 1 FROM pg_roles WHERE rolname = $1", PARAMS(name)) != NULL)
				execute_format(server, "GRANT %I TO %I", PARAMS(name, text_of(role, "name")));
		}
	}
}

/* Returns the role of the copy that owns what "role" owns in the original. */
const char *
owner_in_copy(const Copy *copy, const char *role)
{
	foreach_item(known, scratch_is_private() ? NULL : copy->roles)
	{
		if (has_text(known, "name", role) && is_true(known, "has_stand_in"))
			return copy->role;
	}
	return role;
}

/*
 * Lets the migration's role log in.  For a file it leaves no superuser, and a role that was one
 * gets the rights of every owner instead.
 */
void
admit_migration(const Copy *copy)
{
	PGconn *server = scratch_server();
	json_object *groups;

	if (!scratch_is_private())
		return;
	foreach_item(role, copy->roles)
	{
		const char *name = text_of(role, "name");

		if (copy->is_trusted && is_true(role, "creates_roles"))
			execute_format(server, "ALTER ROLE %I CREATEROLE", PARAMS(name));
		if (!copy->is_trusted && is_true(role, "superuser"))
			execute_format(server, "ALTER ROLE %I NOSUPERUSER INHERIT", PARAMS(name));
	}
	if (copy->is_trusted)
	{
		scratch_let_log_in(copy->role);
		return;
	}
	execute_format(server, "ALTER ROLE %I LOGIN", PARAMS(copy->role));
	if (is_true(copy->facts, "superuser") &&
		(groups = query_on(server, POSSIBLE_GROUPS, PARAMS(copy->role))) != NULL)
	{
		const char *role = PQescapeIdentifier(server, copy->role, strlen(copy->role));

		execute_format(server, psprintf("GRANT %s TO %s", json_object_get_string(groups), role),
					   NO_PARAMS);
	}
}
