/* Applying, rejecting or resyncing a pending proposal, and swapping in a shadow table. */
#include "postgres.h"

#include "miscadmin.h"
#include "sink/decisions.h"
#include "sink/due.h"
#include "sink/follow.h"
#include "sink/naming.h"
#include "sink/rejection.h"
#include "sink/replication.h"
#include "sink/resync.h"
#include "sink/status.h"
#include "store/signing.h"

static void report_out_of_date(const EtlPendingProposal *pending, const char *cause)
	pg_attribute_noreturn();

static void
report_out_of_date(const EtlPendingProposal *pending, const char *cause)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("proposal " INT64_FORMAT " is out of date", pending->proposal->id),
			errdetail("%s", cause), errhint("CALL etl_sink_sync(), and look at the sink again."));
}

/*
 * Returns the step that the proposal stands for, or raises an error if it can no longer be
 * decided.
 */
static EtlStep *
step_of(const EtlPendingProposal *pending)
{
	EtlStep *step;

	if (pending->proposal->id == pending->sink->resync)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the resync of proposal " INT64_FORMAT " has begun", pending->proposal->id),
				errhint("Fill %s, and then run SELECT etl_sink_swap(%s);", pending->sink->shadow,
						etl_literal(pending->sink->name)));
	if ((step = etl_pending_step(pending->sink, pending->proposal)) == NULL)
		report_out_of_date(pending, "The subject has returned, or its gate has closed.");
	return step;
}

/*
 * Stores and audits a decision, and moves the sink past its step.  The versions that queued up
 * behind the decision are taken at once.  "due" is the DDL that an outside sink has to wait for.
 */
static void
finish_decision(const EtlPendingProposal *pending, EtlProposalStatus status, const EtlStep *step,
				const EtlSinkDecision *decision, List *due)
{
	EtlProposal *proposal = pending->proposal;

	proposal->status = status;
	proposal->error = NULL;
	proposal->decider = etl_actor(GetUserId()).login;
	etl_audit(
		psprintf("sink_%s", etl_proposal_statuses.words[status]), proposal->subject,
		proposal->to_version, NULL,
		etl_detail("sink", proposal->sink, "proposal", psprintf(INT64_FORMAT, proposal->id), NULL));
	if (due != NIL)
	{
		etl_make_due(pending->sink, proposal, due);
		return;
	}
	etl_proposal_store(proposal);
	etl_sink_finish_step(pending->sink, step, decision);
	etl_sink_advance_all(pending->sink);
}

/*
 * Runs the proposal's DDL on a sink that a job loads, unless it is no longer the DDL that the
 * proposal shows.
 */
static void
apply(EtlPendingProposal pending, bool drop_columns)
{
	const EtlStep *step = step_of(&pending);
	EtlSinkDecision decision = {.version = step->to->version, .decider = etl_actor(GetUserId())};
	EtlSink *sink = pending.sink;
	EtlSavedRole saved_role;
	const EtlTable *table;
	EtlSinkDdl ddl;

	saved_role = etl_switch_to_sink_owner(sink);
	table = etl_working_table_open(sink);
	ddl = etl_sink_proposed_ddl(sink, step, table);
	if (ddl.needs_resync)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("proposal " INT64_FORMAT " cannot be applied: %s", pending.proposal->id,
					   ddl.pause_reason),
				errhint("Run SELECT etl_sink_resync(" INT64_FORMAT ");", pending.proposal->id));

	/* What runs is what the person was shown. */
	if (!etl_same_text(etl_script(ddl.statements), pending.proposal->ddl))
		report_out_of_date(&pending, "The sink or its source has changed, and so has the DDL.");
	if (drop_columns)
		ddl = etl_sink_alter_ddl(sink, step, table, ETL_DROP_COLUMNS);
	decision.before = table->digest;
	decision.after = etl_sink_run_ddl(sink, table, &ddl);
	etl_restore_role(saved_role);

	pending.proposal->ddl = etl_script(ddl.statements);
	finish_decision(&pending, ETL_PROPOSAL_APPLIED, step, sink->shadow == NULL ? &decision : NULL,
					etl_sink_is_outside(sink) ? ddl.statements : NIL);
}

/*
 * Lets a sink that a job loads carry on in its old shape, or raises an error that says why it
 * cannot.
 */
