/* The kinds of hazard: what can happen to an existing table under a lock that blocks its writers.
 */
#ifndef ETL_MODEL_HAZARD_H
#define ETL_MODEL_HAZARD_H

#include "model/change.h"

/* The first three are work on the table itself, which takes the longer the larger that is. */
typedef enum EtlHazardKind
{
	ETL_TABLE_REWRITE,
	ETL_VALIDATION_SCAN,
	ETL_INDEX_BUILD,
	ETL_WORK_UNDER_LOCK,
	ETL_LOCK_WITHOUT_TIMEOUT
} EtlHazardKind;

extern const EtlVocabulary etl_hazard_kinds;

extern const char *etl_hazard_phrase(EtlHazardKind kind);
extern int etl_hazard_of_change(const EtlChange *change);

#endif
