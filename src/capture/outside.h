/* Recording the subjects that live outside this database. */
#ifndef ETL_CAPTURE_OUTSIDE_H
#define ETL_CAPTURE_OUTSIDE_H

#include "capture/draft.h"

/* What the caller of etl_schema_record() says of an observation. */
typedef struct EtlRecordContext
{
	const char *json; /* all of it; NULL if it is empty */
	EtlMode mode;
	const char *run;		 /* may be NULL */
	const char *environment; /* may be NULL */
} EtlRecordContext;

extern void etl_record_outside_draft(EtlDraft *draft);
extern const EtlVersion *etl_record_outside(const char *subject, EtlObservation *observation,
											EtlRecordContext context);

#endif
