/* A shape's stored form, and the hash of its logical layer. */
#ifndef ETL_CODEC_H
#define ETL_CODEC_H

#include "model/observation.h"

/* Content and identity are kept apart, so that equal shapes have equal content. */
extern void etl_shape_encode(EtlShape *shape, StringInfo content, StringInfo identity);

/* The result points into "content".  An empty "identity" leaves all ids unknown. */
extern EtlShape *etl_shape_decode(EtlBytes content, EtlBytes identity);

/*
 * Both shapes, without most of the top-level fields that are the same in both.
 * They have the same differences as the whole ones, but cannot show a full order.
 */
extern void etl_shapes_decode_abridged(const EtlObservation *before, const EtlObservation *after,
									   EtlShape *shapes[2]);

extern EtlHash etl_shape_fingerprint(const EtlShape *shape);

#endif
