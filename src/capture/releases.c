/* Holding a transaction's drafts against the steps of approved releases. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/release_steps.h"
#include "capture/releases.h"
#include "diff/diff.h"
#include "lineage/results.h"
#include "miscadmin.h"
#include "model/strip.h"
#include "store/rights.h"
#include "utils/timestamp.h"

/* Two states can be the same with or without these, so only the list can allow them. */
#define RISKS_BEYOND_STATES (ETL_RISK_DATA_DESTRUCTIVE | ETL_RISK_ACCESS_WIDENED)

static const EtlHash *
start_of(const EtlDraft *draft)
{
	static const EtlHash absent;

	return draft->head != NULL ? &draft->head->digest : &absent;
}

static List *
changes_of(const List *steps)
{
	List *changes = NIL;
	ListCell *cell;

	foreach(cell, steps)
		changes = list_concat(changes, ((EtlReleaseStep *) lfirst(cell))->changes);
	return changes;
}

static bool
is_listed(const List *listed, const EtlChange *change)
{
	const EtlChange *shown =
		linitial(etl_changes_without_secrets(list_make1(unconstify(EtlChange *, change))));
	ListCell *cell;

	foreach(cell, listed)
	{
		if (etl_change_covers(lfirst(cell), shown))
			return true;
	}
	return false;
}

/*
 * Returns whether a change can be the sum of listed ones, as a drop is of a rename and a drop. They
 * must be about its field, under any name that they give it, and have its risks.  That the sum is
 * right follows from the states, so this is not for what those do not show.
 */
static bool
is_sum_of(const List *listed, const EtlChange *change)
{
	const char *path = change->path;
	bool found = false;
	uint32 risks = 0;
	ListCell *cell;

	foreach(cell, listed)
	{
		const EtlChange *part = lfirst(cell);
		const char *new_path =
			etl_kind_is(part->kind, ETL_KIND_NEW_PATH) ? etl_value_spelling(part->after) : NULL;

		if (!etl_same_text(part->path, path) && !etl_same_text(part->path, change->path) &&
			!(new_path != NULL && etl_same_text(new_path, change->path)) &&
			part->kind != ETL_SUBJECT_REMOVED)
			continue;
		if (new_path != NULL && etl_same_text(part->path, path))
			path = new_path;
		found = true;
		risks |= part->risks;
	}
	return found && (change->risks & RISKS_BEYOND_STATES & ~risks) == 0;
}

/* Returns whether the digests before and after a change leave open what exactly it was. */
static bool
is_beyond_states(const EtlChange *change)
{
	return change->kind == ETL_HAZARD || change->kind == ETL_PARTITION_ADDED ||
		   change->kind == ETL_PARTITION_REMOVED || change->kind == ETL_PARTITION_EXPIRED ||
		   etl_kind_is(change->kind, ETL_KIND_VACATES_SUBJECT);
}

/* Returns whether a span of steps allows each of a draft's gated changes. */
static bool
allows(const List *span, const EtlDraft *draft)
{
	List *listed = changes_of(span);
	bool may_sum = list_length(span) > 1 && draft->version.partitions.length == 0;
	ListCell *cell;

	foreach(cell, draft->evaluation->findings)
	{
		const EtlFinding *finding = lfirst(cell);
		const EtlChange *change = finding->change;

		CHECK_FOR_INTERRUPTS();
		if (etl_action_refuses(finding->action) && !is_listed(listed, change) &&
			!(may_sum && !is_beyond_states(change) && is_sum_of(listed, change)))
			return false;
	}
	return true;
}

/* Returns the first and shortest run of unused steps that a draft takes, or NIL. */
static List *
span_of(const EtlDraft *draft, const List *steps, EtlMap *progress)
{
	List *span = NIL;
	ListCell *cell;

	foreach(cell, steps)
	{
		EtlReleaseStep *step = lfirst(cell);

		if (strcmp(step->subject, draft->version.subject) != 0 || etl_step_is_used(progress, step))
			continue;

		/* What changed between two steps is on no list. */
		if (span != NIL && !etl_hash_equal(&((EtlReleaseStep *) llast(span))->after, &step->before))
			span = NIL;
		if (span == NIL && !etl_hash_equal(&step->before, start_of(draft)))
			continue;
		span = lappend(span, step);
		if (etl_hash_equal(&step->after, &draft->version.digest) && allows(span, draft))
			return span;
	}
	return NIL;
}

/*
 * Returns whether the steps allow what else happens to a subject that a draft renames.  The draft
 * has only the rename as a finding, and that of the new name only an addition.
 */
static bool
allows_with_rename(const EtlReleaseMatch *match, const EtlDraft *old, const List *old_span)
{
	const EtlChange *rename = ((EtlFinding *) linitial(old->evaluation->findings))->change;
	ListCell *cell;
	ListCell *span;
	ListCell *item;

	if (rename->kind != ETL_SUBJECT_RENAMED || rename->note == NULL)
		return true;
	forboth(cell, match->drafts, span, match->spans)
	{
		const EtlDraft *new = lfirst(cell);
		List *listed;

		if (new->observation == NULL || !etl_version_is_present(old->head) ||
			!etl_same_text(new->version.subject, etl_value_spelling(rename->after)))
			continue;
		listed = list_concat(changes_of(old_span), changes_of(lfirst(span)));
		foreach(item, etl_diff(etl_version_observation(old->head), new->observation)->changes)
		{
			const EtlChange *change = lfirst(item);

			if (change->impact > ETL_COMPATIBLE && !is_listed(listed, change) &&
				!is_sum_of(listed, change))
				return false;
		}
		return true;
	}

	/* The new name is not watched. */
	return true;
}

