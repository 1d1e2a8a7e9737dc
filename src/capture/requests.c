/* Requests, and the approvals that let them commit. */
#include "postgres.h"

#include "capture/hooks.h"
#include "capture/releases.h"
#include "capture/requests.h"
#include "capture/undo.h"
#include "lineage/results.h"
#include "store/approvals.h"
#include "store/former_partitions.h"
#include "store/rights.h"
#include "utils/timestamp.h"

EtlWasDecidedHook etl_was_decided_hook;

/* Returns the findings of a draft whose action refuses them. */
List *
etl_gated_findings(const EtlDraft *draft)
{
	List *gated = NIL;
	ListCell *cell;

	foreach(cell, draft->evaluation->findings)
	{
		if (etl_action_refuses(((EtlFinding *) lfirst(cell))->action))
			gated = lappend(gated, lfirst(cell));
	}
	return gated;
}

/*
 * Returns the id of a request: a hash of its subjects and their gated changes.  Nothing of this
 * database, this history or the changes that pass goes into it, so CI and production agree on
 * it.
 */
static const char *
request_id(const List *drafts)
{
	StringInfoData out;
	ListCell *cell;
	ListCell *finding;
	EtlHash hash;

	initStringInfo(&out);
	foreach(cell, drafts)
	{
		List *gated = etl_gated_findings(lfirst(cell));

		etl_put_string(&out, ((EtlDraft *) lfirst(cell))->version.subject);
		etl_put_uint(&out, list_length(gated));
		foreach(finding, gated)
		{
			const EtlChange *change = ((EtlFinding *) lfirst(finding))->change;

			etl_change_put_identity(&out, change);

			/* Only its note tells what else happened to a table that was renamed. */
			if (change->kind == ETL_SUBJECT_RENAMED)
				etl_put_optional_string(&out, change->note);
		}
	}
	hash = etl_hash(etl_bytes_of(&out));
	pfree(out.data);
	return etl_hex(hash.bytes, ETL_REQUEST_DIGITS / 2);
}

/* Returns whether release 0.1.0 watched a draft's subject: a relation, or something outside. */
static bool
has_fields(const EtlDraft *draft)
{
	const EtlVersion *head = draft->head;

	return etl_observation_shape(draft->observation != NULL ? draft->observation
															: etl_version_observation(head))
			   ->kind <= ETL_FOREIGN_TABLE_SUBJECT;
}

/*
 * Returns copies of the drafts with only the findings that release 0.1.0 gated, and without the
 * drafts that have none.  Its built-in policies went by the impact alone.
 */
static List *
as_first_release_gated(const List *drafts, const EtlPolicy *policy)
{
	List *copies = NIL;
	ListCell *cell;
	ListCell *item;

	foreach(cell, drafts)
	{
		const EtlDraft *draft = lfirst(cell);
		EtlDraft *copy;
		List *findings = NIL;

		foreach(item, etl_gated_findings(draft))
		{
			const EtlChange *change = ((EtlFinding *) lfirst(item))->change;

			if (etl_change_is_structural(change) &&
				(policy->revision > 0 || change->impact >= ETL_UNKNOWN_IMPACT))
				findings = lappend(findings, lfirst(item));
		}
		if (findings == NIL || !has_fields(draft) ||
			etl_former_partition_is_listed(draft->version.subject))
			continue;
		copy = memcpy(palloc(sizeof(EtlDraft)), draft, sizeof(EtlDraft));
		copy->evaluation = etl_evaluation_create(draft->version.subject, draft->version.mode, NIL);
		copy->evaluation->findings = findings;
		copies = lappend(copies, copy);
	}
	return copies;
}

static List *
gated_drafts(const List *drafts, bool refusable)
{
	List *gated = NIL;
	ListCell *cell;

	foreach(cell, drafts)
	{
		EtlDraft *draft = lfirst(cell);

		if (etl_action_refuses(draft->decision.action) && draft->refusable == refusable)
			gated = lappend(gated, draft);
	}
	return gated;
}

/* Gives each gated draft its request id.  The refusable ones share one. */
void
etl_assign_requests(const List *drafts)
{
	List *together = gated_drafts(drafts, true);
	const char *id = together != NIL ? request_id(together) : NULL;
	ListCell *cell;

	foreach(cell, together)
		((EtlDraft *) lfirst(cell))->version.request = id;
	foreach(cell, gated_drafts(drafts, false))
		((EtlDraft *) lfirst(cell))->version.request = request_id(list_make1(lfirst(cell)));
}

