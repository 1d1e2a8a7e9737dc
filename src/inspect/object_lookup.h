/*
 * Naming and finding the subjects that are not tables or views.
 *
 * The default privileges of a role for the whole database are one subject, though they are several
 * rows.  Its object is the role, in pg_authid.  So are the privileges on the server's own objects,
 * with the class of pg_init_privs and the OID of pg_catalog.
 */
#ifndef ETL_INSPECT_OBJECT_LOOKUP_H
#define ETL_INSPECT_OBJECT_LOOKUP_H

#include "catalog/pg_authid.h"
#include "catalog/pg_init_privs.h"
#include "inspect/subject_kind.h"

extern bool etl_is_object_catalog(Oid class);
extern EtlObject *etl_describe_other_object(Oid class, Oid oid, Snapshot snapshot);
extern EtlObject *etl_describe_sequence(EtlObject *relation, Snapshot snapshot);
extern Oid etl_table_of_sequence(Oid sequence, Snapshot snapshot);
extern EtlObject *etl_find_other_object(const EtlName *name, const char *subject);
extern List *etl_other_objects(void);
extern bool etl_other_object_is_users(const EtlObject *object);

/* Returns whether the subjects of a class are only privileges, and have no row of their own. */
static inline bool
etl_class_is_only_privileges(Oid class)
{
	return class == AuthIdRelationId || class == InitPrivsRelationId;
}

#endif
