/*
 * A draft: a version that has not been stored yet, with all that is learnt about it on its way.
 *
 * compare.c or outside.c makes it, judge.c decides on it, requests.c looks for approvals, and
 * record.c stores it.
 */
#ifndef ETL_CAPTURE_DRAFT_H
#define ETL_CAPTURE_DRAFT_H

#include "store/reviews.h"

/* Why a subject is looked at.  A later cause in this list takes the place of an earlier one. */
typedef enum EtlCause
{
	ETL_CAUSE_MONITOR,	  /* the monitor, the gate or etl_watch() asked */
	ETL_CAUSE_MARKER,	  /* an earlier transaction could not record it */
	ETL_CAUSE_TRANSACTION /* this transaction touched it */
} EtlCause;

typedef struct EtlDraft
{
	EtlVersion version;
	const EtlVersion *head;		 /* the subject's latest version; NULL if it has none */
	EtlObservation *observation; /* NULL if the subject is absent */
	EtlChangeSet *changes;
	EtlCause cause;
	bool refusable;		 /* an error at this commit would still undo the change */
	bool with_scratch;	 /* it is a view that fell with a scratch table, or awaits its grants */
	bool joins_its_root; /* it became a partition of the root that it seems made for */

	/* Set when it is judged. */
	EtlOpenDrift open_drift; /* the subject's, before this version */
	EtlEvaluation *evaluation;
	EtlDecision decision;
	struct EtlAssessment *assessment; /* NULL if lineage was not asked */
	List *approvals;				  /* those that storing it uses up */
	List *releases;					  /* likewise, the EtlReleaseMatches of a release */
} EtlDraft;

/* Returns the state in which a version with this action starts, if nobody has approved it. */
static inline EtlState
etl_state_after(EtlAction action)
{
	return action == ETL_RECORD || action == ETL_ADAPT ? ETL_ACCEPTED : ETL_OBSERVED;
}

/*
 * Returns whether release 0.1.0 could report this change.  It knew the kinds that have the lowest
 * stored numbers, which are those about fields and constraints, and nothing of access.
 */
static inline bool
etl_change_is_structural(const EtlChange *change)
{
	return change->kind <= ETL_UNKNOWN_CHANGE && (change->risks & ETL_RISK_ACCESS_WIDENED) == 0;
}

extern EtlDraft *etl_draft_create(const char *subject, const EtlVersion *head,
								  EtlObservation *observation, const List *changes, EtlMode mode,
								  const EtlActor *actor);
extern void etl_draft_set_changes(EtlDraft *draft, List *changes);

#endif
