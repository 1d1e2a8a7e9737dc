/*
 * A sink's status and its gate.
 *
 * For a sink that a job loads they are worked out from the subject's history, and not from what
 * the last sync stored, so they are right from the moment that a change commits.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "capture/dry_run.h"
#include "capture/worker.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "sink/due.h"
#include "sink/follow.h"
#include "sink/local_writes.h"
#include "sink/replication.h"
#include "sink/status.h"
#include "storage/lmgr.h"
#include "store/reviews.h"
#include "store/rights.h"
#include "store/unverified_sinks.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

static const char *const status_words[] = {"live", "behind", "paused", "resyncing", "backfilling"};

#define SYNC_HINT "CALL etl_sink_sync();"

static const char *
cause_of(const EtlProposal *proposal)
{
	return proposal->error != NULL ? psprintf("%s: %s", proposal->reason, proposal->error)
								   : proposal->reason;
}

static EtlSinkStatus
proposal_status(const EtlProposal *proposal)
{
	const char *id = psprintf(INT64_FORMAT, proposal->id);

	return (EtlSinkStatus){
		ETL_SINK_PAUSED, psprintf("proposal %s is pending: %s", id, cause_of(proposal)),
		proposal->needs_resync
			? psprintf("A reviewer can run SELECT etl_sink_resync(%s);", id)
			: psprintf("A reviewer can run etl_sink_apply(%s), etl_sink_reject(%s) or "
					   "etl_sink_resync(%s).",
					   id, id, id)};
}

/* Returns the status that the versions up to "limit" give the sink, without running any DDL. */
static EtlSinkStatus
outstanding_versions(const EtlSink *sink, int32 limit)
{
	EtlSinkStatus status = {ETL_SINK_LIVE};
	EtlSink ahead = *sink;
	const EtlStep *step;

	while ((step = etl_next_step(&ahead, limit)) != NULL)
	{
		const EtlChange *unsafe = etl_unsafe_change(step);
		ListCell *cell;

		if (unsafe != NULL)
			return (EtlSinkStatus){ETL_SINK_PAUSED,
								   psprintf("version %d of %s needs a decision: %s",
											step->to->version, sink->subject,
											etl_change_summary(unsafe)),
								   "To get its proposal, " SYNC_HINT};
		if (status.kind == ETL_SINK_LIVE && step->changes != NIL)
			status = (EtlSinkStatus){
				ETL_SINK_BEHIND,
				psprintf("version %d of %s is not applied yet", step->to->version, sink->subject),
				"To apply it, " SYNC_HINT};
		foreach(cell, step->changes)
		{
			if (((EtlChange *) lfirst(cell))->kind == ETL_ENUM_CHANGED)
				status.labels_until = step->to->version;
		}
		etl_take_step(&ahead, step);
	}
	return status;
}

/* Returns a paused status if the table has lost a column that it follows. */
static EtlSinkStatus
columns_status(const EtlSink *sink)
{
	const char *table = etl_sink_working_table(sink);
	Oid relid = etl_relation_by_subject(table);
	ListCell *cell;

	foreach(cell, etl_project(etl_followed_schema(sink), &sink->options)->shape->root.children)
	{
		const char *name = ((EtlField *) lfirst(cell))->name;

		if (get_attnum(relid, name) == InvalidAttrNumber)
			return (EtlSinkStatus){ETL_SINK_PAUSED,
								   psprintf("%s has no column %s", table, quote_identifier(name)),
								   "Add the column again. Or remove the sink, and add it with the "
								   "column in \"exclude\" or \"rename\"."};
	}
	return (EtlSinkStatus){ETL_SINK_LIVE};
}

