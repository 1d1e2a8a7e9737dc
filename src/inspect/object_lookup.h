/*
 * Naming and finding the subjects that are not tables or views.
 *
 * The default privileges of a role for the whole database are one subject, though they are several
 * rows.  Its object is the role, in pg_authid.
 */
#ifndef ETL_INSPECT_OBJECT_LOOKUP_H
#define ETL_INSPECT_OBJECT_LOOKUP_H

#include "inspect/subject_kind.h"

/* It starts the name of a role's default privileges for the whole database. */
#define ETL_DEFAULT_PRIVILEGES_WORD "default_privileges"

extern bool etl_is_object_catalog(Oid class);
extern EtlObject *etl_describe_other_object(Oid class, Oid oid, Snapshot snapshot);
extern EtlObject *etl_describe_sequence(EtlObject *relation, Snapshot snapshot);
extern Oid etl_table_of_sequence(Oid sequence, Snapshot snapshot);
extern EtlObject *etl_find_other_object(const EtlName *name, const char *subject);
extern List *etl_other_objects(void);
extern bool etl_other_object_is_users(const EtlObject *object);

#endif
