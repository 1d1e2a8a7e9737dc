/* Deciding: each change gets the first rule that matches, and the subject the strictest action. */
#include "postgres.h"

#include "miscadmin.h"
#include "model/hazard.h"
#include "policy/rule.h"

#define SCRATCH_GRACE USECS_PER_HOUR

/* Adds and returns a finding for a change of which nothing more is known yet. */
EtlFinding *
etl_evaluation_add(EtlEvaluation *evaluation, const EtlChange *change)
{
	EtlFinding *finding = palloc(sizeof(EtlFinding));

	*finding = (EtlFinding){.change = change, .verdict = ETL_NO_CONTRACT, .bytes = -1};
	evaluation->findings = lappend(evaluation->findings, finding);
	return finding;
}

/* Returns an evaluation with one finding for each change.  The subject may be NULL. */
EtlEvaluation *
etl_evaluation_create(const char *subject, EtlMode mode, const List *changes)
{
	EtlEvaluation *evaluation = palloc(sizeof(EtlEvaluation));
	ListCell *cell;

	*evaluation = (EtlEvaluation){.subject = subject, .mode = mode};
	foreach(cell, changes)
		etl_evaluation_add(evaluation, lfirst(cell));
	return evaluation;
}

/* Returns the changes of an evaluation's findings, in order. */
List *
etl_evaluation_changes(const EtlEvaluation *evaluation)
{
	List *changes = NIL;
	ListCell *cell;

	foreach(cell, evaluation->findings)
		changes = lappend(changes, unconstify(EtlChange *, ((EtlFinding *) lfirst(cell))->change));
	return changes;
}

static inline bool
allows(uint64 mask, int word)
{
	Assert(word >= 0 && word < ETL_MAX_WORDS);
	return mask == 0 || (mask & ETL_WORD_BIT(word)) != 0;
}

/* A hazard whose size is not known counts as large. */
static bool
matches_hazard(const EtlRule *rule, const EtlFinding *finding)
{
	int hazard = etl_hazard_of_change(finding->change);

	return hazard >= 0 && (rule->hazards & ETL_WORD_BIT(hazard)) != 0 &&
		   (finding->bytes < 0 || finding->bytes >= rule->min_bytes) &&
		   allows(rule->newness, finding->subject_is_new);
}

static inline bool
matches_but_for_severity(const EtlRule *rule, EtlMode mode, const char *unquoted,
						 const EtlFinding *finding)
{
	const EtlChange *change = finding->change;

	if (change->kind == ETL_HAZARD ? !matches_hazard(rule, finding) : rule->hazards != 0)
		return false;
	return allows(rule->kinds, change->kind) && allows(rule->impacts, change->impact) &&
		   (rule->risks == 0 || (rule->risks & change->risks) != 0) && allows(rule->modes, mode) &&
		   allows(rule->verdicts, finding->verdict) &&
		   (rule->subjects == NIL || etl_any_pattern_matches(rule->subjects, unquoted));
}

/* A change set without a subject matches only the pattern "*". */
static const char *
unquoted_subject(const EtlEvaluation *evaluation)
{
	return evaluation->subject != NULL ? etl_subject_unquoted(evaluation->subject) : "";
}

/*
 * Returns whether the consumers of some change may be needed to decide or explain it under this
 * policy.
 */
bool
etl_evaluation_needs_lineage(const EtlEvaluation *evaluation, const EtlPolicy *policy)
{
	const char *unquoted = unquoted_subject(evaluation);
	ListCell *cell;
	ListCell *rule;

	foreach(cell, evaluation->findings)
	{
		const EtlFinding *finding = lfirst(cell);

		if (finding->change->impact > ETL_COMPATIBLE)
			return true;
		/* Of the milder changes, only one that a reader can notice has any severity. */
		if (!finding->change->breaks_readers)
			continue;
		foreach(rule, policy->severity_rules)
		{
			if (matches_but_for_severity(lfirst(rule), evaluation->mode, unquoted, finding))
				return true;
		}
	}
	return false;
}

static const EtlRule *
first_match(const EtlPolicy *policy, EtlMode mode, const char *unquoted, const EtlFinding *finding)
{
	EtlSeverity severity = finding->severity;
	ListCell *cell;

	/* Unless the policy says what to do in doubt, doubt must not pass for "nobody reads it". */
	if (finding->unknown_dependency && !policy->judges_unknown)
		severity = Max(severity, ETL_SEVERITY_MEDIUM);
	foreach(cell, policy->rules)
	{
		const EtlRule *rule = lfirst(cell);

		if (allows(rule->severities, severity) &&
			matches_but_for_severity(rule, mode, unquoted, finding))
			return rule;
	}
	return NULL;
}

static void
raise_to(EtlFinding *finding, EtlAction action, const char *reason)
{
	if (finding->action >= action)
		return;
	finding->action = action;
	finding->reason = reason;
}

