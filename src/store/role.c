/*
 * The type etlantic.role: an OID and a name.
 *
 * Rights follow the OID, so they survive a rename and never pass to a new role
 * of the same name.  The text form is "then=now" while the role exists, and
 * "then" alone once it does not, so a dump keeps both properties.  Signatures
 * cover the name alone, because a restore changes OIDs.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "model/bytes.h"
#include "model/names.h"
#include "store/role.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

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

static bool
role_exists(Oid oid)
{
	return SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(oid));
}

bool
etl_role_includes(const EtlRole *role, Oid user)
{
	return has_privs_of_role(user, role->oid) && role_exists(role->oid);
}

bool
etl_role_has_member(const EtlRole *role, Oid user)
{
	return is_member_of_role_nosuper(user, role->oid) && role_exists(role->oid);
}

Datum
etl_role_datum(const EtlRole *role)
{
	size_t length = strlen(role->name);
	struct varlena *value = palloc(VARHDRSZ + sizeof(Oid) + length);

	SET_VARSIZE(value, VARHDRSZ + sizeof(Oid) + length);
	memcpy(VARDATA(value), &role->oid, sizeof(Oid));
	memcpy(VARDATA(value) + sizeof(Oid), role->name, length);
	return PointerGetDatum(value);
}

Oid
etl_role_oid_of_datum(Datum datum)
{
	Oid oid;

	memcpy(&oid, VARDATA_ANY(PG_DETOAST_DATUM_PACKED(datum)), sizeof(Oid));
	return oid;
}

EtlRole
etl_role_from_datum(Datum datum)
{
	struct varlena *value = PG_DETOAST_DATUM_PACKED(datum);
	EtlBytes bytes = etl_bytes_of_varlena(value);

	return (EtlRole){etl_role_oid_of_datum(PointerGetDatum(value)),
					 pnstrdup(bytes.data + sizeof(Oid), bytes.length - sizeof(Oid))};
}

PG_FUNCTION_INFO_V1(etl_role_in);
Datum
etl_role_in(PG_FUNCTION_ARGS)
{
	List *names = NIL;
	EtlRole role = {InvalidOid};

	if (!SplitIdentifierString(pstrdup(PG_GETARG_CSTRING(0)), '=', &names) || names == NIL ||
		list_length(names) > 2)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid input syntax for type %s: \"%s\"", "etlantic.role",
					   PG_GETARG_CSTRING(0)));
	role.name = linitial(names);
	if (list_length(names) == 2)
		role.oid = get_role_oid(lsecond(names), true);
	return etl_role_datum(&role);
}

PG_FUNCTION_INFO_V1(etl_role_out);
Datum
etl_role_out(PG_FUNCTION_ARGS)
{
	EtlRole role = etl_role_from_datum(PG_GETARG_DATUM(0));
	const char *now = GetUserNameFromId(role.oid, true);
	StringInfoData out;

	initStringInfo(&out);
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
	Oid oid = etl_role_oid_of_datum(PG_GETARG_DATUM(0));

	if (!role_exists(oid))
		PG_RETURN_NULL();
	PG_RETURN_OID(oid);
}

PG_FUNCTION_INFO_V1(etl_acts_as);
Datum
etl_acts_as(PG_FUNCTION_ARGS)
{
	EtlRole role = {etl_role_oid_of_datum(PG_GETARG_DATUM(0))};

	PG_RETURN_BOOL(etl_role_includes(&role, GetUserId()));
}
