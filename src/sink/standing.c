/*
 * A sink's status, its gate and its columns.
 *
 * They are worked out from the subject's history, and not from what the last
 * sync stored, so they are right from the moment that a change commits.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "capture/dry_run.h"
#include "capture/worker.h"
#include "miscadmin.h"
#include "server/call.h"
#include "model/errcodes.h"
#include "sink/follow.h"
#include "sink_replication/stream.h"
#include "sink/standing.h"
#include "storage/lmgr.h"
#include "store/reviews.h"
#include "store/rights.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/pg_lsn.h"

typedef enum Status
{
	LIVE,
	BEHIND, /* by changes that look safe */
	PAUSED,
	RESYNCING,
	BACKFILLING
} Status;

static const char *const status_words[] = {"live", "behind", "paused", "resyncing", "backfilling"};

typedef struct Standing
{
	Status status;
	const char *reason;
	const char *hint;
	int32 labels_until; /* if BEHIND, the last version that adds a label to an enum */
} Standing;

#define SYNC_HINT "CALL etl_sink_sync();"

static const char *
cause_of(const EtlProposal *proposal)
{
	return proposal->error != NULL ? psprintf("%s: %s", proposal->reason, proposal->error)
								   : proposal->reason;
}

static Standing
proposal_standing(const EtlProposal *proposal)
{
	const char *id = psprintf(INT64_FORMAT, proposal->id);

	return (Standing){
		PAUSED, psprintf("proposal %s is pending: %s", id, cause_of(proposal)),
		proposal->needs_resync
			? psprintf("A reviewer can run SELECT etl_sink_resync(%s);", id)
			: psprintf("A reviewer can run etl_sink_apply(%s), etl_sink_reject(%s) or "
					   "etl_sink_resync(%s).",
					   id, id, id)};
}

static Standing
outstanding_versions(const EtlSink *sink, int32 limit)
{
	Standing standing = {LIVE};
	EtlSink ahead = *sink;
	const EtlStep *step;

	while ((step = etl_next_step(&ahead, limit)) != NULL)
	{
		const EtlChange *unsafe = etl_unsafe_change(step->changes);
		ListCell *cell;

		if (unsafe != NULL)
			return (Standing){PAUSED,
							  psprintf("version %d of %s needs a decision: %s", step->to->version,
									   sink->subject, etl_change_summary(unsafe)),
							  "To get its proposal, " SYNC_HINT};
		if (standing.status == LIVE && step->changes != NIL)
			standing = (Standing){
				BEHIND,
				psprintf("version %d of %s is not applied yet", step->to->version, sink->subject),
				"To apply it, " SYNC_HINT};
		foreach(cell, step->changes)
		{
			if (((EtlChange *) lfirst(cell))->kind == ETL_ENUM_CHANGED)
				standing.labels_until = step->to->version;
		}
		etl_take_step(&ahead, step);
	}
	return standing;
}

static Standing
columns_standing(const EtlSink *sink)
{
	const char *table = etl_sink_working_table(sink);
	Oid relid = etl_relation_by_subject(table);
	ListCell *cell;

	foreach(cell, etl_project(etl_followed_schema(sink), &sink->options)->shape->root.children)
	{
		const char *name = ((EtlField *) lfirst(cell))->name;

		if (get_attnum(relid, name) == InvalidAttrNumber)
			return (Standing){PAUSED,
							  psprintf("%s has no column %s", table, quote_identifier(name)),
							  "Add the column again. Or remove the sink, and add it with the "
							  "column in \"exclude\" or \"rename\"."};
	}
	return (Standing){LIVE};
}

