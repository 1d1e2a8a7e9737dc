/*
 * What contracts and adapters tell the rest of the extension.  These functions
 * check no right, run no SQL and wait for no user's relation, so they are safe
 * just before commit.
 */
#ifndef ETL_CONTRACT_H
#define ETL_CONTRACT_H

#include "policy/policy.h"

/* registry.c */
extern bool etl_contract_concerns(const char *subject);

/* judge.c */
extern void etl_contract_judge(EtlEvaluation *evaluation, EtlObservation *before,
							   EtlObservation *after);

/* foresee.c */
extern void etl_contract_judge_changes(EtlEvaluation *evaluation, const EtlChangeSet *set);

typedef struct EtlQualityRule
{
	const char *name; /* unique among the subject's rules */
	List *paths;	  /* the field that it stands on, and those that its text mentions */
} EtlQualityRule;

/* quality.c */
extern List *etl_contract_quality_rules(const char *subject, const char *path);
extern bool etl_rule_names_path(const EtlQualityRule *rule, const char *path);

#endif
