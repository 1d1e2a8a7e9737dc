/*
 * A shape's stored form, and the hash of its logical layer.  A shape has exactly one encoding,
 * whose hash is its digest.
 */
#ifndef ETL_CODEC_H
#define ETL_CODEC_H

#include "model/observation.h"

/* encode.c */
extern void etl_shape_encode(EtlShape *shape, StringInfo content, StringInfo identity);

/* decode.c */
extern EtlShape *etl_shape_decode(EtlBytes content, EtlBytes identity);
extern void etl_shapes_decode_abridged(const EtlObservation *before, const EtlObservation *after,
									   EtlShape *shapes[2]);

/* fingerprint.c */
extern EtlHash etl_shape_fingerprint(const EtlShape *shape);

#endif
