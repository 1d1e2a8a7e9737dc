/* A compiled rule.  Private to this folder. */
#ifndef ETL_RULE_H
#define ETL_RULE_H

#include "policy/policy.h"

/* Each mask has a bit for each word that the rule lists; 0 matches anything. */
typedef struct EtlRule
{
	uint32 kinds;
	uint32 impacts;
	uint32 risks;
	uint32 modes;
	uint32 verdicts;
	uint32 severities;
	List *subjects; /* patterns; NIL matches any */

	const char *name;
	EtlAction action;
	int64 grace; /* microseconds */
} EtlRule;

#endif
