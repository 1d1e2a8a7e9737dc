/*
 * The trigger that takes announcements, in a destination's apply worker.
 *
 * It runs the DDL in the replicated transaction, or else stops the stream just
 * before that transaction.  So a table's rows and its shape always move together.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
#include "server/subtransaction.h"
#include "sink/follow.h"
#include "sink/resync.h"
#include "sink_replication/apply.h"
#include "sink_replication/fit.h"
#include "sink_replication/pause.h"
#include "sink_replication/replica.h"
#include "sink_replication/stream.h"
#include "store/installation.h"
#include "utils/memutils.h"

/* One try at taking a sink through an announcement, and what came of it. */
typedef struct Attempt
{
	EtlSink sink; /* a copy, which a failure discards */
	EtlStep *step;
	EtlProposalChoice choice;
	EtlSinkDdl ddl;
	const char *objection; /* to a rejection */
	bool may_reject;
	const char *loss; /* what keeps a resync from starting by itself */
	EtlSinkDecision decision;
	const ErrorData *error;
	bool done;
} Attempt;

/* Runs the attempt's DDL, and raises an error if the stream could not fill the table after it. */
static void
run_ddl(Attempt *attempt, const EtlTable *table)
{
	const char *problem;

	attempt->decision.before = table->digest;
	attempt->decision.after = etl_sink_run_ddl(&attempt->sink, table, &attempt->ddl);
	if ((problem = etl_replica_table_problem(&attempt->sink, attempt->step->after)) != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("%s", problem));
	if (attempt->choice != ETL_CHOICE_NONE && !attempt->step->announced->closes_gate)
		attempt->decision.decider = attempt->sink.requester;
	else if (etl_step_has_standing_decision(attempt->step))
		attempt->decision.decider = etl_standing_decider(&attempt->sink);
	attempt->done = true;
}

/*
 * Writes the step's DDL, and applies or rejects it if it is safe or a person has chosen.  Sets
 * "done" if so.  It runs in a subtransaction.
 */
static void
attempt_step(void *argument)
{
	Attempt *attempt = argument;
	EtlSink *sink = &attempt->sink;
	EtlStep *step = attempt->step;
	EtlSavedRole saved_role = etl_switch_to_sink_owner(sink);
	const EtlTable *table = etl_table_open(sink->name);
	EtlSink rejecting = *sink;
	EtlStep rejected = *step;
	EtlSinkDdl *ddl = &attempt->ddl;

	*ddl = attempt->choice == ETL_CHOICE_APPLY_AND_DROP
			   ? etl_sink_alter_ddl(sink, step, table, ETL_DROP_COLUMNS)
			   : etl_sink_proposed_ddl(sink, step, table);
	if (ddl->needs_resync || etl_resync_need(step).reason != NULL)
		attempt->loss = etl_resync_loss(sink, step);
	if (step->announced->closes_gate)
		ddl->pause_reason = ETL_REASON_CLOSED_GATE;
	rejecting.kept = list_copy(sink->kept);
	attempt->objection = etl_reject_step(&rejecting, &rejected, table);
	attempt->may_reject = attempt->objection == NULL && !ddl->needs_resync;
	if (attempt->choice == ETL_CHOICE_REJECT && attempt->may_reject)
	{
		sink->kept = rejecting.kept;
		step->options = rejected.options;
		attempt->done = true;
	}
	else if (attempt->choice != ETL_CHOICE_REJECT && !ddl->needs_resync &&
			 etl_resync_need(step).reason == NULL &&
			 (attempt->choice != ETL_CHOICE_NONE || ddl->pause_reason == NULL))
		run_ddl(attempt, table);
	etl_restore_role(saved_role);
}

/* Stores the sink after a step that is done, and its proposal if there is news of that. */
static void
finish_step(Attempt *attempt)
{
	EtlSink *sink = &attempt->sink;
	EtlProposal *proposal = etl_replica_proposal(sink, attempt->step);
	const char *ddl = etl_script(attempt->ddl.statements);
	bool by_itself = attempt->choice == ETL_CHOICE_NONE;
	bool keeps_rows = attempt->step->announced->lost_rows;

	if (by_itself
			? proposal->id != 0 || keeps_rows || !etl_step_is_trivial(attempt->step, &attempt->ddl)
			: attempt->choice != ETL_CHOICE_REJECT && !etl_same_text(ddl, proposal->ddl))
	{
		proposal->ddl = ddl;
		if (by_itself)
		{
			proposal->status = ETL_PROPOSAL_AUTO_APPLIED;
			proposal->needs_resync = false;
			proposal->reason =
				keeps_rows ? ETL_REASON_LOST_PARTITION ", which the sink keeps" : NULL;
			proposal->error = NULL;
		}
		etl_proposal_store(proposal);
		if (by_itself)
			etl_notify_of_proposal("schema_auto_applied", proposal, 0);
	}
	if (sink->pending == proposal->id)
		sink->pending = 0;
	etl_replica_take_step(sink, attempt->step);
	etl_sink_store(sink, &attempt->decision);
}

/*
 * Pauses the sink at an attempt that is not done.  The rows are held if some decision other
 * than a resync can use them.
 */
