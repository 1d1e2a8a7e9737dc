/* A role as evidence keeps it: the role itself, and the name that it had then. */
#ifndef ETL_ROLE_H
#define ETL_ROLE_H

#include "fmgr.h"
#include "lib/stringinfo.h"

typedef struct EtlRole
{
	Oid oid; /* invalid, or of no role, once it is dropped */
	const char *name;
} EtlRole;

/* Who did something: the login role, and the role in effect. */
typedef struct EtlActor
{
	EtlRole login;
	EtlRole role;
	const char *application; /* may be NULL */
} EtlActor;

extern EtlRole etl_role(Oid oid);
extern EtlActor etl_actor(Oid role_in_effect);
extern bool etl_role_exists(Oid oid);

/* Whether "user" has the privileges of the role, which still exists. */
extern bool etl_role_includes(const EtlRole *role, Oid user);

/* Whether "user" is the role or belongs to it.  Being a superuser does not count. */
extern bool etl_role_has_member(const EtlRole *role, Oid user);

extern Datum etl_role_datum(const EtlRole *role);
extern EtlRole etl_role_from_datum(Datum datum);

/* What a stored role has besides its name.  The last two are its origin, and never change. */
typedef struct EtlRoleLink
{
	Oid oid;
	uint32 stamp;  /* etl_store_stamp() where it was written */
	Oid first_oid; /* the role's there */
} EtlRoleLink;

extern EtlRoleLink etl_role_link(Datum datum);

/* All of it that is the same after a restore. */
extern void etl_put_signed_role(StringInfo out, Datum datum);

#endif
