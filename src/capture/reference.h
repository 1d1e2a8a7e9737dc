/* References: "orders", "orders@3", "kafka://orders@baseline" and so on. */
#ifndef ETL_REFERENCE_H
#define ETL_REFERENCE_H

#include "store/versions.h"

typedef enum EtlSelector
{
	ETL_AT_LATEST,
	ETL_AT_PREVIOUS,
	ETL_AT_BASELINE,
	ETL_AT_CONTRACT,
	ETL_AT_LIVE, /* no selector; for a URI, the latest */
	ETL_AT_VERSION,
	ETL_AT_TIME
} EtlSelector;

typedef struct EtlReference
{
	const char *text;
	const char *subject; /* canonical */
	EtlSelector selector;
	int32 version;
	TimestampTz time;
} EtlReference;

/*
 * The canonical subject for a name as a user types it.  A name without a schema
 * is the first on the search path that is a relation or has a history.  None of
 * these functions checks a right, unless it says so.
 */
extern const char *etl_subject_resolve(const char *name);
extern EtlReference etl_reference_parse(const char *text);

/* The version that it names, or the latest for the live schema; an error if there is none. */
extern EtlVersion *etl_reference_version(const EtlReference *reference);

/* Requires the right to read.  NULL if the subject is absent there. */
extern EtlObservation *etl_reference_observation(const EtlReference *reference);

/*
 * The subject as it is now, with ids that continue its history; for a URI, the
 * latest version.  NULL if it does not exist.
 */
extern EtlObservation *etl_observe_live(const char *subject);

#endif
