/* Which of a subject's versions are open, and the reviews that change that. */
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
	int32 confirmed_by;
	const char *note;
	const char *link;
} EtlReview;

static inline bool
etl_status_closes_gate(EtlVersionStatus status)
{
	return etl_state_is_open(status.state) && status.action >= ETL_QUARANTINE;
}

extern EtlVersionStatus etl_version_status(const EtlVersion *version);

/* Whether it is a removal whose grace is over, which is yet to be acted on.  May be given NULL. */
extern bool etl_grace_is_overdue(const EtlVersion *version);

/* The status, as it will be once an overdue grace is ended. */
extern EtlVersionStatus etl_status_due(const EtlVersion *version);

/*
 * Readers take the first, which counts an overdue grace, and writers the second.
 * The cost does not grow with the history.  "head" may be NULL.
 */
extern EtlOpenDrift etl_open_drift(const EtlVersion *head);
extern EtlOpenDrift etl_recorded_open_drift(const EtlVersion *head);
extern int32 etl_baseline_number(const char *subject);

extern void etl_review_append(const EtlVersion *version, const EtlReview *review);

/* Gives the review's state to each open version from "first" to "last", and counts them. */
extern int etl_review_open_versions(const EtlVersion *first, int32 last, EtlReview review);

extern void etl_audit_baseline(const char *subject, int32 from, int32 to, const char *cause);

#endif
