/*
 * Which of a subject's versions are open, and the reviews in review_log that change that.  A
 * version's latest review counts.  Nothing here checks a right.
 */
#ifndef ETL_REVIEWS_H
#define ETL_REVIEWS_H

#include "store/versions.h"

/* A version's state and action now. */
typedef struct EtlVersionStatus
{
	EtlState state;
	EtlAction action;
	bool reviewed;
} EtlVersionStatus;

typedef struct EtlOpenDrift
{
	const EtlVersion *first_open;  /* NULL if none is open */
	const EtlVersion *first_gated; /* NULL if the gate is open */
	int32 baseline;				   /* its number; 0 if there is none */
} EtlOpenDrift;

typedef struct EtlReview
{
	EtlVersionStatus status;
	int32 confirmed_by; /* the version that returned to the baseline, or 0 */
	const char *note;
	const char *link;
} EtlReview;

/* Returns true for an open version whose action is quarantine or stronger. */
static inline bool
etl_status_closes_gate(EtlVersionStatus status)
{
	return etl_state_is_open(status.state) && status.action >= ETL_QUARANTINE;
}

extern EtlVersionStatus etl_version_status(const EtlVersion *version);

extern bool etl_grace_is_overdue(const EtlVersion *version);

extern EtlVersionStatus etl_status_due(const EtlVersion *version);

extern EtlOpenDrift etl_open_drift(const EtlVersion *head);
extern EtlOpenDrift etl_recorded_open_drift(const EtlVersion *head);
extern int32 etl_baseline_number(const char *subject);

extern void etl_review_append(const EtlVersion *version, const EtlReview *review);

extern int etl_review_open_versions(const EtlVersion *first, int32 last, EtlReview review);

extern void etl_audit_baseline(const char *subject, int32 from, int32 to, const char *cause);
extern void etl_read_reviews(const char *subject, int32 first, int count,
							 EtlVersionStatus *statuses);

#endif
