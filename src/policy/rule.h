/* A compiled rule.  Private to this folder. */
#ifndef ETL_RULE_H
#define ETL_RULE_H

#include "policy/policy.h"

/* Each mask has a bit for each word that the rule lists; 0 matches anything. */
typedef struct EtlRule
{
	uint64 kinds;
	uint64 impacts;
	uint64 risks;
	uint64 modes;
	uint64 verdicts;
	uint64 severities;
	List *subjects; /* patterns; NIL matches any */

	/* A rule matches only hazards if this mask is not 0, and else never one. */
	uint64 hazards;
	int64 min_bytes;
	uint64 newness; /* bit 1 for a subject that is new, and bit 0 for any other */

	const char *name;
	EtlAction action;
	int64 grace; /* microseconds */
} EtlRule;

#endif
