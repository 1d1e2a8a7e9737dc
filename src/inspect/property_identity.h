/* The ids of recorded properties, after a restore or a rebuild has made them stale. */
#ifndef ETL_PROPERTY_IDENTITY_H
#define ETL_PROPERTY_IDENTITY_H

#include "model/property.h"

extern void etl_rebind_properties(EtlShape *recorded, const EtlShape *live);

#endif