/* Here it is a key of the policy that decides, whatever rule matched. */
static void
raise_by_key(EtlFinding *finding, const char *key, EtlAction action, const char *reason)
{
	if (finding->action < action)
		finding->rule = key;
	raise_to(finding, action, psprintf("%s: %s", key, reason));
}

/* Raises a finding's action to the least that the policy allows for it, whatever rule matched. */
static void
apply_floors(const EtlPolicy *policy, const EtlEvaluation *evaluation, const EtlRule *rule,
			 EtlFinding *finding)
{
	EtlImpact impact = finding->change->impact;

	if (finding->action == ETL_ADAPT && finding->adapter == NULL && impact > ETL_COMPATIBLE)
		raise_to(finding, ETL_REQUIRE_APPROVAL, "no registered adapter absorbs it");
	if (policy->production && impact == ETL_UNKNOWN_IMPACT &&
		(rule == NULL || (rule->impacts & ETL_WORD_BIT(ETL_UNKNOWN_IMPACT)) == 0))
		raise_to(finding, ETL_REQUIRE_APPROVAL,
				 "a production policy needs approval for an unknown impact");
	if (impact <= ETL_COMPATIBLE)
		return;
	if (finding->unknown_dependency)
		raise_by_key(
			finding, "unknown_dependency", policy->on_unknown_dependency,
			psprintf("the evidence cannot tell whether %s is affected", finding->unknown_consumer));
	if (evaluation->empty_graph)
		raise_by_key(finding, "empty_graph", policy->on_empty_graph, "no consumer is known");
}

/*
 * Returns the microseconds for which a removed subject or a lost privilege may stay away before its
 * action is due, or 0.
 */
static int64
grace_of(const EtlRule *rule, const EtlFinding *finding)
{
	int64 grace = rule != NULL ? rule->grace : 0;

	if (finding->action == ETL_RECORD)
		return 0;
	if (finding->change->kind == ETL_PRIVILEGE_LOST && finding->fell_with_scratch)
		return SCRATCH_GRACE;
	if (finding->change->kind != ETL_SUBJECT_REMOVED)
		return 0;
	return finding->fell_with_scratch ? Max(grace, SCRATCH_GRACE) : grace;
}

/*
 * Sets each finding's action, rule and reason, and returns the strictest action with its cause.
 * Contracts and lineage must have filled in the findings before.
 */
EtlDecision
etl_policy_decide(const EtlPolicy *policy, EtlEvaluation *evaluation)
{
	const char *unquoted = unquoted_subject(evaluation);
	EtlDecision decision = {.action = ETL_RECORD};
	ListCell *cell;

	foreach(cell, evaluation->findings)
	{
		EtlFinding *finding = lfirst(cell);
		const EtlRule *rule = first_match(policy, evaluation->mode, unquoted, finding);
		int64 grace;

		CHECK_FOR_INTERRUPTS();
		if (rule != NULL)
			finding->action = rule->action;
		else
			finding->action =
				finding->change->kind == ETL_HAZARD ? ETL_RECORD : policy->default_action;
		finding->rule = rule != NULL ? rule->name : "default";
		finding->reason = NULL;
		apply_floors(policy, evaluation, rule, finding);

		grace = grace_of(rule, finding);
		if (grace > 0)
		{
			decision.grace = grace;
			decision.deferred_action = Max(decision.deferred_action, finding->action);
			finding->reason = psprintf("within its grace; %s is due if it does not return",
									   etl_actions.words[finding->action]);
			finding->action = ETL_RECORD;
		}
		if (decision.cause == NULL || finding->action > decision.action ||
			(finding->action == decision.action &&
			 finding->change->impact > decision.cause->change->impact))
		{
			decision.action = finding->action;
			decision.cause = finding;
		}
	}
	return decision;
}

static bool
may_refuse(EtlAction action)
{
	return etl_action_refuses(action) || action == ETL_ADAPT;
}

/* Returns whether a policy can refuse some change, and so lets none commit that it has not judged.
 */
bool
etl_policy_can_refuse(const EtlPolicy *policy)
{
	ListCell *cell;

	if (policy->production || may_refuse(policy->default_action) ||
		(policy->judges_unknown && may_refuse(policy->on_unknown_dependency)) ||
		may_refuse(policy->on_empty_graph))
		return true;
	foreach(cell, policy->rules)
	{
		if (may_refuse(((EtlRule *) lfirst(cell))->action))
			return true;
	}
	return false;
}

/*
 * Returns one line for a person: the change, whether it violates the contract, and the reason for
 * its action.
 */
char *
etl_finding_summary(const EtlFinding *finding)
{
	return psprintf("%s%s%s%s", etl_change_summary(finding->change),
					finding->verdict == ETL_VIOLATED ? ", which violates the contract" : "",
					finding->reason != NULL ? "; " : "",
					finding->reason != NULL ? finding->reason : "");
}
