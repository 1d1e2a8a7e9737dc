/*
 * What contracts and adapters tell the rest of the extension.  These functions
 * check no right, run no SQL and wait for no user's relation, so they are safe
 * just before commit.
 */
#ifndef ETL_CONTRACT_H
#define ETL_CONTRACT_H

#include "policy/policy.h"

/* Whether the subject has ever had a contract or an adapter.  Costs least where none has. */
extern bool etl_contract_concerns(const char *subject);

/*
 * Sets each finding's verdict and adapter.  A change that newly breaks a promise
 * is replaced by a copy with the violation's impact, and a violation that no
 * change explains gets a finding of its own.  NULL is an absent subject.
 */
extern void etl_contract_judge(EtlEvaluation *evaluation, EtlObservation *before,
							   EtlObservation *after);

/* The same where the shapes are not at hand.  It reads only what the role may see. */
extern void etl_contract_judge_changes(EtlEvaluation *evaluation, const EtlChangeSet *set);

typedef struct EtlQualityRule
{
	const char *name; /* unique among the subject's rules */
	List *paths;	  /* the field that it stands on, and those that its text mentions */
} EtlQualityRule;

/*
 * The quality rules of the subject's contract that name this field, or one
 * around or inside it.  A NULL path gives all of them.  A contract that is hidden
 * from the subject's owner has none.
 */
extern List *etl_contract_quality_rules(const char *subject, const char *path);
extern bool etl_rule_names_path(const EtlQualityRule *rule, const char *path);

#endif
