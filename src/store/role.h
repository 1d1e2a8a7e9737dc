/* A role as evidence keeps it: the role itself, and the name that it had then. */
#ifndef ETL_STORE_ROLE_H
#define ETL_STORE_ROLE_H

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

/* What a stored role has besides its name.  The last two are its origin, and never change. */
typedef struct EtlRoleIds
{
	Oid oid;	   /* the role's OID here and now */
	uint32 stamp;  /* etl_store_stamp() of the installation that wrote it */
	Oid first_oid; /* the role's OID there */
} EtlRoleIds;

extern EtlRole etl_role(Oid oid);
extern EtlActor etl_actor(Oid role_in_effect);
extern bool etl_role_exists(Oid oid);
extern bool etl_role_includes(const EtlRole *role, Oid user);
extern bool etl_role_has_member(const EtlRole *role, Oid user);
extern Datum etl_role_datum(const EtlRole *role);
extern EtlRoleIds etl_role_ids(Datum datum);
extern EtlRole etl_role_from_datum(Datum datum);
extern void etl_put_signed_role(StringInfo out, Datum datum);
extern Datum etl_role_parse(const char *text);
extern char *etl_role_text(Datum datum);

#endif