static void
record_pause(EtlSink *sink, void *argument)
{
	const Attempt *attempt = argument;
	EtlProposal *proposal = etl_replica_proposal(sink, attempt->step);
	EtlResyncNeed need = etl_resync_need(attempt->step);
	const char *pause_reason = attempt->ddl.pause_reason;
	const char *reason = need.reason != NULL ? need.reason : pause_reason;
	bool is_safe = need.is_safe && pause_reason == NULL;
	bool is_wanted = is_safe || (sink->options.auto_resync && attempt->step->after != NULL &&
								 !(need.is_safe && !sink->options.auto_apply));
	bool by_itself = is_wanted && attempt->loss == NULL && (!is_safe || attempt->error == NULL);

	if (is_wanted && attempt->loss != NULL)
		reason = psprintf(ETL_REASON_LOSS, reason, attempt->loss);
	proposal->error = attempt->error != NULL ? etl_describe_error(attempt->error) : NULL;
	proposal->needs_resync = need.reason != NULL || attempt->ddl.needs_resync;
	if (proposal->needs_resync && (by_itself || !attempt->may_reject))
	{
		etl_replica_require_resync(sink, proposal, reason, by_itself);
		return;
	}
	proposal->reason = reason != NULL ? reason : ETL_REASON_FAILED;
	proposal->ddl = proposal->needs_resync ? NULL : etl_script(attempt->ddl.statements);
	sink->replica.note = attempt->objection;
	etl_replica_pause(sink, proposal, ETL_REPLICA_HELD);
}

/* Requires a resync of a sink whose source has lost rows that the stream did not carry. */
static void
record_loss(EtlSink *sink, void *announcement)
{
	etl_replica_require_resync(sink, etl_replica_proposal(sink, NULL),
							   ((EtlAnnouncement *) announcement)->resync,
							   sink->options.auto_resync);
}

/*
 * Takes the announced table's sink through the change, if it belongs to this stream.  If it
 * cannot, it has the sink pause, and returns false: what it allocated is then still needed.
 */
static bool
apply_announcement(EtlAnnouncement *announcement)
{
	Attempt *attempt = palloc(sizeof(Attempt));
	int64 proposal;
	EtlSink *sink = etl_worker_sink(announcement->subject);

	if (sink == NULL || !etl_same_text(sink->replica.stream, MySubscription->name) ||
		etl_sink_is_pausing(sink->name))
		return true;
	/* Until the update nothing can be stored.  The worker fails, and the next one tries again. */
	etl_require_current_version();
	if (announcement->number == ETL_UNNUMBERED)
	{
		etl_pause_sink(sink->name, record_loss, announcement);
		return false;
	}
	etl_sink_lock(sink->name);
	sink = etl_sink_find(sink->name);
	if (sink == NULL || !etl_same_text(sink->replica.stream, MySubscription->name) ||
		announcement->number <= sink->version)
		return true;
	if (announcement->number != sink->version + 1)
		announcement->resync = "an earlier change was not announced here";
	*attempt = (Attempt){.sink = *sink,
						 .step = etl_replica_step(sink, announcement),
						 .choice = etl_replica_choice(sink, announcement->number, &proposal)};
	attempt->error = etl_try_subtransaction(attempt_step, attempt);
	if (attempt->error != NULL || !attempt->done)
	{
		etl_pause_sink(sink->name, record_pause, attempt);
		return false;
	}
	finish_step(attempt);
	return true;
}

/*
 * Ends the worker as soon as its transaction has committed.  Left to notice that it is
 * disabled, the worker would first confirm what the source skips as none of its business, and
 * those can be the other streams' rows.
 */
static void
exit_after_commit(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_COMMIT)
		kill(MyProcPid, SIGTERM);
}

/*
 * Disables this stream as of the current transaction's commit, if the barrier is the one that
 * it waits for.
 */
static void
stop_at_barrier(const char *publication, int64 barrier)
{
	EtlStream *stream;

	etl_lock_streams(publication);
	stream = etl_stream_find(MySubscription->name);
	if (stream == NULL || stream->state != ETL_STREAM_FLOWING || stream->barrier != barrier)
		return;
	stream->state = ETL_STREAM_AT_BARRIER;
	etl_stream_store(stream);
	DisableSubscription(MySubscription->oid);
	RegisterXactCallback(exit_after_commit, NULL);
}

/*
 * Acts on a row of etlantic.announcements, in a stream's apply worker.  If a sink has to pause,
 * the transaction will not commit.
 */
void
etl_receive_row(Relation table, TupleTableSlot *slot)
{
	MemoryContext memory;
	MemoryContext outer;
	EtlAnnouncementRow row;
	bool is_done = true;

	Assert(IsLogicalWorker());

	/* It has to outlast the transaction, if that is undone. */
	memory =
		AllocSetContextCreate(TopMemoryContext, "etlantic announcement", ALLOCSET_DEFAULT_SIZES);
	outer = MemoryContextSwitchTo(memory);
	row = etl_read_announcement_row(table, slot);
	if (row.announcement == NULL)
		stop_at_barrier(row.publication, row.barrier);
	else
		is_done = apply_announcement(row.announcement);
	MemoryContextSwitchTo(outer);
	if (is_done)
		MemoryContextDelete(memory);
}
