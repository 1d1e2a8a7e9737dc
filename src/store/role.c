/*
 * The type etlantic.role: a role's present OID, and the OID, name and installation that it
 * had when the value was written.
 *
 * Rights follow the present OID, so they survive a rename and never pass to a new role of
 * the same name.  The text form is "origin:then=now" while the role exists, and lacks "=now"
 * once it does not, so a dump keeps both properties.  A restore changes the present OID, so
 * signatures leave it out, and role_check.c compares it with the rest.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "model/bytes.h"
#include "model/names.h"
#include "store/installation.h"
#include "store/role.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#define ORIGIN_DIGITS 16

/*
 * Returns the role that has this OID, with its present name.  If there is none, the name is
 * the OID's digits.
 */
EtlRole
etl_role(Oid oid)
{
	const char *name = GetUserNameFromId(oid, true);

	return (EtlRole){oid, name != NULL ? name : psprintf("%u", oid)};
}

/*
 * Returns this session's login role and application name, with the given role as the one in
 * effect.
 */
EtlActor
etl_actor(Oid role_in_effect)
{
	bool named = application_name != NULL && application_name[0] != '\0';

	return (EtlActor){etl_role(GetSessionUserId()), etl_role(role_in_effect),
					  named ? pstrdup(application_name) : NULL};
}

/* Returns true if a role has this OID now. */
bool
etl_role_exists(Oid oid)
{
	return SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(oid));
}

/* Returns true if the role still exists and "user" has its privileges, as any superuser does. */
bool
etl_role_includes(const EtlRole *role, Oid user)
{
	return has_privs_of_role(user, role->oid) && etl_role_exists(role->oid);
}

/*
 * Returns true if the role still exists and "user" is it or belongs to it.  Being a
 * superuser does not count.
 */
bool
etl_role_has_member(const EtlRole *role, Oid user)
{
	return is_member_of_role_nosuper(user, role->oid) && etl_role_exists(role->oid);
}

/* Returns a value of type etlantic.role: the ids, and then the name without a terminator. */
static Datum
pack(EtlRoleIds ids, const char *name)
{
	size_t length = strlen(name);
	struct varlena *value = palloc(VARHDRSZ + sizeof(ids) + length);

	SET_VARSIZE(value, VARHDRSZ + sizeof(ids) + length);
	memcpy(VARDATA(value), &ids, sizeof(ids));
	memcpy(VARDATA(value) + sizeof(ids), name, length);
	return PointerGetDatum(value);
}

/* Returns a value of type etlantic.role, for a row that this installation writes. */
Datum
etl_role_datum(const EtlRole *role)
{
	return pack((EtlRoleIds){role->oid, etl_store_stamp(), role->oid}, role->name);
}

/* Returns the ids in a value of type etlantic.role. */
EtlRoleIds
etl_role_ids(Datum datum)
{
	EtlRoleIds ids;

	memcpy(&ids, VARDATA_ANY(PG_DETOAST_DATUM_PACKED(datum)), sizeof(ids));
	return ids;
}

/* Returns the name in a value of type etlantic.role. */
static EtlBytes
name_in(Datum datum)
{
	EtlBytes bytes = etl_bytes_of_varlena(PG_DETOAST_DATUM_PACKED(datum));

	return (EtlBytes){bytes.data + sizeof(EtlRoleIds), bytes.length - sizeof(EtlRoleIds)};
}

/* Returns the present OID of a stored role, with a copy of the name that it had. */
EtlRole
etl_role_from_datum(Datum datum)
{
	EtlBytes name = name_in(datum);

	return (EtlRole){etl_role_ids(datum).oid, pnstrdup(name.data, name.length)};
}

/* Adds to a signed message all of a stored role that is the same after a restore. */
void
etl_put_signed_role(StringInfo out, Datum datum)
{
	EtlRoleIds ids = etl_role_ids(datum);

	etl_put_uint(out, ids.stamp);
	etl_put_uint(out, ids.first_oid);
	etl_put_text(out, name_in(datum));
}

/*
 * Returns the value of type etlantic.role that a text form stands for.  It looks the present
 * name up here, and leaves the present OID invalid if no role has it.
 */
Datum
etl_role_parse(const char *text)
{
	List *names = NIL;
	uint64 origin;

	if (strspn(text, "0123456789abcdef") != ORIGIN_DIGITS || text[ORIGIN_DIGITS] != ':' ||
		!SplitIdentifierString(pstrdup(text + ORIGIN_DIGITS + 1), '=', &names) || names == NIL ||
		list_length(names) > 2)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid input syntax for type %s: \"%s\"", "etlantic.role", text));
	origin = strtou64(text, NULL, 16);
	return pack(
		(EtlRoleIds){list_length(names) == 2 ? get_role_oid(lsecond(names), true) : InvalidOid,
					 (uint32) (origin >> 32), (Oid) origin},
		linitial(names));
}

/* Returns the text form of a value of type etlantic.role. */
char *
etl_role_text(Datum datum)
{
	EtlRole role = etl_role_from_datum(datum);
	EtlRoleIds ids = etl_role_ids(datum);
	const char *now = GetUserNameFromId(role.oid, true);
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "%08x%08x:", ids.stamp, ids.first_oid);
	etl_append_name_part(&out, role.name);
	if (now != NULL)
	{
		appendStringInfoChar(&out, '=');
		etl_append_name_part(&out, now);
	}
	return out.data;
}
