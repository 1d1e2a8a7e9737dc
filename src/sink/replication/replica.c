/*
 * The phases of a replicated sink, and people's decisions on it.
 *
 * A decision runs no DDL itself.  The held transaction may have rows of the old
 * shape before its announcement, so the DDL has to run in the stream.
 */
#include "postgres.h"

#include "diff/diff.h"
#include "miscadmin.h"
#include "sink/follow.h"
#include "sink/replication/replica.h"
#include "store/signing.h"

#define VERDICT_FORMAT "%d %d " INT64_FORMAT

static EtlVerdictKind
read_verdict(const char *text, int32 *number, int64 *proposal)
{
	char *rest;
	EtlVerdictKind kind;

	*number = (int32) strtol(text, &rest, 10);
	kind = (EtlVerdictKind) strtol(rest, &rest, 10);
	*proposal = strtoi64(rest, NULL, 10);
	return kind;
}

EtlVerdictKind
etl_replica_verdict(const EtlSink *sink, int32 number, int64 *proposal)
{
	ListCell *cell;

	foreach(cell, sink->replica.verdicts)
	{
		int32 decided;
		EtlVerdictKind kind = read_verdict(lfirst(cell), &decided, proposal);

		if (decided == number)
			return kind;
	}
	*proposal = 0;
	return ETL_UNDECIDED;
}

static void
keep_verdicts(EtlSink *sink, int32 first, int32 last)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, sink->replica.verdicts)
	{
		int32 number;
		int64 proposal;

		read_verdict(lfirst(cell), &number, &proposal);
		if (number >= first && number <= last)
			kept = lappend(kept, lfirst(cell));
	}
	sink->replica.verdicts = kept;
}

EtlStep *
etl_replica_step(const EtlSink *sink, const EtlAnnouncement *announcement)
{
	EtlStep *step = palloc(sizeof(EtlStep));
	EtlSinkOptions none = {NIL};

	*step = (EtlStep){.announced = announcement,
					  .from_version = sink->version,
					  .options = sink->options,
					  .before = etl_project(sink->replica.schema, &none),
					  .after = etl_project(announcement->schema, &none)};
	step->options.replicated = true;
	if (step->before != NULL)
		step->changes = step->after != NULL
							? etl_diff_shapes(step->before->shape, step->after->shape)
							: etl_diff(sink->replica.schema, NULL)->changes;
	return step;
}

void
etl_replica_reach(EtlSink *sink, const EtlAnnouncement *announcement)
{
	sink->version = sink->shape_version = announcement->number;
	sink->options.exclude = announcement->omitted;
	sink->replica.schema = announcement->schema;
	sink->replica.position = announcement->lsn;
	keep_verdicts(sink, announcement->number + 1, PG_INT32_MAX);
}

EtlProposal *
etl_replica_proposal(const EtlSink *sink, const EtlStep *step)
{
	int64 id = sink->pending != 0 ? sink->pending : sink->resync;
	EtlProposal *proposal = id != 0 ? etl_proposal_find(id) : NULL;

	if (proposal != NULL && (step == NULL || proposal->to_version == step->announced->number))
		return proposal;
	if (step != NULL && etl_replica_verdict(sink, step->announced->number, &id) != ETL_UNDECIDED)
		return etl_proposal_find(id);
	proposal = palloc(sizeof(EtlProposal));
	*proposal = (EtlProposal){.sink = sink->name,
							  .subject = sink->subject,
							  .from_version = sink->version,
							  .to_version = sink->version};
	if (step != NULL)
	{
		proposal->from_version = step->from_version;
		proposal->to_version = step->announced->number;
		proposal->before = step->before;
		proposal->after = step->after;
		proposal->changes = step->changes;
	}
	return proposal;
}

void
etl_replica_pause(EtlSink *sink, EtlProposal *proposal, EtlReplicaPhase phase)
{
	if (sink->pending != proposal->id)
		etl_proposal_close(sink->pending, ETL_PROPOSAL_SUPERSEDED);
	proposal->status = ETL_PROPOSAL_PENDING;
	etl_proposal_store(proposal);
	etl_notify_of_proposal("schema_pending_review", proposal, 0);
	keep_verdicts(sink, 0, phase == ETL_REPLICA_HELD ? proposal->to_version - 1 : 0);
	sink->pending = proposal->id;
	sink->resync = 0;
	sink->replica.phase = phase;
	etl_sink_store(sink, NULL);
}

static void
want_backfill(EtlSink *sink, int64 proposal)
{
	sink->pending = 0;
	sink->resync = proposal;
	sink->replica.phase = ETL_REPLICA_WANTED;
	sink->replica.stream = sink->replica.note = NULL;
	sink->replica.verdicts = NIL;
	etl_sink_store(sink, NULL);
}

void
etl_replica_strand(EtlSink *sink, EtlProposal *proposal, const char *reason, bool by_itself)
{
	proposal->needs_resync = true;
	proposal->reason = reason;
	proposal->ddl = NULL;
	sink->replica.stream = sink->replica.note = NULL;
	etl_replica_pause(sink, proposal, ETL_REPLICA_STRANDED);
	if (by_itself)
		want_backfill(sink, proposal->id);
}

static void
audit(const char *event, const EtlProposal *proposal)
{
	etl_audit(
		event, proposal->subject, 0, NULL,
		etl_detail("sink", proposal->sink, "proposal", psprintf(INT64_FORMAT, proposal->id), NULL));
}

void
etl_replica_decide(EtlSink *sink, EtlProposal *proposal, EtlVerdictKind verdict)
{
	if (sink->replica.phase == ETL_REPLICA_STRANDED || proposal->id == sink->resync)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s can only be resynced: %s", sink->name, proposal->reason),
				errhint("Run SELECT etl_sink_resync(" INT64_FORMAT "). If the source's table is "
						"gone for good, use etl_sink_remove().",
						proposal->id));
	if (verdict == ETL_REJECT && sink->replica.note != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s cannot carry on in its old shape", sink->name),
				errdetail("%s", sink->replica.note),
				errhint("Apply the proposal, or resync the sink."));
	proposal->status = verdict == ETL_REJECT ? ETL_PROPOSAL_REJECTED : ETL_PROPOSAL_APPLIED;
	proposal->error = NULL;
	etl_proposal_store(proposal);
	audit(verdict == ETL_REJECT ? "sink_rejected" : "sink_applied", proposal);
	sink->replica.verdicts =
		lappend(sink->replica.verdicts,
				psprintf(VERDICT_FORMAT, proposal->to_version, verdict, proposal->id));
	sink->replica.phase = ETL_REPLICA_FLOWING;
	sink->replica.note = NULL;
	sink->pending = 0;
	sink->sponsor = etl_actor(GetUserId());
	etl_sink_store(sink, NULL);
}

void
etl_replica_resync(EtlSink *sink, EtlProposal *proposal)
{
	if (sink->replica.phase == ETL_REPLICA_FLOWING)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("sink %s is trying its change again", sink->name),
				errhint("Look at it again in a few seconds."));
	if (sink->replica.phase == ETL_REPLICA_WANTED)
		return;
	audit("sink_resync_started", proposal);
	sink->sponsor = etl_actor(GetUserId());
	want_backfill(sink, proposal->id);
}
