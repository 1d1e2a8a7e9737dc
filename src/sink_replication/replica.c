/*
 * The phases of a replicated sink, and people's decisions on it.
 *
 * A decision runs no DDL itself.  The held transaction may have rows of the old
 * shape before its announcement, so the DDL has to run in the stream.
 */
#include "postgres.h"

#include "diff/diff.h"
#include "diff/lattice.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "sink/column_type.h"
#include "sink/follow.h"
#include "sink/locale.h"
#include "sink/naming.h"
#include "sink/replication.h"
#include "sink_replication/fit.h"
#include "sink_replication/replica.h"
#include "store/signing.h"

#define CHOICE_FORMAT "%d %d " INT64_FORMAT

/* Returns the choice in one stored entry, and sets its announcement's number and its proposal. */
static EtlProposalChoice
parse_choice(const char *text, int32 *number, int64 *proposal)
{
	char *rest;
	EtlProposalChoice kind;

	*number = (int32) strtol(text, &rest, 10);
	kind = (EtlProposalChoice) strtol(rest, &rest, 10);
	*proposal = strtoi64(rest, NULL, 10);
	return kind;
}

/*
 * Returns what a person chose for the announcement with this number, and sets the proposal that
 * they decided.  Returns ETL_CHOICE_NONE, with proposal 0, if nobody has.
 */
EtlProposalChoice
etl_replica_choice(const EtlSink *sink, int32 number, int64 *proposal)
{
	ListCell *cell;

	foreach(cell, sink->replica.choices)
	{
		int32 decided;
		EtlProposalChoice kind = parse_choice(lfirst(cell), &decided, proposal);

		if (decided == number)
			return kind;
	}
	*proposal = 0;
	return ETL_CHOICE_NONE;
}

/* Returns whether a person has made this choice for an announcement that is still to come. */
bool
etl_replica_has_choice(const EtlSink *sink, EtlProposalChoice choice)
{
	ListCell *cell;

	foreach(cell, sink->replica.choices)
	{
		int32 number;
		int64 proposal;

		if (parse_choice(lfirst(cell), &number, &proposal) == choice)
			return true;
	}
	return false;
}

/* Forgets the choices for all announcements but those numbered "first" to "last". */
static void
keep_choices(EtlSink *sink, int32 first, int32 last)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, sink->replica.choices)
	{
		int32 number;
		int64 proposal;

		parse_choice(lfirst(cell), &number, &proposal);
		if (number >= first && number <= last)
			kept = lappend(kept, lfirst(cell));
	}
	sink->replica.choices = kept;
}

/* Returns whether the sink can compute the values that the source has in a generated column. */
static bool
can_compute(const EtlSinkOptions *options, const EtlField *column)
{
	ListCell *cell;

	foreach(cell, column->expression->fields)
	{
		if (etl_lists_name(options->exclude, ((EtlField *) lfirst(cell))->name))
			return false;
	}
	return !etl_locale_is_out_of_reach(column);
}

/*
 * No generated value is sent, so the step leaves out the columns that the sink cannot compute, for
 * as long as they are generated.
 */
static void
leave_out_uncomputed(EtlStep *step)
{
	EtlSinkOptions *options = &step->options;
	const EtlField *root = &etl_observation_shape(step->announced->schema)->root;
	const List *earlier = options->uncomputed;
	ListCell *cell;
	ListCell *name;

	options->uncomputed = list_copy(step->announced->omitted);
	foreach(cell, root->children)
	{
		const EtlField *column = lfirst(cell);

		if (etl_is_computed(column) && !can_compute(options, column))
			options->uncomputed = etl_append_text(options->uncomputed, column->name);
		else if (!etl_is_computed(column) && etl_lists_name(earlier, column->name))
			step->became_ordinary = etl_append_text(step->became_ordinary, column->name);
	}

	/* The source omits these from its schema, so an excluded one is known only by its name. */
	foreach(cell, etl_labels_outside(earlier, options->uncomputed))
	{
		if (!etl_lists_name(options->exclude, lfirst(cell)))
			continue;
		foreach(name, etl_labels_outside(step->announced->omitted, earlier))
			etl_sink_exclude(options, lfirst(name));
	}
}

/* Returns the step from the sink's schema to an announced one. */
EtlStep *
etl_replica_step(const EtlSink *sink, const EtlAnnouncement *announcement)
{
	EtlStep *step = palloc(sizeof(EtlStep));

	*step = (EtlStep){.announced = announcement,
					  .from_version = sink->version,
					  .options = sink->options,
					  .before = etl_project(sink->replica.schema, &sink->options)};
	step->options.replicated = true;
	if (announcement->schema != NULL && step->before != NULL)
		etl_sink_carry_exclusions(&step->options, step->before->source,
								  etl_observation_shape(announcement->schema));
	if (announcement->schema != NULL)
		leave_out_uncomputed(step);
	step->after = etl_project(announcement->schema, &step->options);
	if (step->before != NULL)
		step->changes = step->after != NULL
							? etl_diff_shapes(step->before->shape, step->after->shape)
							: etl_diff(step->before->observation, NULL)->changes;
	return step;
}

