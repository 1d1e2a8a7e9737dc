/*
 * Putting the transaction's hazards to the policy.
 *
 * A hazard whose action is notify or stricter becomes one more change in its table's draft, of the
 * kind "hazard".  So it is in the request, the refusal and the version like any other.  The change
 * names only the kind of hazard, because it is hashed into the request's id; its note has the size.
 * A hazard whose action is warn is only advice, and nothing of it is stored.
 */
#ifndef ETL_CAPTURE_HAZARDS_H
#define ETL_CAPTURE_HAZARDS_H

#include "capture/plan.h"

/* While this is set, plans take these EtlHazards of a running statement as done. */
extern const List *etl_assumed_hazards;

extern void etl_plan_add_hazards(EtlPlan *plan);
extern void etl_judge_hazards(EtlPlan *plan, EtlTarget *target, const EtlVersion *head);
extern void etl_draft_add_hazards(EtlDraft *draft, const EtlTarget *target);
extern void etl_advise_on_hazards(const EtlPlan *plan);

#endif
