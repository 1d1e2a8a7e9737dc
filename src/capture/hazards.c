/* From hazards to findings, and to advice for the client. */
#include "postgres.h"

#include "capture/hazards.h"
#include "capture/recent.h"
#include "hazard/hazard.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/builtins.h"

/* A migration that gets more notices than these shows none of them usefully. */
#define MAX_NOTICES 10

const List *etl_assumed_hazards;

/* Returns a hazard as a change, with what the policy makes of it. */
static EtlFinding *
judge(const EtlPolicy *policy, const EtlHazard *hazard, bool is_new)
{
	EtlEvaluation *evaluation = etl_evaluation_create(hazard->subject, ETL_MODE_DDL, NIL);
	EtlFinding *finding = etl_evaluation_add(
		evaluation, etl_subject_change(ETL_HAZARD, NULL, etl_hazard_kinds.words[hazard->kind]));

	finding->bytes = hazard->bytes;
	finding->subject_is_new = is_new;
	etl_policy_decide(policy, evaluation);
	return finding;
}

/*
 * Gives the plan's targets the hazards that its policy may act on, and adds their tables if need
 * be.  A foreign key, for one, locks a table that it does not change.
 */
void
etl_plan_add_hazards(EtlPlan *plan)
{
	List *hazards;
	ListCell *cell;

	if (plan->policy->hazards == 0)
		return;
	hazards = etl_hazards(plan->policy->hazards, plan->policy->least_hazard_bytes);
	foreach(cell, list_concat(hazards, etl_assumed_hazards))
	{
		EtlHazard *hazard = lfirst(cell);
		EtlTarget *target;

		CHECK_FOR_INTERRUPTS();
		if (hazard->bytes < plan->policy->least_hazard_bytes)
			continue;
		target = etl_plan_target(plan, hazard->subject);
		if (target == NULL || target->attribution.cause != ETL_CAUSE_TRANSACTION)
			target = etl_plan_add_subject(plan, hazard->subject,
										  etl_attribution(ETL_CAUSE_TRANSACTION, GetUserId()));
		if (target != NULL)
			target->hazards = lappend(target->hazards, hazard);
	}
}

/* Returns a sentence without its full stop: what happens to the table, and under which lock. */
static char *
describe(const EtlHazard *hazard, const char *table)
{
	return psprintf(
		"%s (%s) %s, under %s", table,
		TextDatumGetCString(DirectFunctionCall1(pg_size_pretty, Int64GetDatum(hazard->bytes))),
		etl_hazard_phrase(hazard->kind), GetLockmodeName(DEFAULT_LOCKMETHOD, hazard->lock));
}

/*
 * Decides on a target's hazards, and sets its "hazard_findings" and "advised_hazards".  There is at
 * most one finding for each kind, with its strictest action.  "head" may be NULL.
 */
void
etl_judge_hazards(EtlPlan *plan, EtlTarget *target, const EtlVersion *head)
{
	EtlFinding *strictest[ETL_LOCK_WITHOUT_TIMEOUT + 1] = {NULL};
	bool is_new;
	ListCell *cell;

	target->hazard_findings = target->advised_hazards = NIL;
	if (target->hazards == NIL)
		return;
	is_new = etl_subject_is_new(head, target->attribution.actor->role.oid);
	foreach(cell, target->hazards)
	{
		EtlHazard *hazard = lfirst(cell);
		EtlFinding *finding = judge(plan->policy, hazard, is_new);
		const EtlFinding *rival = strictest[hazard->kind];

		if (finding->action == ETL_WARN)
			target->advised_hazards = lappend(target->advised_hazards, hazard);
		if (finding->action <= ETL_WARN || (rival != NULL && rival->action >= finding->action))
			continue;
		unconstify(EtlChange *, finding->change)->note =
			psprintf("%s.", describe(hazard, "The table"));
		strictest[hazard->kind] = finding;
	}
	for (size_t i = 0; i < lengthof(strictest); i++)
	{
		if (strictest[i] != NULL)
			target->hazard_findings = lappend(target->hazard_findings, strictest[i]);
	}
}

/*
 * Appends a target's hazard findings to its judged draft, and raises the decision to theirs.  They
 * come last because nothing that excuses a change, such as a correction, makes the work any
 * shorter.
 */
void
etl_draft_add_hazards(EtlDraft *draft, const EtlTarget *target)
{
	EtlVersion *version = &draft->version;
	List *changes;
	ListCell *cell;

	if (target->hazard_findings == NIL)
		return;
	changes = list_copy(draft->changes->changes);
	foreach(cell, target->hazard_findings)
	{
		EtlFinding *finding = lfirst(cell);

		changes = lappend(changes, unconstify(EtlChange *, finding->change));
		draft->evaluation->findings = lappend(draft->evaluation->findings, finding);
		if (finding->action <= draft->decision.action)
			continue;
		draft->decision.action = version->action = finding->action;
		draft->decision.cause = finding;
		version->state = etl_state_after(finding->action);
		version->rule = finding->rule;
		version->reason = finding->reason;
	}
	etl_draft_set_changes(draft, changes);
}

/* Sends the client of a stored plan a notice with the advice for each hazard that only warns. */
void
etl_advise_on_hazards(const EtlPlan *plan)
{
	int count = 0;
	ListCell *cell;
	ListCell *item;

	foreach(cell, plan->targets)
	{
		foreach(item, ((EtlTarget *) lfirst(cell))->advised_hazards)
		{
			const EtlHazard *hazard = lfirst(item);

			if (++count <= MAX_NOTICES)
				ereport(NOTICE,
						errmsg("%s: %s", etl_hazard_kinds.words[hazard->kind],
							   describe(hazard, hazard->subject)),
						errhint("This would block its writers less:\n%s", hazard->advice));
		}
	}
	if (count > MAX_NOTICES)
		ereport(NOTICE, errmsg("this transaction had %d more hazards", count - MAX_NOTICES),
				errhint("etl_schema_hazards() lists them before the commit."));
}