/* Of the table that follows the subject: the shadow, if there is one. */
static Standing
working_standing(const EtlSink *sink)
{
	const EtlVersion *head = etl_version_latest(sink->subject);
	const EtlProposal *proposal = sink->pending != 0 ? etl_proposal_find(sink->pending) : NULL;
	const char *problem = etl_sink_table_problem(sink);
	Standing standing;

	if (problem != NULL)
		return (Standing){PAUSED, problem,
						  sink->shadow != NULL
							  ? "Start the resync again, or remove the sink."
							  : "Remove the sink with etl_sink_remove(), and add it again."};
	if (head == NULL || etl_open_drift(head).first_gated != NULL)
		return (Standing){PAUSED, psprintf("the gate of %s is closed", sink->subject),
						  "Correct the source, or have a reviewer run etl_schema_acknowledge()."};
	if (proposal != NULL && etl_pending_step(sink, proposal) != NULL)
		return proposal_standing(proposal);
	standing = outstanding_versions(sink, head->version);
	return standing.status == LIVE ? columns_standing(sink) : standing;
}

/* This one is only as fresh as the stream, and the last look at the source. */
static Standing
replica_standing(const EtlSink *sink)
{
	const EtlReplica *replica = &sink->replica;
	const EtlFeed *feed = etl_feed_find(replica->feed);
	const EtlStream *stream = etl_stream_find(replica->stream);
	const char *hint = "See etl_status(), and " SYNC_HINT;

	if (sink->pending != 0)
		return proposal_standing(etl_proposal_find(sink->pending));
	if (replica->phase == ETL_REPLICA_WANTED && replica->note != NULL)
		return (Standing){PAUSED, psprintf("the source cannot publish it: %s", replica->note),
						  "Correct the source's table."};
	if (replica->phase == ETL_REPLICA_WANTED)
		return (Standing){sink->resync != 0 ? RESYNCING : BACKFILLING,
						  "its rows are being copied, or are about to be", hint};
	if (feed == NULL || feed->error != NULL)
		return (Standing){BEHIND, "the last look at the source failed", hint};
	if (replica->verdicts != NIL || stream == NULL || stream->state == ETL_STREAM_COPYING ||
		stream->state == ETL_STREAM_HELD)
		return (Standing){BEHIND, "its stream is about to start", hint};
	if (stream->state == ETL_STREAM_FLOWING && stream->failing)
		return (Standing){BEHIND, "its apply worker fails, and the server's log says why", hint};

	/* A standby cannot see its primary's workers. */
	if (stream->state == ETL_STREAM_STARTING ||
		(stream->state == ETL_STREAM_FLOWING && !RecoveryInProgress() &&
		 !etl_stream_is_read(stream)))
		return (Standing){BEHIND, "its stream is not being read", hint};
	return (Standing){LIVE};
}

static Standing
sink_standing(const EtlSink *sink)
{
	Standing standing;

	if (sink->replica.feed != NULL)
		return replica_standing(sink);
	standing = working_standing(sink);
	if (sink->shadow == NULL || standing.status == PAUSED)
		return standing;
	return (Standing){RESYNCING, psprintf("it is being rebuilt in %s", sink->shadow),
					  psprintf("Fill that table, and then run SELECT etl_sink_swap(%s);",
							   etl_literal(sink->name))};
}

/* This transaction's own DDL, and what the capture has missed or could not look at yet. */
static Standing
unrecorded_standing(const EtlSink *sink)
{
	const EtlChange *change = NULL;
	ListCell *cell;
	ListCell *item;

	if (etl_subject_is_uri(sink->subject))
		return (Standing){LIVE};
	if (!etl_settings()->watching || !etl_name_is_watched(etl_settings(), sink->subject))
		return (Standing){PAUSED, psprintf("%s is not being watched", sink->subject),
						  "Have a superuser call etl_watch()."};

	/* On a standby, replay can land between reading the history and the catalogs. */
	foreach(cell, RecoveryInProgress() ? NIL : etl_dry_run(NIL, sink->subject)->drafts)
	{
		const EtlDraft *draft = lfirst(cell);

		if (strcmp(draft->version.subject, sink->subject) != 0)
			continue;
		foreach(item, etl_changes_ahead(sink, draft->observation))
		{
			if (change == NULL || ((EtlChange *) lfirst(item))->impact > change->impact)
				change = lfirst(item);
		}
	}
	if (change == NULL || change->impact == ETL_INFORMATIONAL)
		return (Standing){LIVE};
	return (Standing){PAUSED,
					  psprintf("%s has a change that is not recorded yet: %s", sink->subject,
							   etl_change_summary(change)),
					  "If this transaction made it, commit first. Else run etl_schema_monitor()."};
}

