/* The roles of a scratch copy.  These functions exit after an error. */
#ifndef ETL_CLIENT_COPY_ROLES_H
#define ETL_CLIENT_COPY_ROLES_H

#include "client/copy.h"

extern json_object *read_roles(void);
extern void create_roles(Copy *copy);
extern const char *owner_in_copy(const Copy *copy, const char *role);
extern void admit_migration(const Copy *copy);

#endif
