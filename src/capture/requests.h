/* Whether gated changes may pass: requests, approvals and refusals. */
#ifndef ETL_REQUESTS_H
#define ETL_REQUESTS_H

#include "capture/plan.h"

/* The gated drafts of a transaction, and what stands in their way. */
typedef struct EtlRequest
{
	const char *id;
	List *drafts;
	bool blocked;	 /* by an action that no approval lifts */
	uint32 approved; /* risks */
	List *remarks;	 /* why approvals of this request do not count */
} EtlRequest;

/* Gives each gated draft its request id.  The refusable ones share one. */
extern void etl_assign_requests(const List *drafts);

/*
 * Accepts the drafts that a window or approvals cover, and reserves those.
 * Gives the request that has to be refused, or NULL.
 */
extern EtlRequest *etl_check_approvals(const List *drafts, const EtlPolicy *policy);
extern void etl_spend_approvals(const EtlDraft *draft);

/* The findings of a draft that its action refuses. */
extern List *etl_gated_findings(const EtlDraft *draft);

/* Stores the refusal from another connection, and raises it.  Hold no capture lock. */
extern void etl_refuse(const EtlRequest *request, const EtlPolicy *policy) pg_attribute_noreturn();

#endif