/* Having made another table of the sink's name is not enough. */
static bool
may_read_table(const EtlSink *sink)
{
	const EtlRelation *table = etl_relation_describe(etl_relation_by_subject(sink->name), NULL);
	bool is_same_table = table != NULL && etl_scope_of_relation(table->relid) == sink->relation;

	return etl_has_right_over(GetUserId(), ETL_RIGHT_READ, etl_subject_unquoted(sink->name)) ||
		   (is_same_table ? has_privs_of_role(GetUserId(), table->owner)
						  : etl_role_includes(&sink->owner, GetUserId()));
}

static bool
may_read(const EtlSink *sink)
{
	return etl_holder_may_read(etl_history_reader(), sink->subject, sink->shape_version) ||
		   may_read_table(sink);
}

bool
etl_sink_may_load(const EtlSink *sink)
{
	Oid relid = etl_relation_by_subject(sink->name);
	bool is_missing = false;

	return may_read(sink) ||
		   (OidIsValid(relid) &&
			pg_class_aclcheck_ext(relid, GetUserId(), ACL_INSERT, &is_missing) == ACLCHECK_OK);
}

/* The lock is taken only if there is work, so that jobs do not wait for each other. */
static EtlSink *
catch_up(EtlSink *sink, Standing standing)
{
	const char *name = sink->name;

	if (!etl_can_record() || standing.status == LIVE)
		return sink;
	etl_sink_lock(name);
	etl_sink_advance_all(sink = etl_sink_require(name));
	return sink;
}

/* So that its columns stay as the gate found them, until the job's transaction ends. */
static EtlSink *
hold_subject(EtlSink *sink)
{
	Oid relid = etl_relation_by_subject(sink->subject);
	bool is_missing = false;

	if (!OidIsValid(relid) ||
		pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &is_missing) != ACLCHECK_OK)
		return sink;
	LockRelationOid(relid, AccessShareLock);
	return etl_sink_require(sink->name);
}

/*
 * A transaction cannot use a label that it has added itself.  The job would fail
 * on its first such row, and take the label with it, on every try.
 */
static EtlSink *
commit_labels(EtlSink *sink, int32 version)
{
	const char *name = sink->name;

	for (int left = version - sink->version;
		 left > 0 && sink->version < version &&
		 etl_run_worker_task(&(EtlWorkerTask){.sink = name}) == NULL;
		 left--)
	{
		AcceptInvalidationMessages();
		sink = etl_sink_require(name);
	}
	return sink;
}

static Standing
job_standing(EtlSink *sink, const char *name)
{
	Standing standing = working_standing(sink);
	bool had_shadow = sink->shadow != NULL;
	int64 pending = sink->pending;

	if (standing.labels_until != 0 && etl_can_record() && sink->options.auto_apply &&
		!sink->options.enums_as_text)
		sink = commit_labels(sink, standing.labels_until);

	/* The gate's error would undo all work, but trying again may get past a failure. */
	if (standing.status != PAUSED || (pending != 0 && etl_proposal_find(pending)->error != NULL))
	{
		sink = catch_up(sink, standing);
		standing = working_standing(sink);
		if (sink->pending != pending && sink->pending != 0)
			standing = (Standing){PAUSED, cause_of(etl_proposal_find(sink->pending)),
								  "To get its proposal, " SYNC_HINT};
		else if (sink->shadow != NULL && !had_shadow)
			standing = (Standing){PAUSED, "it has to be resynced", "To start that, " SYNC_HINT};
	}
	if (standing.status == LIVE && strcmp(name, sink->name) == 0)
		standing = sink_standing(sink);
	return standing.status == LIVE ? unrecorded_standing(sink) : standing;
}

