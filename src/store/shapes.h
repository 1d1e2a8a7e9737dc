/*
 * Stored shapes.  A shape is stored once, under the hash of its whole content.
 *
 * A small one is a row of "shapes".  A large one is cut into chunks, and shares with other shapes
 * those that they have in common: see store/chunks.h.  Nothing here checks a right.
 */
#ifndef ETL_STORE_SHAPES_H
#define ETL_STORE_SHAPES_H

#include "model/observation.h"
#include "store/record.h"

extern void etl_shape_store(const EtlObservation *observation);
extern EtlBytes etl_shape_content_of_row(EtlRecord *record, Snapshot snapshot);
extern EtlBytes etl_shape_content(const EtlHash *digest, Snapshot snapshot);
extern void etl_drop_unused_shapes(const char *shapes, const List *users);
extern void etl_prune_shapes(void);

#endif