/* Returns the status of the table that follows the subject, which is the shadow if there is one. */
static EtlSinkStatus
working_table_status(const EtlSink *sink)
{
	const EtlVersion *head = etl_version_latest(sink->subject);
	const EtlProposal *proposal = sink->pending != 0 ? etl_proposal_find(sink->pending) : NULL;
	const char *problem = etl_sink_table_problem(sink);
	EtlSinkStatus status;

	if (problem != NULL)
		return (EtlSinkStatus){ETL_SINK_PAUSED, problem,
							   sink->shadow != NULL
								   ? "Start the resync again, or remove the sink."
								   : "Remove the sink with etl_sink_remove(), and add it again."};
	if (head == NULL || etl_open_drift(head).first_gated != NULL)
		return (EtlSinkStatus){
			ETL_SINK_PAUSED, psprintf("the gate of %s is closed", sink->subject),
			"Correct the source, or have a reviewer run etl_schema_acknowledge()."};
	if (proposal != NULL && proposal->status == ETL_PROPOSAL_DUE)
		return (EtlSinkStatus){ETL_SINK_BEHIND,
							   psprintf("proposal " INT64_FORMAT " is due%s%s", proposal->id,
										proposal->error != NULL ? ": " : "",
										proposal->error != NULL ? proposal->error : ""),
							   "Run etlantic sink sync --exec COMMAND."};
	if (proposal != NULL && etl_pending_step(sink, proposal) != NULL)
		return proposal_status(proposal);
	status = outstanding_versions(sink, head->version);
	return status.kind == ETL_SINK_LIVE && !etl_sink_is_outside(sink) ? columns_status(sink)
																	  : status;
}

/* Returns the status of a replicated sink whose stream is healthy. */
static EtlSinkStatus
rows_status(const EtlSink *sink)
{
	EtlUnverified state = etl_unverified(sink->name);

	if (etl_scope_of_relation(etl_relation_by_subject(sink->name)) != sink->relation)
		return (EtlSinkStatus){ETL_SINK_BEHIND, "another table has taken its name here",
							   "To get its proposal, " SYNC_HINT};
	if (state.was_written || etl_may_miss_local_writes(sink))
	{
		EtlSinkStatus status = columns_status(sink);

		return status.kind != ETL_SINK_LIVE
				   ? status
				   : (EtlSinkStatus){ETL_SINK_BEHIND,
									 "it was changed here, and has not been verified since",
									 "To verify it, " SYNC_HINT, .awaits_verification = true};
	}
	if (state.finding.text != NULL)
		return (EtlSinkStatus){ETL_SINK_BEHIND, state.finding.text,
							   "etl_sink_verify() lists them, and a reviewer can run "
							   "etl_sink_repair() or etl_sink_recopy()."};
	return (EtlSinkStatus){ETL_SINK_LIVE};
}

/* Returns the status of a replicated sink, from its apply worker and the last sync. */
static EtlSinkStatus
replica_status(const EtlSink *sink)
{
	const EtlReplica *replica = &sink->replica;
	const EtlSubscription *subscription = etl_subscription_find(replica->subscription);
	const EtlStream *stream = etl_stream_find(replica->stream);
	const char *hint = "See etl_status(), and " SYNC_HINT;
	EtlLag lag = {0};

	if (sink->pending != 0)
		return proposal_status(etl_proposal_find(sink->pending));
	if (replica->phase == ETL_REPLICA_AWAITS_BACKFILL && replica->note != NULL)
		return (EtlSinkStatus){ETL_SINK_PAUSED, psprintf(ETL_REASON_OBSTACLE "%s", replica->note),
							   "Correct that at the source. The backfill then starts by itself."};
	if (replica->phase == ETL_REPLICA_AWAITS_BACKFILL)
		return (EtlSinkStatus){sink->resync != 0 ? ETL_SINK_RESYNCING : ETL_SINK_BACKFILLING,
							   "its rows are being copied, or are about to be", hint};
	if (etl_replication_load_error() != NULL)
		return (EtlSinkStatus){ETL_SINK_BEHIND,
							   "library \"" ETL_REPLICATION_LIBRARY "\" cannot be loaded", hint};
	if (subscription == NULL || subscription->error != NULL)
		return (EtlSinkStatus){ETL_SINK_BEHIND, "the last look at the source failed", hint};
	if (etl_sink_table_problem(sink) != NULL)
		return (EtlSinkStatus){ETL_SINK_PAUSED, etl_sink_table_problem(sink), hint};
	if (replica->choices != NIL || stream == NULL || stream->state == ETL_STREAM_COPYING ||
		stream->state == ETL_STREAM_HELD)
		return (EtlSinkStatus){ETL_SINK_BEHIND, "its stream is about to start", hint};
	if (stream->state == ETL_STREAM_FLOWING && stream->failing)
		return (EtlSinkStatus){ETL_SINK_BEHIND,
							   "its apply worker fails, and the server's log says why", hint};

	if (etl_sink_lag(sink, &lag) && lag.cause != NULL)
		return (EtlSinkStatus){ETL_SINK_BEHIND,
							   psprintf("it lags by %ld s, which is past max_lag: %s",
										(long) ((lag.measured_at - lag.applied_at) / USECS_PER_SEC),
										lag.cause),
							   hint};

	/* A standby cannot see its primary's workers. */
	if (stream->state == ETL_STREAM_STARTING ||
		(stream->state == ETL_STREAM_FLOWING && !RecoveryInProgress() && !stream->active &&
		 !lag.has_worker))
		return (EtlSinkStatus){ETL_SINK_BEHIND, "its stream is not being read", hint};
	return rows_status(sink);
}

