/* A shape's stored form, and the hash of its logical layer. */
#ifndef ETL_CODEC_H
#define ETL_CODEC_H

#include "model/shape.h"

/* Content and identity are kept apart, so that equal shapes have equal content. */
extern void etl_shape_encode(EtlShape *shape, StringInfo content, StringInfo identity);

/* The result points into "content".  An empty "identity" leaves all ids unknown. */
extern EtlShape *etl_shape_decode(EtlBytes content, EtlBytes identity);

extern EtlHash etl_shape_fingerprint(const EtlShape *shape);

#endif
