/*
 * The type etlantic.role: a link to a role, and the origin and name that it had.
 *
 * Rights follow the link, an OID, so they survive a rename and never pass to a new
 * role of the same name.  The text form is "origin:then=now" while the role exists,
 * and lacks "=now" once it does not, so a dump keeps both properties.  A restore
 * changes the link, so signatures leave it out; links.c holds it against the origin.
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

EtlRole
etl_role(Oid oid)
{
	const char *name = GetUserNameFromId(oid, true);

	return (EtlRole){oid, name != NULL ? name : psprintf("%u", oid)};
}

EtlActor
etl_actor(Oid role_in_effect)
{
	bool named = application_name != NULL && application_name[0] != '\0';

	return (EtlActor){etl_role(GetSessionUserId()), etl_role(role_in_effect),
					  named ? pstrdup(application_name) : NULL};
}

bool
etl_role_exists(Oid oid)
{
	return SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(oid));
}

bool
etl_role_includes(const EtlRole *role, Oid user)
{
	return has_privs_of_role(user, role->oid) && etl_role_exists(role->oid);
}

bool
etl_role_has_member(const EtlRole *role, Oid user)
{
	return is_member_of_role_nosuper(user, role->oid) && etl_role_exists(role->oid);
}

static Datum
pack(EtlRoleLink link, const char *name)
{
	size_t length = strlen(name);
	struct varlena *value = palloc(VARHDRSZ + sizeof(link) + length);

	SET_VARSIZE(value, VARHDRSZ + sizeof(link) + length);
	memcpy(VARDATA(value), &link, sizeof(link));
	memcpy(VARDATA(value) + sizeof(link), name, length);
	return PointerGetDatum(value);
}

Datum
etl_role_datum(const EtlRole *role)
{
	return pack((EtlRoleLink){role->oid, etl_store_stamp(), role->oid}, role->name);
}

EtlRoleLink
etl_role_link(Datum datum)
{
	EtlRoleLink link;

	memcpy(&link, VARDATA_ANY(PG_DETOAST_DATUM_PACKED(datum)), sizeof(link));
	return link;
}

static EtlBytes
name_in(Datum datum)
{
	EtlBytes bytes = etl_bytes_of_varlena(PG_DETOAST_DATUM_PACKED(datum));

	return (EtlBytes){bytes.data + sizeof(EtlRoleLink), bytes.length - sizeof(EtlRoleLink)};
}

EtlRole
etl_role_from_datum(Datum datum)
{
	EtlBytes name = name_in(datum);

	return (EtlRole){etl_role_link(datum).oid, pnstrdup(name.data, name.length)};
}

void
etl_put_signed_role(StringInfo out, Datum datum)
{
	EtlRoleLink link = etl_role_link(datum);

	etl_put_uint(out, link.stamp);
	etl_put_uint(out, link.first_oid);
	etl_put_text(out, name_in(datum));
}

PG_FUNCTION_INFO_V1(etl_role_in);
Datum
etl_role_in(PG_FUNCTION_ARGS)
{
	const char *text = PG_GETARG_CSTRING(0);
	List *names = NIL;
	uint64 origin;

	if (strspn(text, "0123456789abcdef") != ORIGIN_DIGITS || text[ORIGIN_DIGITS] != ':' ||
		!SplitIdentifierString(pstrdup(text + ORIGIN_DIGITS + 1), '=', &names) || names == NIL ||
		list_length(names) > 2)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid input syntax for type %s: \"%s\"", "etlantic.role", text));
	origin = strtou64(text, NULL, 16);
	return pack(
		(EtlRoleLink){list_length(names) == 2 ? get_role_oid(lsecond(names), true) : InvalidOid,
					  (uint32) (origin >> 32), (Oid) origin},
		linitial(names));
}

PG_FUNCTION_INFO_V1(etl_role_out);
Datum
etl_role_out(PG_FUNCTION_ARGS)
{
	EtlRole role = etl_role_from_datum(PG_GETARG_DATUM(0));
	EtlRoleLink link = etl_role_link(PG_GETARG_DATUM(0));
	const char *now = GetUserNameFromId(role.oid, true);
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "%08x%08x:", link.stamp, link.first_oid);
	etl_append_name_part(&out, role.name);
	if (now != NULL)
	{
		appendStringInfoChar(&out, '=');
		etl_append_name_part(&out, now);
	}
	PG_RETURN_CSTRING(out.data);
}

PG_FUNCTION_INFO_V1(etl_role_name);
Datum
etl_role_name(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(etl_role_from_datum(PG_GETARG_DATUM(0)).name);
}

PG_FUNCTION_INFO_V1(etl_role_oid);
Datum
etl_role_oid(PG_FUNCTION_ARGS)
{
	Oid oid = etl_role_link(PG_GETARG_DATUM(0)).oid;

	if (!etl_role_exists(oid))
		PG_RETURN_NULL();
	PG_RETURN_OID(oid);
}

PG_FUNCTION_INFO_V1(etl_acts_as);
Datum
etl_acts_as(PG_FUNCTION_ARGS)
{
	EtlRole role = {etl_role_link(PG_GETARG_DATUM(0)).oid};

	PG_RETURN_BOOL(etl_role_includes(&role, GetUserId()));
}
