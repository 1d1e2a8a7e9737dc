/*
 * The third step of a plan: what contracts, lineage and the policy make of each draft.
 *
 * It runs inside a commit, which holds its tables' locks, so nothing in it may wait or run the code
 * of a user.
 */
#ifndef ETL_CAPTURE_JUDGE_H
#define ETL_CAPTURE_JUDGE_H

#include "capture/plan.h"

extern void etl_add_contract_and_lineage(EtlDraft *draft, const EtlPolicy *policy);
extern void etl_judge_draft(EtlDraft *draft, const EtlPolicy *policy);
extern void etl_plan_judge(EtlPlan *plan);

#endif
