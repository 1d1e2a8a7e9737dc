/* Plans that are shown rather than stored. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "capture/collect.h"
#include "capture/dry_run.h"
#include "capture/judge.h"
#include "capture/markers.h"
#include "capture/requests.h"
#include "capture/undo.h"
#include "server/subtransaction.h"

typedef struct DryRun
{
	const List *patterns;
	const char *subject;
	bool tolerates_errors;
	EtlPlan *plan;
} DryRun;

static void
attempt(void *argument)
{
	DryRun *run = argument;
	EtlPlan *plan = run->plan = etl_plan_create(true);

	plan->tolerates_errors = run->tolerates_errors;
	etl_plan_add_notes(plan);
	if (run->patterns != NIL)
		etl_plan_add_all(plan, run->patterns);
	if (run->subject != NULL)
		etl_plan_add_subject(plan, run->subject, etl_monitor_attribution());
	etl_plan_add_markers(plan, false);
	etl_plan_judge(plan);
	etl_assign_requests(plan->drafts);
	etl_pass_as_undo(plan->drafts, plan->policy);
}

/*
 * Returns a judged plan of what this transaction touched, what markers name, and the subjects
 * that match "patterns" or are "subject".  Either may be empty.
 */
EtlPlan *
etl_dry_run(const List *patterns, const char *subject)
{
	DryRun run = {patterns, subject};

	if (etl_try_subtransaction(attempt, &run) != NULL)
	{
		run.tolerates_errors = true;
		attempt(&run);
	}
	return run.plan;
}

/*
 * Returns a judged plan of what this transaction has touched, in the middle of one of its
 * statements.  It leaves out the targets that pass the test, and raises any error that it meets.
 */
EtlPlan *
etl_unfinished_dry_run(bool (*is_left_out)(const EtlTarget *target))
{
	EtlPlan *plan = etl_plan_create(true);
	ListCell *cell;

	plan->is_unfinished = plan->defers = plan->refusable = true;
	etl_plan_add_notes(plan);
	foreach(cell, plan->targets)
	{
		if (is_left_out(lfirst(cell)))
			plan->targets = foreach_delete_current(plan->targets, cell);
	}
	etl_plan_add_markers(plan, false);
	etl_plan_judge(plan);
	return plan;
}

/* Returns whether the commit of this transaction can sign and store anything. */
bool
etl_can_record(void)
{
	return !XactReadOnly && !RecoveryInProgress() && etl_version_mismatch() == NULL;
}
