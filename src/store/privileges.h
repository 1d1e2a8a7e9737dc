/* PostgreSQL's own privileges on our functions, without which a right is of no use. */
#ifndef ETL_STORE_PRIVILEGES_H
#define ETL_STORE_PRIVILEGES_H

#include "store/grants.h"

extern void etl_grant_privileges(const EtlGrant *grant, Oid extension_schema);

#endif
