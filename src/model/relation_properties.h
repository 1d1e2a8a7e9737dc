/* The kinds of property that tables and views have.  Other subjects share some of them. */
#ifndef ETL_RELATION_PROPERTIES_H
#define ETL_RELATION_PROPERTIES_H

#include "model/property.h"

/*
 * The first attributes of every kind that is a grant, which is one that is added as
 * ETL_PRIVILEGE_GRANTED.  Any further ones say what it is a grant on.  "grantable" are those of the
 * privileges that have the grant option, and "grantor" is NULL for the owner.  The definition id is
 * the grantee's OID.
 */
#define ETL_GRANT_ATTRIBUTES \
	{"grantee", ETL_PRIVILEGE_GRANTED, ETL_ROLES}, {"privileges", ETL_PRIVILEGE_GRANTED}, \
		{"grantable", ETL_PRIVILEGE_GRANTED}, {"grantor", ETL_REPRESENTATION_CHANGED, ETL_ROLES}

extern const EtlPropertyKind etl_owner_property;
extern const EtlPropertyKind etl_privilege_property;

/* All of the above, and then NULL. */
extern const EtlPropertyKind *const etl_relation_properties[];

#endif
