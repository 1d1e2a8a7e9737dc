/* The kinds of property that define the subjects other than tables and views. */
#ifndef ETL_OBJECT_PROPERTIES_H
#define ETL_OBJECT_PROPERTIES_H

#include "model/property.h"

/* All of the above, and then NULL. */
extern const EtlPropertyKind *const etl_object_properties[];

#endif