/* Moves the sink past an announced step, in memory only. */
void
etl_replica_take_step(EtlSink *sink, const EtlStep *step)
{
	const EtlAnnouncement *announcement = step->announced;

	Assert(announcement != NULL);
	sink->version = sink->shape_version = announcement->number;
	sink->options = step->options;
	sink->replica.schema = announcement->schema;
	sink->replica.position = announcement->lsn;
	keep_choices(sink, announcement->number + 1, PG_INT32_MAX);
}

/* Returns whether the sink has a pending proposal with this reason. */
bool
etl_replica_waits_because(const EtlSink *sink, const char *reason)
{
	return sink->pending != 0 && etl_same_text(etl_proposal_find(sink->pending)->reason, reason);
}

/*
 * Returns the sink's open or decided proposal for the step, or a new one that is not stored
 * yet.  With a NULL step, any open proposal will do.
 */
EtlProposal *
etl_replica_proposal(const EtlSink *sink, const EtlStep *step)
{
	int64 id = sink->pending != 0 ? sink->pending : sink->resync;
	EtlProposal *proposal = id != 0 ? etl_proposal_find(id) : NULL;

	if (proposal != NULL && (step == NULL || proposal->to_version == step->announced->number))
		return proposal;
	if (step != NULL && etl_replica_choice(sink, step->announced->number, &id) != ETL_CHOICE_NONE)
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
		proposal->before = etl_projected_schema(step->before);
		proposal->after = etl_projected_schema(step->after);
		proposal->changes = step->changes;
	}
	return proposal;
}

/*
 * Returns whether storing the proposal would say nothing new.  What is tried again every minute
 * mostly fails in the same way.
 */
static bool
is_stored(const EtlProposal *proposal)
{
	const EtlProposal *stored = proposal->id != 0 ? etl_proposal_find(proposal->id) : NULL;

	return stored != NULL && stored->status == proposal->status && stored->decider.name == NULL &&
		   stored->needs_resync == proposal->needs_resync &&
		   etl_same_text(stored->reason, proposal->reason) &&
		   etl_same_text(stored->error, proposal->error) &&
		   etl_same_text(stored->ddl, proposal->ddl);
}

/* Stores the proposal as pending, and the sink as waiting for it in the given phase. */
void
etl_replica_pause(EtlSink *sink, EtlProposal *proposal, EtlReplicaPhase phase)
{
	Assert(phase == ETL_REPLICA_HELD || phase == ETL_REPLICA_NEEDS_RESYNC);
	if (sink->pending != proposal->id)
		etl_proposal_close(sink->pending, ETL_PROPOSAL_SUPERSEDED);
	proposal->status = ETL_PROPOSAL_PENDING;
	proposal->decider = (EtlRole){0};
	if (!is_stored(proposal))
	{
		etl_proposal_store(proposal);
		etl_notify_of_proposal("schema_pending_review", proposal, 0);
	}

	/* A failed row is about no announcement, so what was decided for its transaction stands. */
	if (phase != ETL_REPLICA_HELD)
		sink->replica.choices = NIL;
	else if (proposal->to_version > sink->version)
		keep_choices(sink, 0, proposal->to_version - 1);
	sink->pending = proposal->id;
	sink->resync = 0;
	sink->replica.phase = phase;
	etl_sink_store(sink, NULL);
}

/*
 * Takes the sink out of its stream, and stores it as waiting for the backfill that resolves
 * this proposal.
 */
static void
request_backfill(EtlSink *sink, int64 proposal)
{
	sink->pending = 0;
	sink->resync = proposal;
	sink->replica.phase = ETL_REPLICA_AWAITS_BACKFILL;
	sink->replica.stream = sink->replica.note = NULL;
	sink->replica.choices = NIL;
	etl_sink_store(sink, NULL);
}

/*
 * Takes the sink out of its stream, and pauses it until a resync.  With "by_itself" the resync
 * is requested at once.
 */
void
etl_replica_require_resync(EtlSink *sink, EtlProposal *proposal, const char *reason, bool by_itself)
{
	proposal->needs_resync = true;
	proposal->reason = reason;
	proposal->ddl = NULL;
	sink->replica.stream = sink->replica.note = NULL;
	etl_replica_pause(sink, proposal, ETL_REPLICA_NEEDS_RESYNC);
	if (!by_itself)
		return;
	sink->requester = etl_standing_decider(sink);
	request_backfill(sink, proposal->id);
}

