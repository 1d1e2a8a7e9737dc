/* The properties of a table or view, which model/relation_properties.c describes. */
#ifndef ETL_INSPECT_RELATION_PROPERTIES_H
#define ETL_INSPECT_RELATION_PROPERTIES_H

#include "inspect/catalog.h"
#include "model/property.h"

extern void etl_inspect_properties(const EtlRelation *relation, EtlShape *shape, bool may_wait);
extern void etl_inspect_access_again(const EtlRelation *relation, EtlShape *shape);

#endif