/* Returns the sink's status, with a reason and a hint unless it is live.  It changes nothing. */
EtlSinkStatus
etl_sink_status(const EtlSink *sink)
{
	EtlSinkStatus status;

	if (sink->replica.subscription != NULL)
		return replica_status(sink);
	status = working_table_status(sink);
	if (sink->shadow == NULL || status.kind == ETL_SINK_PAUSED)
		return status;
	return (EtlSinkStatus){ETL_SINK_RESYNCING, psprintf("it is being rebuilt in %s", sink->shadow),
						   psprintf("Fill that table, and then run SELECT etl_sink_swap(%s);",
									etl_literal(sink->name))};
}

/*
 * Returns a paused status if the subject has a change that its history lacks: this
 * transaction's own DDL, or one that capture has missed or not looked at yet.
 */
static EtlSinkStatus
unrecorded_status(const EtlSink *sink)
{
	const EtlChange *change = NULL;
	ListCell *cell;
	ListCell *item;

	if (etl_subject_is_uri(sink->subject))
		return (EtlSinkStatus){ETL_SINK_LIVE};
	if (!etl_settings()->watching || !etl_name_is_watched(etl_settings(), sink->subject))
		return (EtlSinkStatus){ETL_SINK_PAUSED, psprintf("%s is not being watched", sink->subject),
							   "Have a superuser call etl_watch()."};

	/* On a standby, replay can land between reading the history and the catalogs. */
	if (RecoveryInProgress())
		return (EtlSinkStatus){ETL_SINK_LIVE};
	foreach(cell, etl_dry_run(NIL, sink->subject)->drafts)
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
		return (EtlSinkStatus){ETL_SINK_LIVE};
	return (EtlSinkStatus){
		ETL_SINK_PAUSED,
		psprintf("%s has a change that is not recorded yet: %s", sink->subject,
				 etl_change_summary(change)),
		"If this transaction made it, commit first. Else run etl_schema_monitor()."};
}

/*
 * Returns whether the current role has the right to read the sink, or owns its table.  Having
 * made another table of the sink's name is not enough.
 */
bool
etl_sink_may_read_table(const EtlSink *sink)
{
	const EtlRelation *table = etl_relation_describe(etl_relation_by_subject(sink->name), NULL);
	bool is_same_table = table != NULL && etl_scope_of_relation(table->relid) == sink->relation;

	return etl_has_right_over(GetUserId(), ETL_RIGHT_READ, etl_subject_unquoted(sink->name)) ||
		   (is_same_table ? has_privs_of_role(GetUserId(), table->owner)
						  : etl_role_includes(&sink->owner, GetUserId()));
}

/*
 * Returns whether the current role may see the sink's state, through its subject or through its
 * own table.
 */
bool
etl_sink_may_read(const EtlSink *sink)
{
	return etl_holder_may_read(etl_history_reader(), sink->subject, sink->shape_version) ||
		   etl_sink_may_read_table(sink);
}