static void
audit(const char *event, const EtlProposal *proposal)
{
	etl_audit(
		event, proposal->subject, 0, NULL,
		etl_detail("sink", proposal->sink, "proposal", psprintf(INT64_FORMAT, proposal->id), NULL));
}

/*
 * Stores a choice for the proposal's announcement, and lets the sink's stream deliver that
 * again.
 */
static void
resume(EtlSink *sink, const EtlProposal *proposal, EtlProposalChoice choice)
{
	sink->replica.choices = lappend(
		sink->replica.choices, psprintf(CHOICE_FORMAT, proposal->to_version, choice, proposal->id));
	sink->replica.phase = ETL_REPLICA_FLOWING;
	sink->replica.note = NULL;
	sink->pending = 0;
	etl_sink_store(sink, NULL);
}

/* Lets a sink that was held for a closed gate at the source go on. */
void
etl_replica_resume_after_gate(EtlSink *sink)
{
	Assert(sink->pending != 0);
	etl_proposal_close(sink->pending, ETL_PROPOSAL_SUPERSEDED);
	resume(sink, etl_proposal_find(sink->pending), ETL_CHOICE_APPLY);
}

/* Raises an error, with what to do instead, unless the sink can carry on after this choice. */
static void
require_possible(const EtlSink *sink, const EtlProposal *proposal, EtlProposalChoice choice)
{
	const char *objection = sink->replica.note;

	if (sink->replica.phase == ETL_REPLICA_NEEDS_RESYNC || proposal->id == sink->resync)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s can only be resynced: %s", sink->name, proposal->reason),
				errhint("Run SELECT etl_sink_resync(" INT64_FORMAT "). If the source's table is "
						"gone for good, use etl_sink_remove().",
						proposal->id));
	if (etl_replica_waits_because(sink, ETL_REASON_FAILED_ROW))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("proposal " INT64_FORMAT " is about a row, and has no DDL", proposal->id),
				errhint("Remove the cause and CALL etl_sink_sync(), or resync the sink."));
	if (etl_replica_waits_because(sink, ETL_REASON_CLOSED_GATE))
		ereport(ERROR, errcode(ERRCODE_ETL_GATE_CLOSED),
				errmsg("the gate of %s is closed at the source", sink->subject),
				errhint("Correct the table there, or have a reviewer run "
						"etl_schema_acknowledge()."));
	if (choice != ETL_CHOICE_REJECT && proposal->needs_resync)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("proposal " INT64_FORMAT " cannot be applied: %s", proposal->id,
					   proposal->reason),
				errhint("Resync the sink, or reject the proposal."));
	if (choice == ETL_CHOICE_APPLY && etl_same_text(objection, ETL_OBJECTION_KEYLESS))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s cannot keep its old columns", sink->name),
				errdetail("%s", objection), errhint("Pass drop_columns => true."));

	/* The server may have been restarted since the sink paused. */
	if (choice == ETL_CHOICE_REJECT && objection != NULL &&
		!(etl_is_preloaded() && strcmp(objection, ETL_OBJECTION_PRELOAD) == 0))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s cannot carry on in its old shape", sink->name),
				errdetail("%s", objection), errhint("Apply the proposal, or resync the sink."));
}

/*
 * Records that a person applied or rejected the proposal, or raises an error if that is not
 * possible.  The stream acts on it when it delivers the announcement again.
 */
void
etl_replica_decide(EtlSink *sink, EtlProposal *proposal, EtlProposalChoice choice)
{
	Assert(choice != ETL_CHOICE_NONE);
	require_possible(sink, proposal, choice);
	proposal->status = choice == ETL_CHOICE_REJECT ? ETL_PROPOSAL_REJECTED : ETL_PROPOSAL_APPLIED;
	proposal->error = NULL;
	proposal->decider = etl_actor(GetUserId()).login;
	etl_proposal_store(proposal);
	audit(choice == ETL_CHOICE_REJECT ? "sink_rejected" : "sink_applied", proposal);
	sink->requester = etl_actor(GetUserId());
	resume(sink, proposal, choice);
}

/* Records that a person asked for a resync, which the next backfill carries out. */
void
etl_replica_resync(EtlSink *sink, EtlProposal *proposal)
{
	if (sink->replica.phase == ETL_REPLICA_AWAITS_BACKFILL)
		return;
	sink->requester = etl_actor(GetUserId());
	proposal->decider = sink->requester.login;
	etl_proposal_store(proposal);
	audit("sink_resync_started", proposal);
	request_backfill(sink, proposal->id);
}
