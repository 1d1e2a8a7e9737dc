/*
 * Rules, and the decision that they give for a subject's changes.  Callers fill in what contracts
 * and lineage know of each finding; deciding reads no table, catalog or clock.
 */
#ifndef ETL_POLICY_H
#define ETL_POLICY_H

#include "datatype/timestamp.h"
#include "model/change.h"

/* Mildest first. */
typedef enum EtlAction
{
	ETL_RECORD,
	ETL_WARN,
	ETL_NOTIFY,
	ETL_ADAPT,
	ETL_QUARANTINE,
	ETL_REQUIRE_APPROVAL,
	ETL_BLOCK_STEP,
	ETL_BLOCK_RUN
} EtlAction;

/* How an observation came about. */
typedef enum EtlMode
{
	ETL_MODE_BASELINE,
	ETL_MODE_DDL,
	ETL_MODE_MONITOR,
	ETL_MODE_PREFLIGHT,
	ETL_MODE_RUNTIME,
	ETL_MODE_OUTPUT,
	ETL_MODE_PRE_PUBLISH,
	ETL_MODE_CI,
	ETL_MODE_REGISTRY
} EtlMode;

/* What a change means for the subject's contract. */
typedef enum EtlVerdict
{
	ETL_HOLDS,
	ETL_VIOLATED,
	ETL_UNVERIFIABLE,
	ETL_NO_CONTRACT
} EtlVerdict;

/* What a change means for the consumer that it hurts most. */
typedef enum EtlSeverity
{
	ETL_SEVERITY_NONE,
	ETL_SEVERITY_LOW,
	ETL_SEVERITY_MEDIUM,
	ETL_SEVERITY_HIGH,
	ETL_SEVERITY_CRITICAL
} EtlSeverity;

extern const EtlVocabulary etl_actions;
extern const EtlVocabulary etl_modes;
extern const EtlVocabulary etl_verdicts; /* without ETL_NO_CONTRACT */
extern const EtlVocabulary etl_severities;

/* One change, what is known of it, and what the policy makes of that. */
typedef struct EtlFinding
{
	const EtlChange *change;

	/* From contracts and adapters. */
	EtlVerdict verdict;
	const char *adapter; /* the registered view that absorbs the change, if any */

	/* From lineage. */
	EtlSeverity severity;
	bool unknown_dependency;	  /* some consumer may be affected, and the evidence cannot tell */
	const char *unknown_consumer; /* the first of those */
	List *consumers;			  /* the names of those that are affected, sorted */
	List *affected;				  /* their EtlConsequences, whatever the current role may see */

	/* From the capture: a removal or a lost privilege that has a grace in every policy. */
	bool fell_with_scratch;

	/* From the capture, for a hazard.  The size is -1 where it is not known. */
	int64 bytes;
	bool subject_is_new;

	/* From etl_policy_decide(). */
	EtlAction action;
	const char *rule;
	const char *reason; /* why the action is not simply the rule's; else NULL */
} EtlFinding;

/* A subject's changes, as they are put to a policy. */
typedef struct EtlEvaluation
{
	const char *subject; /* may be NULL */
	EtlMode mode;
	List *findings;
	bool empty_graph; /* lineage knows of no consumer of the subject */
} EtlEvaluation;

typedef struct EtlDecision
{
	EtlAction action;
	const EtlFinding *cause; /* the worst with that action; NULL if there are none */

	/* For a removal that passes for now: microseconds, and what is due after them. */
	int64 grace;
	EtlAction deferred_action;
} EtlDecision;

typedef struct EtlPolicy
{
	const char *profile; /* NULL for a policy that is not stored */
	int32 revision;		 /* 0 for a built-in one */
	bool production;
	bool separate_approver;
	EtlAction default_action;
	bool judges_unknown; /* it has the key unknown_dependency */
	EtlAction on_unknown_dependency;
	EtlAction on_empty_graph;
	List *public_roles; /* names of roles that count as PUBLIC */
	int64 undo_within;	/* microseconds; 0 if it has no undo */
	List *rules;
	List *severity_rules; /* those of them that need lineage */

	/* A mask of the hazards that some rule matches, and the least size at which one does. */
	uint64 hazards;
	int64 least_hazard_bytes;
} EtlPolicy;

#define ETL_MAX_RULES 10000

/* compile.c */
extern EtlPolicy *etl_policy_compile(const EtlJson *document);
extern const char *etl_policy_builtin(const char *profile);

/* decide.c */
extern EtlEvaluation *etl_evaluation_create(const char *subject, EtlMode mode, const List *changes);
extern List *etl_evaluation_changes(const EtlEvaluation *evaluation);
extern EtlFinding *etl_evaluation_add(EtlEvaluation *evaluation, const EtlChange *change);
extern bool etl_evaluation_needs_lineage(const EtlEvaluation *evaluation, const EtlPolicy *policy);
extern EtlDecision etl_policy_decide(const EtlPolicy *policy, EtlEvaluation *evaluation);
extern bool etl_policy_can_refuse(const EtlPolicy *policy);
extern char *etl_finding_summary(const EtlFinding *finding);

/* Returns whether an action refuses the transaction, at least until it is approved. */
static inline bool
etl_action_refuses(EtlAction action)
{
	return action >= ETL_REQUIRE_APPROVAL;
}

#endif
