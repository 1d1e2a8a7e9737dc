/*
 * The trigger that takes announcements, in a destination's apply worker.
 *
 * It runs the DDL in the replicated transaction, or else stops the stream just
 * before that transaction.  So a table's rows and its shape always move together.
 */
#include "postgres.h"

#include "access/xact.h"
#include "capture/isolate.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "replication/origin.h"
#include "replication/worker_internal.h"
#include "sink/follow.h"
#include "sink/rejection.h"
#include "sink/replication/replica.h"
#include "sink/replication/stream.h"
#include "sink/sync.h"
#include "storage/ipc.h"
#include "store/installation.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

typedef struct Attempt
{
	EtlSink sink; /* a copy, which a failure discards */
	EtlStep *step;
	EtlVerdictKind verdict;
	EtlSinkDdl ddl;
	const char *objection; /* to a rejection */
	bool has_own_columns;
	EtlSinkDecision decision;
	bool done;
} Attempt;

/* Replication goes by name, so it can neither leave a column out nor map it to another. */
static const char *
keep_old_shape(EtlSink *sink, const EtlStep *step, const EtlTable *table)
{
	EtlStep mapped = *step;
	const char *obstacle;

	mapped.options.exclude = NIL;
	if ((obstacle = etl_keep_old_shape(sink, &mapped, table)) != NULL)
		return obstacle;
	if (mapped.options.exclude != NIL || mapped.options.rename_from != NIL)
		return "Replication needs the sink to have each of the source's columns, by name.";
	return NULL;
}

static void
attempt_step(void *argument)
{
	Attempt *attempt = argument;
	EtlSink *sink = &attempt->sink;
	const EtlStep *step = attempt->step;
	EtlImpersonation impersonation = etl_become_owner(sink);
	const EtlTable *table = etl_table_open(sink->name);
	EtlSink rejecting = *sink;
	EtlSinkDdl *ddl = &attempt->ddl;

	attempt->has_own_columns =
		list_length(table->shape->root.children) != list_length(step->before->shape->root.children);
	*ddl =
		etl_ddl_alter(sink, step, table,
					  attempt->verdict == ETL_APPLY_DROPPING ? ETL_DROP_COLUMNS : ETL_KEEP_COLUMNS);
	if (ddl->doubt == NULL && ddl->statements != NIL && !sink->options.auto_apply)
		ddl->doubt = "auto_apply is off";
	rejecting.kept = list_copy(sink->kept);
	attempt->objection = keep_old_shape(&rejecting, step, table);
	if (ddl->needs_resync || step->announced->resync != NULL)
		attempt->done = false;
	else if (attempt->verdict == ETL_REJECT)
	{
		sink->kept = rejecting.kept;
		attempt->done = attempt->objection == NULL;
	}
	else if (attempt->verdict != ETL_UNDECIDED || ddl->doubt == NULL)
	{
		attempt->decision.before = table->observation->digest;
		attempt->decision.after = etl_sink_run(sink, table, ddl);
		if (attempt->verdict != ETL_UNDECIDED)
			attempt->decision.decider = sink->sponsor;
		attempt->done = true;
	}
	etl_unbecome(impersonation);
}

static void
settle(Attempt *attempt)
{
	EtlSink *sink = &attempt->sink;
	EtlProposal *proposal = etl_replica_proposal(sink, attempt->step);
	const char *ddl = etl_script(attempt->ddl.statements);
	bool by_itself = attempt->verdict == ETL_UNDECIDED;

	if (by_itself ? proposal->id != 0 || !etl_step_is_trivial(attempt->step, &attempt->ddl)
				  : attempt->verdict != ETL_REJECT && !etl_same_text(ddl, proposal->ddl))
	{
		proposal->ddl = ddl;
		if (by_itself)
		{
			proposal->status = ETL_PROPOSAL_AUTO_APPLIED;
			proposal->reason = proposal->error = NULL;
		}
		etl_proposal_store(proposal);
		if (by_itself)
			etl_notify_of_proposal("schema_auto_applied", proposal, 0);
	}
	if (sink->pending == proposal->id)
		sink->pending = 0;
	etl_replica_reach(sink, attempt->step->announced);
	etl_sink_store(sink, &attempt->decision);
}

static void
record_pause(EtlSink *sink, const Attempt *attempt, const ErrorData *error)
{
	const EtlAnnouncement *announcement = attempt->step->announced;
	EtlProposal *proposal = etl_replica_proposal(sink, attempt->step);
	const char *doubt = attempt->ddl.doubt;

	proposal->error = error != NULL ? etl_describe_error(error) : NULL;
	if (announcement->resync != NULL || attempt->ddl.needs_resync)
	{
		/* A resync would discard the columns that the source does not fill. */
		bool is_safe =
			announcement->only_adds && doubt == NULL && error == NULL && !attempt->has_own_columns;

		etl_replica_strand(sink, proposal, announcement->resync ? announcement->resync : doubt,
						   is_safe || (sink->options.auto_resync && announcement->schema != NULL));
		return;
	}
	proposal->reason = doubt != NULL ? doubt : ETL_REASON_FAILED;
	proposal->ddl = etl_script(attempt->ddl.statements);
	sink->replica.note = attempt->objection;
	etl_replica_pause(sink, proposal, ETL_REPLICA_HELD);
}

