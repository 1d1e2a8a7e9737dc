/* Following a subject one version at a time: applying what is safe, and proposing the rest. */
#include "postgres.h"

#include "capture/commit.h"
#include "capture/messages.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "server/subtransaction.h"
#include "sink/due.h"
#include "sink/follow.h"
#include "sink/resync.h"

/* One try at taking a sink through a step, and what came of it. */
typedef struct Attempt
{
	EtlSink sink; /* a copy, which a failure discards */
	const EtlStep *step;
	bool may_run;
	EtlSinkDdl ddl;
	const char *loss; /* what keeps a resync from starting by itself */
	bool ran;
	EtlSinkDecision effect;
} Attempt;

/* Writes the step's DDL, and runs it if it is safe and allowed.  It runs in a subtransaction. */
static void
attempt_step(void *argument)
{
	Attempt *attempt = argument;
	EtlSink *sink = &attempt->sink;
	EtlSavedRole saved_role = etl_switch_to_sink_owner(sink);
	const EtlTable *table = etl_working_table_open(sink);
	EtlSinkDdl *ddl = &attempt->ddl;

	*ddl = etl_sink_proposed_ddl(sink, attempt->step, table);
	if (ddl->needs_resync && sink->options.auto_resync &&
		(attempt->loss = etl_resync_loss(sink, etl_latest_step(sink))) != NULL)
		ddl->pause_reason = psprintf(ETL_REASON_LOSS, ddl->pause_reason, attempt->loss);
	if (etl_step_has_standing_decision(attempt->step))
		attempt->effect = (EtlSinkDecision){.version = attempt->step->to->version,
											.decider = etl_standing_decider(sink)};
	if (ddl->pause_reason == NULL && attempt->may_run)
	{
		attempt->effect.before = table->digest;
		attempt->effect.after = etl_sink_run_ddl(sink, table, ddl);
		attempt->ran = true;
	}
	etl_restore_role(saved_role);
}

/*
 * Has the commit send a notification about a proposal.  "version" is the one in this database's
 * history that it is about, or 0.
 */
void
etl_notify_of_proposal(const char *event, const EtlProposal *proposal, int32 version)
{
	EtlChangeSet changes = {.subject = proposal->subject, .changes = proposal->changes};
	EtlNotification news = etl_notification_of(event, &changes, ETL_NOTIFY);
	const char *identity = psprintf("%s " INT64_FORMAT " %s", event, proposal->id,
									proposal->reason != NULL ? proposal->reason : "");

	news.version = version;
	news.action = NULL;
	news.identity = etl_hash((EtlBytes){identity, strlen(identity)});
	if (proposal->changes == NIL)
		news.message = proposal->reason != NULL ? proposal->reason : "applied";
	news.message = psprintf("sink %s, proposal " INT64_FORMAT ": %s%s%s", proposal->sink,
							proposal->id, news.message, proposal->error ? "; it failed: " : "",
							proposal->error ? proposal->error : "");
	etl_notify_at_commit(&news);
}

/*
 * Returns a text for an error that is safe to store in a proposal.  It has the detail only
 * where that names objects, because any other could quote a row.
 */
const char *
etl_describe_error(const ErrorData *error)
{
	bool names_objects = error->sqlerrcode == ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST ||
						 error->sqlerrcode == ERRCODE_FEATURE_NOT_SUPPORTED ||
						 error->sqlerrcode == ERRCODE_ETL_REFUSED;

	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION)
		return psprintf("a value does not fit its column (SQLSTATE %s)",
						unpack_sql_state(error->sqlerrcode));
	return names_objects && error->detail != NULL
			   ? psprintf("%s (%s)", error->message, error->detail)
			   : error->message;
}

/*
 * Returns the pending proposal if it is for this step.  Otherwise it supersedes that one, and
 * returns a new one that is not stored yet.
 */
static EtlProposal *
proposal_for(EtlSink *sink, const EtlStep *step)
{
	EtlProposal *proposal = sink->pending != 0 ? etl_proposal_find(sink->pending) : NULL;

	if (proposal != NULL && proposal->to_version == step->to->version)
	{
		proposal->changes = step->changes;
		return proposal;
	}
	etl_proposal_close(sink->pending, ETL_PROPOSAL_SUPERSEDED);
	proposal = palloc(sizeof(EtlProposal));
	*proposal = (EtlProposal){.sink = sink->name,
							  .subject = sink->subject,
							  .from_version = step->from_version,
							  .to_version = step->to->version,
							  .before = etl_projected_schema(step->before),
							  .after = etl_projected_schema(step->after),
							  .changes = step->changes};
	return proposal;
}

/*
 * Pauses the sink at a step, with its DDL and any error in the proposal.  It writes only what
 * is news, because every sync comes here while the sink is paused.
 */
