/* The privileges on objects that are no subjects: an extension's members, and the server's own. */
#ifndef ETL_INSPECT_MEMBER_PRIVILEGES_H
#define ETL_INSPECT_MEMBER_PRIVILEGES_H

#include "inspect/object_row.h"
#include "model/shape.h"

extern void etl_inspect_member_privileges(EtlShape *shape, const EtlRow *extension);
extern void etl_inspect_catalog_privileges(EtlShape *shape);
extern bool etl_catalog_privileges_differ(Snapshot snapshot);

#endif