static void stop_stream(const char *publication, const Attempt *attempt, const ErrorData *error)
	pg_attribute_noreturn();

/* As the apply worker itself does for disable_on_error.  It never returns to the executor. */
static void
stop_stream(const char *publication, const Attempt *attempt, const ErrorData *error)
{
	MemoryContext memory = CurrentMemoryContext;
	EtlStream *stream;
	EtlSink *sink;

	error_context_stack = NULL;
	replorigin_session_origin = InvalidRepOriginId;
	AbortOutOfAnyTransaction();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(memory);
	etl_feed_lock(publication);
	etl_sink_lock(attempt->sink.name);
	stream = etl_stream_find(MySubscription->name);
	sink = etl_sink_find(attempt->sink.name);
	if (stream != NULL && stream->state == ETL_STREAM_FLOWING && sink != NULL &&
		etl_same_text(sink->replica.stream, stream->name))
	{
		record_pause(sink, attempt, error);
		stream->state = ETL_STREAM_STOPPED;
		stream->barrier = 0;
		etl_stream_store(stream);
		DisableSubscription(MySubscription->oid);
		ereport(LOG, errmsg("etlantic pauses sink %s", sink->name));
	}
	else if (stream != NULL && stream->state != ETL_STREAM_FLOWING)
		DisableSubscription(MySubscription->oid); /* someone enabled it by hand */
	PopActiveSnapshot();
	CommitTransactionCommand();
	etl_start_sink_helper();
	proc_exit(0);
}

static void
take_announcement(const char *publication, EtlAnnouncement *announcement)
{
	const ErrorData *error;
	Attempt attempt;
	int64 proposal;
	EtlSink *sink = etl_sink_find(announcement->subject);

	if (sink == NULL || !etl_same_text(sink->replica.stream, MySubscription->name))
		return;
	etl_sink_lock(sink->name);
	sink = etl_sink_find(sink->name);
	if (sink == NULL || !etl_same_text(sink->replica.stream, MySubscription->name) ||
		announcement->number <= sink->version)
		return;
	if (announcement->number != sink->version + 1)
	{
		announcement->resync = "an earlier change was not announced here";
		announcement->only_adds = false;
	}
	attempt = (Attempt){.sink = *sink,
						.step = etl_replica_step(sink, announcement),
						.verdict = etl_replica_verdict(sink, announcement->number, &proposal)};
	if ((error = etl_isolate(attempt_step, &attempt)) != NULL || !attempt.done)
		stop_stream(publication, &attempt, error);
	settle(&attempt);
}

/*
 * Left to notice that it is disabled, the worker would first confirm what the
 * source skips as none of its business, and those can be the other streams' rows.
 */
static void
exit_after_commit(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_COMMIT)
		ProcDiePending = InterruptPending = true;
}

static void
take_barrier(const char *publication, int64 barrier)
{
	EtlStream *stream;

	etl_feed_lock(publication);
	stream = etl_stream_find(MySubscription->name);
	if (stream == NULL || stream->state != ETL_STREAM_FLOWING || stream->barrier != barrier)
		return;
	stream->state = ETL_STREAM_AT_BARRIER;
	etl_stream_store(stream);
	DisableSubscription(MySubscription->oid);
	RegisterXactCallback(exit_after_commit, NULL);
}

PG_FUNCTION_INFO_V1(etl_receive_announcement);
Datum
etl_receive_announcement(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	MemoryContext memory;
	MemoryContext outer;
	EtlRecord record;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
		RelationGetRelid(trigger->tg_relation) != etl_store_relation("announcements"))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called by the trigger of etlantic.announcements"));
	if (!IsLogicalWorker() || etl_stream_find(MySubscription->name) == NULL)
		return PointerGetDatum(NULL);

	/* It has to outlast the transaction, if that is undone. */
	memory =
		AllocSetContextCreate(TopMemoryContext, "etlantic announcement", ALLOCSET_DEFAULT_SIZES);
	outer = MemoryContextSwitchTo(memory);
	slot_getallattrs(trigger->tg_trigslot);
	record = (EtlRecord){trigger->tg_relation, trigger->tg_trigslot->tts_values,
						 trigger->tg_trigslot->tts_isnull};
	if (etl_is_null(&record, "content"))
		take_barrier(etl_text_of(&record, "publication"), etl_number_of(&record, "barrier"));
	else
		take_announcement(etl_text_of(&record, "publication"),
						  etl_announcement_decode(etl_bytes_in(&record, "content")));
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(memory);
	return PointerGetDatum(NULL);
}
