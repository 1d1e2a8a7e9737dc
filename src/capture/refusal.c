/* The error that refuses a transaction, and its record. */
#include "postgres.h"

#include "capture/access.h"
#include "capture/messages.h"
#include "capture/refusal.h"
#include "capture/requests.h"
#include "capture/worker.h"
#include "lineage/graph.h"
#include "lineage/results.h"
#include "model/errcodes.h"
#include "store/refusals.h"

/* Returns the words of the column "blockers" for one gated change. */
static List *
blockers_of(const EtlFinding *finding, uint32 approved)
{
	List *blockers = NIL;
	ListCell *cell;

	if (finding->action > ETL_REQUIRE_APPROVAL)
		return list_make1(psprintf("%s:%s", etl_actions.words[finding->action], finding->rule));
	if (finding->change->risks == 0 && approved == 0)
		return list_make1("approval_required");
	foreach(cell, etl_words_of_mask(&etl_risks, finding->change->risks & ~approved))
		blockers = lappend(blockers, psprintf("approval_required:%s", (char *) lfirst(cell)));
	return blockers;
}

static void
add_consumers(EtlRefusal *refusal, const EtlFinding *finding)
{
	ListCell *cell;

	foreach(cell, finding->affected)
	{
		const EtlConsequence *reach = lfirst(cell);

		refusal->consumers = etl_append_text(refusal->consumers, etl_reach_stored_name(reach));
		refusal->names = etl_append_text(refusal->names, reach->consumer);
		refusal->guards = list_concat(refusal->guards, reach->guards);
	}
}

/* Returns the row of etlantic.refusals for one subject of the request. */
static EtlRefusal *
refusal_of(const EtlDraft *draft, const EtlRequest *request)
{
	const EtlVersion *version = &draft->version;
	EtlRefusal *refusal = palloc(sizeof(EtlRefusal));
	ListCell *cell;

	*refusal = (EtlRefusal){.request = request->id,
							.actor = version->actor,
							.changes = *draft->changes,
							.action = version->action,
							.profile = version->profile,
							.policy_revision = version->policy_revision,
							.rule = version->rule};
	refusal->changes.changes = NIL;
	foreach(cell, etl_gated_findings(draft))
	{
		const EtlFinding *finding = lfirst(cell);

		refusal->changes.changes =
			lappend(refusal->changes.changes, unconstify(EtlChange *, finding->change));
		refusal->blockers = list_concat(refusal->blockers, blockers_of(finding, request->approved));
		add_consumers(refusal, finding);
	}
	refusal->blockers = etl_distinct(refusal->blockers);
	refusal->consumers = etl_sorted_set(refusal->consumers);
	refusal->names = etl_sorted_set(refusal->names);
	refusal->guards = etl_sorted_set(refusal->guards);
	return refusal;
}

static List *
describe_changes(List *lines, const EtlDraft *draft)
{
	ListCell *cell;

	foreach(cell, etl_gated_findings(draft))
	{
		const EtlFinding *finding = lfirst(cell);

		lines = lappend(lines, psprintf("%s: %s; rule \"%s\" gives %s", draft->version.subject,
										etl_finding_summary(finding), finding->rule,
										etl_actions.words[finding->action]));

		/* A change to a whole subject says little without its note: a rename can be a removal. */
		if (finding->change->path == NULL && finding->change->note != NULL)
			lines = lappend(lines, psprintf("  %s", finding->change->note));
		if (finding->change->kind == ETL_SUBJECT_ADDED &&
			(finding->change->risks & ETL_RISK_ACCESS_WIDENED) != 0)
			lines = lappend(lines, "  " ETL_PAST_ROW_SECURITY_NOTE);
	}
	return lines;
}

