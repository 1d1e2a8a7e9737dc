/* The semantic difference between two schemas. */
#ifndef ETL_DIFF_H
#define ETL_DIFF_H

#include "diff/match.h"
#include "model/change.h"

/*
 * A change set for the baseline's subject.  NULL on either side means that the
 * subject does not exist there.
 */
extern EtlChangeSet *etl_diff(EtlObservation *baseline, EtlObservation *candidate);

/* The changes between two shapes, without the catch-all for digests that differ. */
extern List *etl_diff_shapes(const EtlShape *before, const EtlShape *after);

/* The change from one field's type to another's; NULL if they are the same. */
extern EtlChange *etl_type_change(const EtlField *before, const EtlField *after);

extern EtlChange *etl_field_addition(const EtlField *field);

/* "int32 NOT NULL DEFAULT 0" */
extern const char *etl_field_definition(const EtlField *field);

#endif
