/*
 * The owner and the privileges of any object, as properties.
 *
 * There is one privilege property for each grantee and grantor.  What the owner has by default is
 * left out, and the owner property says which of those privileges were revoked.
 */
#ifndef ETL_INSPECT_PRIVILEGES_H
#define ETL_INSPECT_PRIVILEGES_H

#include "model/property.h"
#include "utils/acl.h"
#include "utils/array.h"

extern const char *etl_role_sql(Oid role);
extern void etl_set_granted(EtlProperty *grant, uint32 privileges, uint32 grantable);
extern const char *etl_revoked_from_owner(Oid owner, const Acl *acl, ObjectType type);
extern void etl_inspect_owner(EtlShape *shape, Oid owner);
extern void etl_inspect_access(EtlShape *shape, Oid owner, const Acl *acl, ObjectType type);
extern List *etl_inspect_grants(EtlShape *shape, const EtlPropertyKind *kind, EtlField *field,
								Oid owner, const Acl *acl, ObjectType type);

#endif