static void
pause_at(EtlSink *sink, const EtlStep *step, EtlProposal *proposal, const EtlSinkDdl *ddl,
		 const ErrorData *error)
{
	EtlProposal stored = *proposal;

	/* A lock that is busy now says nothing new about a proposal that waits for a person. */
	if (error != NULL && stored.id != 0 && stored.error == NULL && !stored.refused &&
		error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE && ddl->statements == NIL)
		return;
	proposal->needs_resync = ddl->needs_resync;
	if (error == NULL || ddl->statements != NIL)
		proposal->ddl = etl_script(ddl->statements);
	if (error != NULL || !stored.refused)
		proposal->error = error != NULL ? etl_describe_error(error) : NULL;
	proposal->refused |= error != NULL && error->sqlerrcode == ERRCODE_ETL_REFUSED;
	proposal->reason = ddl->pause_reason != NULL ? ddl->pause_reason
					   : proposal->refused		 ? "the policy refused the sink's own change"
												 : ETL_REASON_FAILED;
	if (stored.id != 0 && etl_same_text(stored.ddl, proposal->ddl) &&
		etl_same_text(stored.error, proposal->error) &&
		etl_same_text(stored.reason, proposal->reason))
		return;
	etl_proposal_store(proposal);
	if (stored.id != 0)
		return;
	sink->pending = proposal->id;
	etl_sink_store(sink, NULL);
	etl_notify_of_proposal("schema_pending_review", proposal, step->to->version);
}

/*
 * Starts a resync, unless there is a shadow table with rows.  A job that is filling a shadow
 * would go on with a new one, and swap in a part of the rows.
 */
static void
begin_resync(void *sink)
{
	if (!etl_shadow_is_in_use(sink))
		etl_resync_begin(sink, NULL);
}

/* Starts the resync that auto_resync asks for.  A failure is only a warning. */
static void
resync_by_itself(EtlSink *sink, EtlProposal *proposal)
{
	EtlSink copy = *sink;
	const ErrorData *error = etl_try_subtransaction(begin_resync, &copy);

	if (error == NULL)
		*sink = copy;
	else
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("could not start the resync of sink %s", proposal->sink),
				errdetail("%s", etl_describe_error(error)));
}

static EtlStep *
next_step(const EtlSink *sink)
{
	return etl_next_step(sink, etl_followable_version(etl_version_latest(sink->subject)));
}

/*
 * Returns whether a step deserves no proposal: it has no DDL and only informational changes,
 * such as a renamed type or another order.
 */
bool
etl_step_is_trivial(const EtlStep *step, const EtlSinkDdl *ddl)
{
	return ddl->statements == NIL && etl_overall_impact_of(step->changes) <= ETL_INFORMATIONAL;
}

/*
 * Takes the sink to its subject's next version, or pauses it there with a proposal.  Returns
 * true if it moved, so that there may be more to do.
 */
bool
etl_sink_advance(EtlSink *sink)
{
	const EtlStep *step = next_step(sink);
	const ErrorData *error;
	EtlProposal *proposal;
	Attempt attempt;

	if (step == NULL || etl_sink_has_due_ddl(sink))
		return false;
	proposal = proposal_for(sink, step);
	attempt = (Attempt){.sink = *sink, .step = step, .may_run = !proposal->refused};
	error = step->changes != NIL ? etl_try_subtransaction(attempt_step, &attempt) : NULL;
	if (step->changes != NIL && (error != NULL || !attempt.ran))
	{
		pause_at(sink, step, proposal, &attempt.ddl, error);
		if (proposal->needs_resync && sink->options.auto_resync && attempt.loss == NULL)
			resync_by_itself(sink, proposal);
		return false;
	}
	*sink = attempt.sink;
	if (etl_sink_is_outside(sink) && attempt.ddl.statements != NIL)
	{
		proposal->reason = NULL;
		etl_make_due(sink, proposal, attempt.ddl.statements);
		return false;
	}
	if (proposal->id != 0 || !etl_step_is_trivial(step, &attempt.ddl))
	{
		proposal->status = ETL_PROPOSAL_AUTO_APPLIED;
		proposal->ddl = etl_script(attempt.ddl.statements);
		proposal->reason = proposal->error = NULL;
		proposal->needs_resync = false;
		etl_proposal_store(proposal);
		etl_notify_of_proposal("schema_auto_applied", proposal, step->to->version);
	}
	etl_sink_finish_step(sink, step, attempt.ran && sink->shadow == NULL ? &attempt.effect : NULL);
	return true;
}

/* Takes the sink through versions until it is up to date or pauses. */
void
etl_sink_advance_all(EtlSink *sink)
{
	while (etl_sink_advance(sink))
		CHECK_FOR_INTERRUPTS();
}

/* Pauses the sink at its next version, whose DDL ran but could not commit. */
void
etl_sink_fail(EtlSink *sink, const ErrorData *error)
{
	Attempt attempt = {.sink = *sink, .step = next_step(sink)};

	if (attempt.step == NULL || etl_sink_has_due_ddl(sink))
		return;
	etl_try_subtransaction(attempt_step, &attempt);
	pause_at(sink, attempt.step, proposal_for(sink, attempt.step), &attempt.ddl, error);
}

/*
 * Returns whether a sink that a job loads has versions to look at.  One that waits for a
 * proposal which still stands counts only with "retry".  No lock is needed.
 */
bool
etl_sink_has_work(const EtlSink *sink, bool retry)
{
	const EtlVersion *head = etl_version_latest(sink->subject);
	const EtlProposal *proposal;

	if (sink->replica.subscription != NULL || head == NULL || head->version <= sink->version ||
		etl_sink_has_due_ddl(sink))
		return false;
	if (sink->pending == 0 || retry || (proposal = etl_proposal_find(sink->pending)) == NULL)
		return true;
	return etl_pending_step(sink, proposal) == NULL;
}

/*
 * Returns the step that the sink's pending proposal stands for, or NULL if the proposal is out
 * of date.
 */
EtlStep *
etl_pending_step(const EtlSink *sink, const EtlProposal *proposal)
{
	EtlStep *step = next_step(sink);

	return step != NULL && step->to->version == proposal->to_version ? step : NULL;
}