/*
 * Marks a draft as accepted on an approval.  That covers its gated changes, and not a quarantine
 * beside them.
 */
static void
accept(EtlDraft *draft, int64 approval)
{
	ListCell *cell;

	draft->version.approval = approval;
	draft->version.state = ETL_ACCEPTED;
	foreach(cell, draft->evaluation->findings)
	{
		const EtlFinding *finding = lfirst(cell);

		if (finding->action != ETL_QUARANTINE)
			continue;
		draft->version.state = ETL_OBSERVED;
		draft->version.action = finding->action;
		draft->version.rule = finding->rule;
		draft->version.reason = finding->reason;
		return;
	}
}

/* Returns the emergency window that covers the draft's actor and subject, or NULL. */
static const EtlApproval *
window_for(const EtlDraft *draft, const List *windows)
{
	const EtlVersion *version = &draft->version;
	ListCell *cell;

	if (version->mode == ETL_MODE_MONITOR)
		return NULL;
	foreach(cell, windows)
	{
		const EtlApproval *window = lfirst(cell);

		if (etl_pattern_matches(window->subjects, etl_subject_unquoted(version->subject)) &&
			(etl_role_has_member(&window->grantee, version->actor.role.oid) ||
			 etl_role_has_member(&window->grantee, version->actor.login.oid)))
			return window;
	}
	return NULL;
}

/*
 * Returns an affected consumer that the approver was not shown, or NULL.  A dry run leaves no
 * list, so after one it is a consumer that was defined later than the approval was given.
 */
static const char *
new_consumer(const EtlApproval *approval, const EtlDraft *draft)
{
	List *affected = NIL;
	const EtlConsequence *found;
	ListCell *cell;

	foreach(cell, etl_gated_findings(draft))
		affected = list_concat(affected, ((EtlFinding *) lfirst(cell))->affected);
	found = etl_unapproved_consequence(approval, affected);
	return found != NULL ? etl_reach_name(found, etl_history_reader()) : NULL;
}

/* Returns why the approval does not count for this subject, or NULL if it does. */
static const char *
objection_for_draft(const EtlApproval *approval, const EtlDraft *draft, const EtlPolicy *policy)
{
	const EtlVersion *version = &draft->version;
	const char *consumer;

	if (!etl_has_right(approval->approver.role.oid, ETL_RIGHT_REVIEW, version->subject))
		return psprintf("is by %s, who may not review %s", approval->approver.role.name,
						version->subject);
	if (policy->separate_approver && approval->approver.login.oid == version->actor.login.oid)
		return "is your own, and the policy wants another person's";
	if ((consumer = new_consumer(approval, draft)) != NULL)
		return psprintf("is void, because %s is newly affected%s", consumer,
						approval->knows_consumers ? "" : ", or was defined anew");
	return NULL;
}

/* Returns why the approval does not count.  If it does, reserves it and returns NULL. */
static const char *
objection_to(const EtlApproval *approval, const EtlRequest *request, const EtlPolicy *policy)
{
	EtlApprovalFate fate = etl_approval_fate(approval->id);
	const char *objection;
	ListCell *cell;

	if (!approval->of_this_database)
		return "was given in another database";
	if (fate != ETL_UNUSED)
		return fate == ETL_USED ? "has been used" : "was revoked";
	if (approval->expires_at <= GetCurrentTimestamp())
		return "has expired";
	if (!approval->of_this_policy)
		return "is void, because the policy has changed";
	foreach(cell, request->drafts)
	{
		if ((objection = objection_for_draft(approval, lfirst(cell), policy)) != NULL)
			return objection;
	}
	return etl_approval_claim(approval->id) ? NULL : "is being used by another transaction";
}

static uint32
risks_of(const EtlRequest *request)
{
	uint32 risks = 0;
	ListCell *cell;
	ListCell *finding;

	foreach(cell, request->drafts)
	{
		foreach(finding, etl_gated_findings(lfirst(cell)))
			risks |= ((EtlFinding *) lfirst(finding))->change->risks;
	}
	return risks;
}

