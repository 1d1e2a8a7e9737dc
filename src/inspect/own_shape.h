/* Reduces the shape of a partition to what it does not inherit, as model/partition.h describes. */
#ifndef ETL_INSPECT_OWN_SHAPE_H
#define ETL_INSPECT_OWN_SHAPE_H

#include "model/shape.h"

extern void etl_keep_own_parts(Oid relid, EtlShape *shape, const EtlShape *parent);

#endif