/* Returns the detail of the refusal's error. */
static char *
describe(const EtlRequest *request, const List *refusals, const char *not_stored)
{
	List *changes = NIL;
	List *consumers = NIL;
	List *blockers = NIL;
	List *parts;
	ListCell *cell;

	foreach(cell, request->drafts)
	{
		const EtlDraft *draft = lfirst(cell);
		ListCell *finding;

		changes = describe_changes(changes, draft);
		foreach(finding, etl_gated_findings(draft))
			consumers =
				list_concat(consumers, etl_names_to_show(draft->version.subject,
														 ((EtlFinding *) lfirst(finding))->affected,
														 etl_history_reader()));
	}
	foreach(cell, refusals)
		blockers = list_concat(blockers, ((EtlRefusal *) lfirst(cell))->blockers);
	parts = list_make1(etl_clip_lines(changes, "\n"));
	if (consumers != NIL)
		parts = lappend(parts,
						psprintf("Affected: %s.", etl_clip_lines(etl_distinct(consumers), ", ")));
	parts = lappend(parts, psprintf("Blockers: %s.", etl_clip_lines(etl_distinct(blockers), ", ")));
	if (request->remarks != NIL)
		parts = lappend(parts, etl_clip_lines(request->remarks, "\n"));
	if (not_stored != NULL)
		parts =
			lappend(parts, psprintf("This refusal could not be stored in etlantic.refusals: %s.",
									not_stored));
	return etl_join(parts, "\n");
}

/* Orders gated changes: by action, then those that lose data or widen access, then by impact. */
static int
gravity_of(const EtlFinding *finding)
{
	const EtlChange *change = finding->change;
	int harm = change->risks & ETL_RISK_DATA_DESTRUCTIVE ? 2
			   : change->risks & ETL_RISK_ACCESS_WIDENED ? 1
														 : 0;

	return ((int) finding->action * 3 + harm) * (ETL_BREAKING + 1) + change->impact;
}

/* Returns the request's worst change on one line, with its subject if the request has several. */
static const char *
worst_change(const EtlRequest *request)
{
	const EtlFinding *worst = NULL;
	const char *subject = NULL;
	ListCell *cell;
	ListCell *finding;

	foreach(cell, request->drafts)
	{
		foreach(finding, etl_gated_findings(lfirst(cell)))
		{
			if (worst != NULL && gravity_of(lfirst(finding)) <= gravity_of(worst))
				continue;
			worst = lfirst(finding);
			subject = ((EtlDraft *) lfirst(cell))->version.subject;
		}
	}
	if (worst == NULL)
		elog(ERROR, "request %s has no gated change", request->id);
	if (list_length(request->drafts) == 1)
		return etl_change_summary(worst->change);
	return psprintf("%s: %s", subject, etl_change_summary(worst->change));
}

/*
 * Has a worker store the refusal, and then raises it.  The caller must not hold the capture
 * lock.
 */
void
etl_refuse(const EtlRequest *request, const EtlPolicy *policy)
{
	const char *subject = ((EtlDraft *) linitial(request->drafts))->version.subject;
	int others = list_length(request->drafts) - 1;
	EtlWorkerTask task = {NIL};
	const char *detail;
	ListCell *cell;

	Assert(request->drafts != NIL);
	foreach(cell, request->drafts)
	{
		const EtlDraft *draft = lfirst(cell);
		EtlNotification *notification = palloc(sizeof(EtlNotification));

		*notification =
			etl_notification_of("schema_refused", draft->changes, draft->version.action);
		notification->request = request->id;
		etl_set_repetition(notification, draft->version.version);
		task.refusals = lappend(task.refusals, refusal_of(draft, request));
		task.notifications = lappend(task.notifications, notification);
	}
	detail = describe(request, task.refusals, etl_run_worker_task(&task));
	ereport(ERROR, errcode(ERRCODE_ETL_REFUSED),
			errmsg("policy \"%s\" refuses this change to %s%s (request %s): %s", policy->profile,
				   subject, others > 0 ? psprintf(" and %d more", others) : "", request->id,
				   worst_change(request)),
			errdetail("%s", detail), ETL_HIDE_STATEMENT,
			request->blocked
				? errhint("No approval lifts a block. An admin can change the policy, or call "
						  "etl_schema_approve_window().")
				: errhint("%s with the review right can run SELECT etl_schema_approve('%s'); then "
						  "run the transaction again.",
						  policy->separate_approver ? "Someone else" : "Someone", request->id));
}