/*
 * Reserves and returns those of the approvals that count for a request, if they cover it.  Several,
 * each for some of the risks, can do that together.  Otherwise returns NIL, and adds remarks.
 */
static List *
claim(EtlRequest *request, const List *approvals, const EtlPolicy *policy)
{
	uint32 needed = risks_of(request);
	List *claimed = NIL;
	ListCell *cell;

	foreach(cell, approvals)
	{
		EtlApproval *approval = lfirst(cell);
		const char *objection = objection_to(approval, request, policy);

		if (objection != NULL)
		{
			request->remarks = lappend(request->remarks, psprintf("Approval " INT64_FORMAT " %s.",
																  approval->id, objection));
			continue;
		}
		/* All of them are spent, or approving twice would let the change commit twice. */
		claimed = lappend(claimed, approval);
		request->approved |= approval->risks;
	}
	if (claimed == NIL)
		return NIL;
	if ((needed & ~request->approved) != 0)
	{
		request->remarks = lappend(
			request->remarks,
			psprintf("It is approved, but not for: %s.",
					 etl_join(etl_words_of_mask(&etl_risks, needed & ~request->approved), ", ")));
		return NIL;
	}
	return claimed;
}

/*
 * Does what claim() does, with the approvals that were given under release 0.1.0.  That knew fewer
 * changes, so they are for the id that it gave to "gated", the drafts behind the request's own id.
 */
static List *
claim_from_first_release(EtlRequest *request, const List *gated, const EtlPolicy *policy)
{
	EtlRequest former = {.id = request_id(as_first_release_gated(gated, policy))};
	List *approvals = NIL;
	List *claimed;
	ListCell *cell;

	if (strcmp(former.id, request->id) == 0)
		return NIL;
	foreach(cell, etl_approvals_of(former.id))
	{
		if (((EtlApproval *) lfirst(cell))->of_first_release)
			approvals = lappend(approvals, lfirst(cell));
	}
	if (approvals == NIL ||
		(former.drafts = as_first_release_gated(request->drafts, policy)) == NIL)
		return NIL;
	claimed = claim(&former, approvals, policy);
	request->remarks = list_concat(request->remarks, former.remarks);
	return claimed;
}

/* Accepts the request's drafts and returns true if approvals cover it. */
static bool
approve(EtlRequest *request, const List *gated, const EtlPolicy *policy)
{
	List *claimed;
	ListCell *cell;

	foreach(cell, request->drafts)
		request->blocked |= ((EtlDraft *) lfirst(cell))->decision.action > ETL_REQUIRE_APPROVAL;
	if (request->blocked)
		return false;
	if ((claimed = claim(request, etl_approvals_of(request->id), policy)) == NIL &&
		(claimed = claim_from_first_release(request, gated, policy)) == NIL)
		return false;
	foreach(cell, request->drafts)
		accept(lfirst(cell), ((EtlApproval *) linitial(claimed))->id);
	((EtlDraft *) linitial(request->drafts))->approvals = claimed;
	return true;
}

static bool
is_sink_decision(const EtlDraft *draft, const EtlPolicy *policy)
{
	return draft->decision.action == ETL_REQUIRE_APPROVAL && draft->head != NULL &&
		   etl_was_decided_hook(draft->version.subject, &draft->head->digest,
								&draft->version.digest, policy);
}

/*
 * Accepts the drafts that a window, a sink's decision or approvals cover, or else are an undo.
 * Returns the request of the others, or NULL if all pass.
 */
static EtlRequest *
approve_together(const List *drafts, const List *windows, const EtlPolicy *policy)
{
	EtlRequest *request = palloc0(sizeof(EtlRequest));
	ListCell *cell;

	request->id = ((EtlDraft *) linitial(drafts))->version.request;
	foreach(cell, drafts)
	{
		EtlDraft *draft = lfirst(cell);
		const EtlApproval *window = window_for(draft, windows);

		if (window != NULL || draft->version.approval != 0)
			accept(draft, window != NULL ? window->id : draft->version.approval);
		else if (is_sink_decision(draft, policy))
		{
			accept(draft, 0);
			draft->version.reason = "a reviewer decided the sink's proposal";
		}
		else
			request->drafts = lappend(request->drafts, draft);
	}
	if (request->drafts == NIL || approve(request, drafts, policy) ||
		etl_pass_as_undo(request->drafts, policy))
		return NULL;
	return request;
}