/*
 * Returns a consumer that the approver was not shown and that some step would affect, or NULL.  It
 * looks only before the first step has passed, so that such a release does not start.
 */
static const EtlConsequence *
find_new_consumer(const EtlReleaseMatch *match, EtlMap *progress)
{
	List *affected = NIL;
	ListCell *cell;

	foreach(cell, match->steps)
	{
		if (etl_step_is_used(progress, lfirst(cell)))
			return NULL;
	}
	foreach(cell, match->steps)
		affected = list_concat(affected, etl_step_affected_now(lfirst(cell)));
	return etl_unapproved_consequence(match->approval, affected);
}

/* Sets the match's spans and returns NULL, or else returns why its approval does not fit. */
static const char *
find_spans(EtlReleaseMatch *match)
{
	EtlMap *progress = etl_release_progress(match->approval->id);
	const EtlConsequence *consumer;
	ListCell *cell;
	ListCell *item;

	foreach(cell, match->drafts)
	{
		const EtlDraft *draft = lfirst(cell);
		List *span = span_of(draft, match->steps, progress);

		if (span == NIL)
			return psprintf("has no unused step for this change to %s", draft->version.subject);
		match->spans = lappend(match->spans, span);
	}
	forboth(cell, match->drafts, item, match->spans)
	{
		if (!allows_with_rename(match, lfirst(cell), lfirst(item)))
			return psprintf("does not list all that happens to %s",
							((EtlDraft *) lfirst(cell))->version.subject);
	}
	if ((consumer = find_new_consumer(match, progress)) == NULL)
		return NULL;

	/* The step may be of a subject that this role neither changes now nor may read. */
	return psprintf("is void, because %s is newly affected: submit and approve the release again",
					consumer->source == NULL || etl_has_right_over(GetUserId(), ETL_RIGHT_READ, "*")
						? consumer->consumer
						: etl_reach_pseudonym(consumer));
}

/*
 * Returns an EtlReleaseMatch for each unused approval of a release that the drafts are a part of,
 * and reserves those approvals.  Appends a sentence to "remarks" for each that comes close.  Every
 * draft must have a finding.
 */
List *
etl_release_matches(const List *drafts, List **remarks)
{
	const EtlDraft *first = linitial(drafts);
	List *matches = NIL;
	ListCell *request;
	ListCell *cell;

	/* Any draft would do to find a match.  A gated one also finds what is worth a remark. */
	foreach(cell, drafts)
	{
		if (((EtlDraft *) lfirst(cell))->decision.action > first->decision.action)
			first = lfirst(cell);
	}
	if (first->decision.action > ETL_REQUIRE_APPROVAL || !etl_releases_exist())
		return NIL;
	foreach(request, etl_releases_starting_at(first->version.subject, start_of(first)))
	{
		foreach(cell, etl_approvals_of(lfirst(request)))
		{
			EtlApproval *approval = lfirst(cell);
			EtlReleaseMatch *match = palloc(sizeof(EtlReleaseMatch));
			const char *objection;

			if (etl_approval_fate(approval->id) != ETL_UNUSED)
				continue;
			*match =
				(EtlReleaseMatch){approval, etl_release_steps(lfirst(request)), list_copy(drafts)};

			/* Which steps are used must be read after no other transaction can use any. */
			if (approval->expires_at <= GetCurrentTimestamp())
				objection = "has expired";
			else if ((objection = find_spans(match)) == NULL)
			{
				match->spans = NIL;
				objection = etl_approval_claim(approval->id)
								? find_spans(match)
								: "is being used by another transaction";
			}
			if (objection == NULL)
				matches = lappend(matches, match);
			else
				*remarks =
					lappend(*remarks, psprintf("Approval " INT64_FORMAT " of release %s %s.",
											   approval->id, (char *) lfirst(request), objection));
		}
	}
	return matches;
}

/* Returns whether an unused step has a state to change.  A harmless one may have run already. */
static bool
is_still_due(const EtlReleaseStep *step)
{
	const EtlVersion *head = etl_version_latest(step->subject);

	return !etl_hash_equal(&step->before, &step->after) &&
		   (head == NULL || !etl_hash_equal(&head->digest, &step->after));
}

/*
 * Records that a match's steps have passed.  The approval is used up with the release's last step,
 * unless an earlier one still has a state to change.
 */
void
etl_release_spend(const EtlReleaseMatch *match)
{
	EtlMap *progress;
	ListCell *cell;

	foreach(cell, match->spans)
		etl_release_use(match->approval->id, llast((List *) lfirst(cell)));
	CommandCounterIncrement();
	progress = etl_release_progress(match->approval->id);
	foreach(cell, match->steps)
	{
		const EtlReleaseStep *step = lfirst(cell);

		if (!etl_step_is_used(progress, step) &&
			(step == llast(match->steps) || is_still_due(step)))
			return;
	}
	etl_approval_use(match->approval->id);
}

/*
 * Returns whether an approval is of a release whose unused steps may allow this change of a
 * subject, once the transaction is complete.
 */
bool
etl_release_may_cover(const EtlApproval *approval, const char *subject, const EtlChange *change)
{
	EtlMap *progress = etl_release_progress(approval->id);
	List *steps = NIL;
	ListCell *cell;

	foreach(cell, etl_release_steps(approval->request))
	{
		const EtlReleaseStep *step = lfirst(cell);

		if (strcmp(step->subject, subject) == 0 && !etl_step_is_used(progress, step))
			steps = lappend(steps, lfirst(cell));
	}
	return is_listed(changes_of(steps), change) ||
		   (!is_beyond_states(change) && is_sum_of(changes_of(steps), change));
}