static void
reject(EtlPendingProposal pending)
{
	EtlStep *step = step_of(&pending);
	EtlSavedRole saved_role = etl_switch_to_sink_owner(pending.sink);
	const char *obstacle =
		etl_keep_old_shape(pending.sink, step, etl_working_table_open(pending.sink));

	if (obstacle != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s cannot carry on in its old shape", pending.sink->name),
				errdetail("%s", obstacle),
				errhint("%s", pending.proposal->needs_resync
								  ? "Resync the sink."
								  : "Apply the proposal, or resync the sink."));
	etl_restore_role(saved_role);
	finish_decision(&pending, ETL_PROPOSAL_REJECTED, step, NULL, NIL);
}

/*
 * Takes the lock of the proposal's sink, and returns both as they are then.  Raises an error
 * unless the proposal still has that status.
 */
EtlPendingProposal
etl_lock_proposal(const EtlProposal *found, EtlProposalStatus status)
{
	EtlProposal *proposal;
	EtlSink *sink;

	etl_sink_lock(found->sink);
	proposal = etl_proposal_find(found->id);
	sink = etl_sink_find(proposal->sink);
	if (proposal->status != status || sink == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("proposal " INT64_FORMAT " is %s, and not %s", proposal->id,
					   etl_proposal_statuses.words[proposal->status],
					   etl_proposal_statuses.words[status]));
	return (EtlPendingProposal){sink, proposal};
}

/*
 * Applies or rejects a pending proposal, and resumes its sink.  For a replicated sink this
 * takes effect at the next sync.
 */
void
etl_decide_proposal(EtlPendingProposal pending, EtlProposalChoice choice)
{
	Assert(choice != ETL_CHOICE_NONE);
	if (pending.sink->replica.subscription != NULL)
		etl_replication()->decide(pending.sink, pending.proposal, choice);
	else if (choice == ETL_CHOICE_REJECT)
		reject(pending);
	else
		apply(pending, choice == ETL_CHOICE_APPLY_AND_DROP);
}

/*
 * Starts to rebuild the proposal's sink on behalf of the current role.  Returns the shadow
 * table's name as SQL writes it, or NULL for a replicated sink, whose next backfill makes one.
 */
const char *
etl_request_resync(EtlPendingProposal pending)
{
	if (pending.sink->replica.subscription != NULL)
	{
		etl_replication()->resync(pending.sink, pending.proposal);
		return NULL;
	}
	if (etl_sink_has_due_ddl(pending.sink))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s has DDL that is due", pending.sink->name),
				errhint("Run etlantic sink sync --exec first."));
	pending.sink->requester = etl_actor(GetUserId());
	etl_resync_begin(pending.sink, &pending.sink->requester.login);
	return etl_sink_is_outside(pending.sink) ? pending.sink->shadow
											 : etl_table_sql(pending.sink->shadow);
}

/*
 * Starts to rebuild the named sink, through its open proposal or a new one.  Returns what
 * etl_request_resync() does.
 */
const char *
etl_request_recopy(const char *name)
{
	EtlProposal proposal = {.needs_resync = true, .reason = "a recopy was asked for"};
	EtlSink *sink;

	etl_sink_lock(name);
	sink = etl_sink_require(name);
	if (sink->replica.subscription != NULL && sink->replica.phase == ETL_REPLICA_AWAITS_BACKFILL)
		return NULL;
	if (sink->pending != 0 || sink->resync != 0)
		return etl_request_resync((EtlPendingProposal){
			sink, etl_proposal_find(sink->pending != 0 ? sink->pending : sink->resync)});
	proposal.sink = sink->name;
	proposal.subject = sink->subject;
	proposal.from_version = proposal.to_version = sink->version;
	etl_proposal_store(&proposal);
	sink->pending = proposal.id;
	etl_sink_store(sink, NULL);
	return etl_request_resync((EtlPendingProposal){sink, etl_proposal_find(proposal.id)});
}

/*
 * Locks the named sink, brings its shadow table up to date, and puts that in its place.  Raises
 * an error if a job has no shadow to fill, or the shadow is paused.
 */
void
etl_swap_in_shadow(const char *name, bool allow_empty)
{
	const EtlSink *sink;

	etl_sink_lock(name);
	sink = etl_sink_require(name);
	if (sink->shadow == NULL || sink->replica.subscription != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s has no shadow table", name),
				errhint("etl_sink_resync() makes one."));
	etl_check_sink_gate(sink->shadow);
	if (etl_sink_is_outside(sink))
		etl_outside_swap(etl_sink_require(name));
	else
		etl_resync_swap(etl_sink_require(name), allow_empty);
}
