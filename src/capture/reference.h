/*
 * References: "orders", "orders@3", "kafka://orders@baseline" and so on.
 *
 * None of these functions checks a right, unless its comment says so.
 */
#ifndef ETL_REFERENCE_H
#define ETL_REFERENCE_H

#include "inspect/subject_kind.h"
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

extern const char *etl_subject_resolve(const char *name);
extern const char *etl_reference_subject(const char *name);
extern EtlReference etl_reference_parse(const char *text);
extern const char *etl_pattern_resolve(const char *text);
extern const char *etl_pattern_without_time(const char *pattern, TimestampTz *time);
extern bool etl_subject_came_after(const char *subject, TimestampTz time);
extern EtlVersion *etl_reference_version(const EtlReference *reference);
extern EtlObservation *etl_observe_without_history(const EtlObject *object);
extern EtlObservation *etl_observe_live(const char *subject);
extern const EtlVersion *etl_reference_readable_version(const EtlReference *reference);
extern EtlObservation *etl_reference_observation(const EtlReference *reference);

#endif
