/*
 * Sets of privileges, as the attributes of a property hold them: "SELECT, INSERT".
 *
 * A set has the bits of PostgreSQL's AclMode.  The seven privileges that a table has in every major
 * version are written as ALL, with or without the MAINTAIN of version 17: a restore of an older
 * GRANT ALL gains that one, and pg_upgrade does not.
 */
#ifndef ETL_PROPERTY_PRIVILEGES_H
#define ETL_PROPERTY_PRIVILEGES_H

#include "model/change.h"

/* How everyone is written.  A role of that name is in quotes. */
#define ETL_PUBLIC "PUBLIC"

#define ETL_MAINTAIN (1U << 14)
#define ETL_ALL_ON_TABLE ((1U << 7) - 1)

extern const char *etl_privileges_text(uint32 privileges);
extern uint32 etl_privileges_from_text(const char *text);

#endif