/* Returns whether the current role may see the sink's state, or insert into its table. */
bool
etl_sink_may_load(const EtlSink *sink)
{
	Oid relid = etl_relation_by_subject(sink->name);
	bool is_missing = false;

	return etl_sink_may_read(sink) ||
		   (OidIsValid(relid) &&
			pg_class_aclcheck_ext(relid, GetUserId(), ACL_INSERT, &is_missing) == ACLCHECK_OK);
}

/*
 * Applies the safe changes that are outstanding, and returns the sink after them.  The lock is
 * taken only if there is work, so that jobs do not wait for each other.
 */
static EtlSink *
catch_up(EtlSink *sink, EtlSinkStatus status)
{
	const char *name = sink->name;

	if (!etl_can_record() || status.kind == ETL_SINK_LIVE)
		return sink;
	etl_sink_lock(name);
	etl_sink_advance_all(sink = etl_sink_require(name));
	return sink;
}

/*
 * Locks the subject's table, if the current role may read it, so that its columns stay as the
 * gate found them until the job's transaction ends.  Returns the sink as it is then.
 */
static EtlSink *
lock_subject_table(EtlSink *sink)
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
 * Has a background worker commit the steps up to "version", which add enum labels, and returns
 * the sink after them.  A transaction cannot use a label that it has added itself.  The job
 * would fail on its first such row, and take the label with it, on every try.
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

/*
 * Applies what it safely can, and returns the status of the named table, which is the sink's or
 * its shadow.
 */
static EtlSinkStatus
catch_up_for_job(EtlSink *sink, const char *name)
{
	EtlSinkStatus status = working_table_status(sink);
	bool had_shadow = sink->shadow != NULL;
	int64 pending = sink->pending;

	if (status.labels_until != 0 && etl_can_record() && sink->options.auto_apply &&
		!sink->options.enums_as_text && !etl_sink_is_outside(sink))
		sink = commit_labels(sink, status.labels_until);

	/* The gate's error would undo all work, but trying again may get past a failure. */
	if (status.kind != ETL_SINK_PAUSED ||
		(pending != 0 && etl_proposal_find(pending)->error != NULL))
	{
		sink = catch_up(sink, status);
		status = working_table_status(sink);
		if (sink->pending != pending && etl_sink_has_due_ddl(sink))
			status.reason = "it has DDL to run";
		else if (sink->pending != pending && sink->pending != 0)
			status = (EtlSinkStatus){ETL_SINK_PAUSED, cause_of(etl_proposal_find(sink->pending)),
									 "To get its proposal, " SYNC_HINT};
		else if (sink->shadow != NULL && !had_shadow)
			status = (EtlSinkStatus){ETL_SINK_PAUSED, "it has to be resynced",
									 "To start that, " SYNC_HINT};
	}
	if (status.kind == ETL_SINK_LIVE && strcmp(name, sink->name) == 0)
		status = etl_sink_status(sink);
	return status.kind == ETL_SINK_LIVE ? unrecorded_status(sink) : status;
}

/*
 * If the name is a sink or a shadow table that the current role may load, applies the safe
 * changes that are outstanding, raises an error unless it is then live, and returns true.
 * Otherwise returns false.
 */
bool
etl_check_sink_gate(const char *name)
{
	EtlSink *sink = etl_sink_find(name);
	EtlSinkStatus status;

	if ((sink == NULL && (sink = etl_sink_of_shadow(name)) == NULL) || !etl_sink_may_load(sink))
		return false;
	status = sink->replica.subscription != NULL ? replica_status(sink)
												: catch_up_for_job(lock_subject_table(sink), name);
	if (status.kind != ETL_SINK_LIVE)
		ereport(ERROR, errcode(ERRCODE_ETL_GATE_CLOSED),
				errmsg("sink %s is %s", sink->name, status_words[status.kind]),
				etl_sink_may_read(sink) ? errdetail("Cause: %s.", status.reason) : 0,
				errhint("%s", status.hint));
	return true;
}

/* Returns the word that the view etlantic.sinks shows for a status. */
const char *
etl_sink_status_word(EtlSinkStatusKind kind)
{
	Assert(kind < lengthof(status_words));
	return status_words[kind];
}
