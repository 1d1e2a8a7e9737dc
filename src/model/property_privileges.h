/*
 * Sets of privileges, as the attributes of a property hold them: "SELECT, INSERT".
 *
 * A set has the bits of PostgreSQL's AclMode.  The seven privileges that a table has in every major
 * version are written as ALL, with or without the MAINTAIN of version 17: a restore of an older
 * GRANT ALL gains that one, and pg_upgrade does not.  Where the server has MAINTAIN and an ALL
 * lacks it, the grant's attribute "except" says so.
 */
#ifndef ETL_PROPERTY_PRIVILEGES_H
#define ETL_PROPERTY_PRIVILEGES_H

#include "model/change.h"

/* How everyone is written.  A role of that name is in quotes. */
#define ETL_PUBLIC "PUBLIC"

/* The word of the kind of grant that is on objects yet to be made. */
#define ETL_DEFAULT_PRIVILEGE_WORD "default_privilege"

#define ETL_MAINTAIN (1U << 14)
#define ETL_ALL_ON_TABLE ((1U << 7) - 1)

/* What one role gained or lost in a change. */
typedef struct EtlGrantChange
{
	const char *role; /* as pg_authid has it; NULL for PUBLIC */
	bool gained;
	uint32 privileges;
	uint32 grant_options;
	bool
		on_subject; /* on the subject or the change's column, not on a sequence or future objects */
} EtlGrantChange;

extern bool etl_change_of_grant(const EtlChange *change, EtlGrantChange *grant);
extern const char *etl_privileges_text(uint32 privileges);
extern uint32 etl_privileges_from_text(const char *text);

#endif
