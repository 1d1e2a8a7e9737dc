/* The kinds of property that tables and views have.  Other subjects share some of them. */
#ifndef ETL_RELATION_PROPERTIES_H
#define ETL_RELATION_PROPERTIES_H

#include "model/property.h"

extern const EtlPropertyKind etl_owner_property;
extern const EtlPropertyKind etl_privilege_property;

/* All of the above, and then NULL. */
extern const EtlPropertyKind *const etl_relation_properties[];

#endif
