/*
 * The semantic difference between two schemas.  It depends on the two shapes alone, and one cause
 * gives one change.
 */
#ifndef ETL_DIFF_H
#define ETL_DIFF_H

#include "diff/match.h"
#include "model/change.h"

/* observations.c */
#define ETL_UNLOGGED_NOTE "What is unlogged is lost in a crash, and reaches no standby."

extern EtlChange *etl_subject_removal(const EtlShape *shape);
extern EtlChangeSet *etl_diff(EtlObservation *baseline, EtlObservation *candidate);

/* diff.c */
extern List *etl_diff_shapes(const EtlShape *before, const EtlShape *after);
extern EtlChange *etl_field_addition(const EtlField *field);

/* batches.c */
extern bool etl_inferred_type_fits(const EtlField *field, const EtlType *type);
extern EtlObservation *etl_keep_known_types(EtlObservation *previous, EtlObservation *batch);

/* attributes.c */
extern EtlChange *etl_type_change(const EtlField *before, const EtlField *after);
extern const char *etl_field_definition(const EtlField *field);

#endif
