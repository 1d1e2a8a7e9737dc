/* Leaving owners, privileges or secrets out of shapes and changes. */
#ifndef ETL_STRIP_H
#define ETL_STRIP_H

#include "model/change.h"

#define ETL_NOT_SHOWN "(not shown)"

/* What pg_dump's options of these names leave out. */
typedef struct EtlStripping
{
	bool no_owner;
	bool no_privileges;
} EtlStripping;

/* wording.c: while this is set, etl_value_display() gives it in place of each secret. */
extern const char *etl_secret_replacement;

extern EtlObservation *etl_observation_stripped(EtlObservation *observation,
												EtlStripping stripping);
extern EtlObservation *etl_observation_without_secrets(EtlObservation *observation,
													   const char *replacement);
extern const EtlValue *etl_value_without_secrets(const EtlValue *value, const char *replacement);
extern List *etl_changes_without_secrets(const List *changes);

#endif