bool
etl_sink_gate(const char *name)
{
	EtlSink *sink = etl_sink_find(name);
	Standing standing;

	if ((sink == NULL && (sink = etl_sink_of_shadow(name)) == NULL) || !etl_sink_may_load(sink))
		return false;
	standing = sink->replica.feed != NULL ? replica_standing(sink)
										  : job_standing(hold_subject(sink), name);
	if (standing.status != LIVE)
		ereport(ERROR, errcode(ERRCODE_ETL_GATE_CLOSED),
				errmsg("sink %s is %s", sink->name, status_words[standing.status]),
				may_read(sink) ? errdetail("Cause: %s.", standing.reason) : 0,
				errhint("%s", standing.hint));
	return true;
}

static EtlSink *
readable_sink(FunctionCallInfo fcinfo)
{
	EtlSink *sink = etl_sink_find(etl_text_arg(fcinfo, 0, "sink"));

	return sink != NULL && may_read(sink) ? sink : NULL;
}

PG_FUNCTION_INFO_V1(etl_sink_readable);
Datum
etl_sink_readable(PG_FUNCTION_ARGS)
{
	const EtlSink *sink = etl_sink_find(etl_text_arg(fcinfo, 0, "sink"));

	PG_RETURN_BOOL(sink != NULL && may_read_table(sink) &&
				   strcmp(sink->subject, etl_text_arg(fcinfo, 1, "subject")) == 0);
}

PG_FUNCTION_INFO_V1(etl_sink_standing);
Datum
etl_sink_standing(PG_FUNCTION_ARGS)
{
	const EtlSink *sink = readable_sink(fcinfo);
	EtlRows *row = etl_row_begin(fcinfo);
	const EtlVersion *followed;
	XLogRecPtr position;
	const EtlVersion *head;
	Standing standing;
	int64 proposal;

	if (sink == NULL)
		PG_RETURN_NULL();
	standing = sink_standing(sink);
	followed = sink->replica.feed == NULL ? etl_version_get(sink->subject, sink->version) : NULL;
	head = followed != NULL ? etl_version_latest(sink->subject) : NULL;
	position = followed != NULL ? followed->lsn : sink->replica.position;
	etl_rows_add_text(row, status_words[standing.status]);
	etl_rows_add_text(row, standing.reason);
	etl_rows_add(row, LSNGetDatum(position), position == InvalidXLogRecPtr);
	etl_rows_add(row, Int32GetDatum(head != NULL ? head->version : 0), head == NULL);

	/* From the same state as the status, which can be newer than the query's snapshot. */
	proposal = sink->pending != 0 ? sink->pending : sink->resync;
	etl_rows_add(row, Int64GetDatum(proposal), proposal == 0);
	return etl_row_datum(row);
}

PG_FUNCTION_INFO_V1(etl_sink_mapping);
Datum
etl_sink_mapping(PG_FUNCTION_ARGS)
{
	const EtlSink *sink = readable_sink(fcinfo);
	EtlRows *rows = etl_rows_begin(fcinfo);
	const EtlProjection *projection =
		sink != NULL ? etl_project(etl_followed_schema(sink), &sink->options) : NULL;
	ListCell *cell;

	foreach(cell, projection != NULL ? projection->shape->root.children : NIL)
	{
		const EtlField *column = lfirst(cell);

		etl_rows_add_int(rows, column->position);
		etl_rows_add_text(rows, etl_origin(projection, column)->name);
		etl_rows_add_text(rows, column->name);
		etl_rows_add(rows, ObjectIdGetDatum(etl_relation_by_subject(etl_sink_working_table(sink))),
					 false);
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}
