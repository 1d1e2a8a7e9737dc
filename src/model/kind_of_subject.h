/* Telling the kind of a subject from its shape, or from its name alone. */
#ifndef ETL_KIND_OF_SUBJECT_H
#define ETL_KIND_OF_SUBJECT_H

#include "model/shape.h"

extern EtlSubjectKind etl_kind_by_name(const char *subject, bool *is_shared);
extern EtlSubjectKind etl_kind_by_shape(const EtlShape *shape);

#endif
