/*
 * The fourth step of a plan: whether approvals let the gated changes pass.
 *
 * A change is gated if its action refuses it.  The gated changes of a transaction are one
 * request.
 */
#ifndef ETL_CAPTURE_REQUESTS_H
#define ETL_CAPTURE_REQUESTS_H

#include "capture/plan.h"

typedef struct EtlRequest
{
	const char *id;
	List *drafts;
	bool blocked;	 /* by an action that no approval lifts */
	uint32 approved; /* the risks that its approvals cover */
	List *remarks;	 /* sentences that say why other approvals of it do not count */
} EtlRequest;

extern List *etl_gated_findings(const EtlDraft *draft);
extern void etl_assign_requests(const List *drafts);
extern EtlRequest *etl_check_approvals(const List *drafts, const EtlPolicy *policy);
extern void etl_spend_approvals(const EtlDraft *draft);

#endif