/*
 * Reserves the approvals of one release, as claim() does, and returns their matches.  "matches" may
 * have those of other releases too.
 */
static List *
claim_release(EtlRequest *request, const char *release, const List *matches,
			  const EtlPolicy *policy)
{
	List *approvals = NIL;
	List *claimed = NIL;
	ListCell *cell;

	foreach(cell, matches)
	{
		EtlApproval *approval = ((EtlReleaseMatch *) lfirst(cell))->approval;

		if (strcmp(approval->request, release) == 0)
			approvals = lappend(approvals, approval);
	}
	request->approved = 0;
	approvals = claim(request, approvals, policy);
	foreach(cell, matches)
	{
		if (list_member_ptr(approvals, ((EtlReleaseMatch *) lfirst(cell))->approval))
			claimed = lappend(claimed, lfirst(cell));
	}
	return claimed;
}

/* Returns the approvals of a transaction's own request, which a release makes needless. */
static List *
claim_own_request(const List *drafts, const EtlPolicy *policy)
{
	EtlRequest request = {.drafts = gated_drafts(drafts, true)};

	if (request.drafts == NIL)
		return NIL;
	request.id = ((EtlDraft *) linitial(request.drafts))->version.request;
	return claim(&request, etl_approvals_of(request.id), policy);
}

/*
 * Accepts the drafts, gated or not, if they are a part of a release whose approval counts.
 * Otherwise returns the sentences that say why approvals of releases do not.
 */
static List *
approve_as_release(const List *drafts, const EtlPolicy *policy)
{
	EtlRequest request = {NULL};
	List *matches;
	ListCell *cell;
	ListCell *item;

	foreach(cell, drafts)
	{
		EtlDraft *draft = lfirst(cell);

		if (draft->version.mode == ETL_MODE_DDL && draft->cause == ETL_CAUSE_TRANSACTION &&
			draft->evaluation->findings != NIL)
			request.drafts = lappend(request.drafts, draft);
	}
	if (request.drafts == NIL || etl_version_mismatch() != NULL)
		return NIL;
	matches = etl_release_matches(request.drafts, &request.remarks);
	foreach(cell, matches)
	{
		EtlDraft *first = linitial(request.drafts);
		const EtlReleaseMatch *match = lfirst(cell);

		first->releases = claim_release(&request, match->approval->request, matches, policy);
		if (first->releases == NIL)
			continue;
		first->approvals = claim_own_request(request.drafts, policy);
		match = linitial(first->releases);
		foreach(item, request.drafts)
		{
			EtlVersion *version = &((EtlDraft *) lfirst(item))->version;

			/* A removal that the approver was shown has no action still to come. */
			if (etl_state_is_open(version->state) || version->grace_until != 0)
				accept(lfirst(item), match->approval->id);
			version->grace_until = 0;
		}
		return NIL;
	}
	return etl_distinct(request.remarks);
}

/*
 * Accepts the gated drafts that a window or approvals cover, and reserves those approvals.
 * Returns the request that has to be refused, or NULL.
 */
EtlRequest *
etl_check_approvals(const List *drafts, const EtlPolicy *policy)
{
	List *refusable = gated_drafts(drafts, true);
	List *others = gated_drafts(drafts, false);
	List *windows = refusable != NIL || others != NIL ? etl_open_windows() : NIL;
	EtlRequest *refused;
	List *remarks;
	ListCell *cell;

	etl_assign_requests(drafts);
	remarks = approve_as_release(drafts, policy);
	foreach(cell, others)
		approve_together(list_make1(lfirst(cell)), windows, policy);
	refused = refusable != NIL ? approve_together(refusable, windows, policy) : NULL;
	if (refused != NULL)
		refused->remarks = list_concat(refused->remarks, remarks);
	return refused;
}

/* Records that the approvals which etl_check_approvals() reserved for a draft are used. */
void
etl_spend_approvals(const EtlDraft *draft)
{
	ListCell *cell;

	foreach(cell, draft->approvals)
		etl_approval_use(((EtlApproval *) lfirst(cell))->id);
	foreach(cell, draft->releases)
		etl_release_spend(lfirst(cell));
}
