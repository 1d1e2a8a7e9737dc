/* The SQL functions of sinks.  docs/sinks.md lists the rights that each takes. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/reference.h"
#include "executor/spi.h"
#include "inspect/catalog.h"
#include "miscadmin.h"
#include "server/call.h"
#include "sink/decisions.h"
#include "sink/due.h"
#include "sink/follow.h"
#include "sink/manage.h"
#include "sink/properties.h"
#include "sink/status.h"
#include "sink/step.h"
#include "sink/sync.h"
#include "store/rights.h"
#include "store/signing.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/pg_lsn.h"
#include "utils/rls.h"
#include "utils/timestamp.h"

/*
 * etl_sink_add(subject, sink, options) makes a table follow a subject, and creates the table if
 * it is missing.
 */
PG_FUNCTION_INFO_V1(etl_sink_add);
Datum
etl_sink_add(PG_FUNCTION_ARGS)
{
	const char *subject = etl_subject_resolve(etl_text_arg(fcinfo, 0, "subject"));
	const char *name = etl_resolve_sink_table(etl_text_arg(fcinfo, 1, "sink"));
	EtlSinkOptions options;

	etl_require_arg(fcinfo, 2, "options");
	options =
		etl_sink_options_parse(DatumGetCString(DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(2))));
	etl_require_right(ETL_RIGHT_ADMIN, subject);
	etl_prepare_to_write("etl_sink_add");
	etl_add_sink(subject, name, &options);
	PG_RETURN_VOID();
}

/* etl_sink_remove(sink) stops a sink from following.  Its table stays. */
PG_FUNCTION_INFO_V1(etl_sink_remove);
Datum
etl_sink_remove(PG_FUNCTION_ARGS)
{
	const char *name = etl_subject_resolve(etl_text_arg(fcinfo, 0, "sink"));
	const EtlSink *sink = etl_sink_require(name);

	if (!etl_has_right(GetUserId(), ETL_RIGHT_ADMIN, name))
		etl_require_right_discreetly(ETL_RIGHT_ADMIN, sink->subject);
	etl_prepare_to_write("etl_sink_remove");
	etl_remove_sink_by_name(name);
	PG_RETURN_VOID();
}

/*
 * CALL etl_sink_sync() does the outstanding work of all sinks and subscriptions.  It commits as
 * it goes, unless it is called inside a transaction block.
 */
PG_FUNCTION_INFO_V1(etl_sink_sync);
Datum
etl_sink_sync(PG_FUNCTION_ARGS)
{
	bool may_commit = fcinfo->context != NULL && IsA(fcinfo->context, CallContext) &&
					  !castNode(CallContext, fcinfo->context)->atomic && !IsSubTransaction();
	EtlSync sync = {may_commit ? SPI_commit : NULL, {.thorough = true, .may_backfill = true}};

	PreventCommandDuringRecovery("etl_sink_sync()");
	PreventCommandIfReadOnly("etl_sink_sync()");
	SPI_connect_ext(may_commit ? SPI_OPT_NONATOMIC : 0);
	etl_sync_sinks(&sync);
	SPI_finish();
	if (sync.subscriptions.needs_another_sync && !etl_sink_worker_runs())
		etl_start_sink_helper();
	PG_RETURN_VOID();
}

/*
 * Checks that the caller may decide the proposal of the first argument, and that it has this
 * status, and locks its sink.
 */
static EtlPendingProposal
proposal_arg(FunctionCallInfo fcinfo, const char *function, EtlProposalStatus status)
{
	const EtlProposal *proposal;

	etl_require_arg(fcinfo, 0, "id");
	if ((proposal = etl_proposal_find(PG_GETARG_INT64(0))) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("proposal " INT64_FORMAT " does not exist", PG_GETARG_INT64(0)),
				errhint("The view etlantic.sink_proposals lists them."));
	if (!etl_has_right(GetUserId(), ETL_RIGHT_REVIEW, proposal->subject))
		etl_require_right_discreetly(ETL_RIGHT_REVIEW, proposal->sink);
	etl_prepare_to_write(function);
	return etl_lock_proposal(proposal, status);
}

/* etl_sink_apply(id, drop_columns) accepts a pending proposal, and resumes its sink. */
PG_FUNCTION_INFO_V1(etl_sink_apply);
Datum
etl_sink_apply(PG_FUNCTION_ARGS)
{
	EtlPendingProposal pending = proposal_arg(fcinfo, "etl_sink_apply", ETL_PROPOSAL_PENDING);

	etl_require_arg(fcinfo, 1, "drop_columns");
	etl_decide_proposal(pending, PG_GETARG_BOOL(1) ? ETL_CHOICE_APPLY_AND_DROP : ETL_CHOICE_APPLY);
	PG_RETURN_VOID();
}

/* etl_sink_reject(id) declines a pending proposal, and resumes its sink in the old shape. */
PG_FUNCTION_INFO_V1(etl_sink_reject);
Datum
etl_sink_reject(PG_FUNCTION_ARGS)
{
	etl_decide_proposal(proposal_arg(fcinfo, "etl_sink_reject", ETL_PROPOSAL_PENDING),
						ETL_CHOICE_REJECT);
	PG_RETURN_VOID();
}

/*
 * etl_sink_resync(id) starts to rebuild the proposal's sink.  Returns the shadow table that a
 * job has to fill, or NULL if replication fills it.
 */
PG_FUNCTION_INFO_V1(etl_sink_resync);
Datum
etl_sink_resync(PG_FUNCTION_ARGS)
{
	const char *shadow =
		etl_request_resync(proposal_arg(fcinfo, "etl_sink_resync", ETL_PROPOSAL_PENDING));

	if (shadow == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(shadow));
}

/*
 * etl_sink_begin(id) records that a due proposal's next statement is about to run.  Returns its
 * number, its text, and what is known of an earlier attempt at it.
 */
PG_FUNCTION_INFO_V1(etl_sink_begin);
Datum
etl_sink_begin(PG_FUNCTION_ARGS)
{
	EtlProposal *proposal = proposal_arg(fcinfo, "etl_sink_begin", ETL_PROPOSAL_DUE).proposal;
	EtlRows *row = etl_row_begin(fcinfo);

	/* The statement runs elsewhere, and so outlasts a crash that would undo this record. */
	ForceSyncCommit();
	etl_rows_add_int(row, proposal->ran + 1);
	etl_rows_add_text(row, psprintf("%s;", (char *) linitial(proposal->statements)));
	etl_rows_add_text(row, etl_begin_statement(proposal));
	return etl_row_datum(row);
}

/* etl_sink_end(id, number, error) records that a due statement has run, or why it failed. */
PG_FUNCTION_INFO_V1(etl_sink_end);
Datum
etl_sink_end(PG_FUNCTION_ARGS)
{
	EtlPendingProposal due = proposal_arg(fcinfo, "etl_sink_end", ETL_PROPOSAL_DUE);

	etl_require_arg(fcinfo, 1, "number");
	if (etl_end_statement(due.sink, due.proposal, PG_GETARG_INT32(1),
						  etl_optional_text_arg(fcinfo, 2)))
		etl_sink_advance_all(due.sink);
	PG_RETURN_VOID();
}

/* Swapping replaces every row, so it takes a role that could do so by hand, or a reviewer. */
static void
require_right_to_swap(const EtlSink *sink)
{
	Oid relid = etl_relation_by_subject(sink->name);
	AclMode rights = OidIsValid(relid)
						 ? pg_class_aclmask(relid, GetUserId(),
											ACL_INSERT | ACL_DELETE | ACL_TRUNCATE, ACLMASK_ALL)
						 : 0;

	if (OidIsValid(relid) && check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		rights &= ~ACL_DELETE;
	if (((rights & ACL_INSERT) == 0 || (rights & (ACL_DELETE | ACL_TRUNCATE)) == 0) &&
		!etl_has_right(GetUserId(), ETL_RIGHT_REVIEW, sink->subject))
		etl_require_right(ETL_RIGHT_REVIEW, sink->name);
}

/* etl_sink_swap(sink, allow_empty) puts a sink's filled shadow table in its place. */
PG_FUNCTION_INFO_V1(etl_sink_swap);
Datum
etl_sink_swap(PG_FUNCTION_ARGS)
{
	const char *name = etl_subject_resolve(etl_text_arg(fcinfo, 0, "sink"));

	etl_require_arg(fcinfo, 1, "allow_empty");
	require_right_to_swap(etl_sink_require(name));
	etl_prepare_to_write("etl_sink_swap");
	etl_swap_in_shadow(name, PG_GETARG_BOOL(1));
	PG_RETURN_VOID();
}

/*
 * Returns the sink that the first argument names, or NULL if there is none that the caller may
 * read.
 */
static EtlSink *
readable_sink(FunctionCallInfo fcinfo)
{
	EtlSink *sink = etl_sink_find(etl_text_arg(fcinfo, 0, "sink"));

	return sink != NULL && etl_sink_may_read(sink) ? sink : NULL;
}

/*
 * etlantic.sink_readable(sink, subject), for the row security of the sinks' logs.  Returns
 * whether the sink follows that subject, and the caller has the right to read it through its
 * own table.
 */
PG_FUNCTION_INFO_V1(etl_sink_readable);
Datum
etl_sink_readable(PG_FUNCTION_ARGS)
{
	const EtlSink *sink = etl_sink_find(etl_text_arg(fcinfo, 0, "sink"));

	PG_RETURN_BOOL(sink != NULL && etl_sink_may_read_table(sink) &&
				   strcmp(sink->subject, etl_text_arg(fcinfo, 1, "subject")) == 0);
}

/*
 * etlantic.sink_state(sink), for the view etlantic.sinks.  Returns the sink's status, the
 * reason for it, its position, its subject's latest version and its open proposal; or NULL if
 * the caller may not read the sink.
 */
PG_FUNCTION_INFO_V1(etl_sink_standing);
Datum
etl_sink_standing(PG_FUNCTION_ARGS)
{
	const EtlSink *sink = readable_sink(fcinfo);
	EtlRows *row = etl_row_begin(fcinfo);
	const EtlVersion *followed;
	XLogRecPtr position;
	const EtlVersion *head;
	EtlSinkStatus status;
	int64 proposal;

	if (sink == NULL)
		PG_RETURN_NULL();
	status = etl_sink_status(sink);
	followed =
		sink->replica.subscription == NULL ? etl_version_get(sink->subject, sink->version) : NULL;
	head = followed != NULL ? etl_version_latest(sink->subject) : NULL;
	position = followed != NULL ? followed->lsn : sink->replica.position;
	etl_rows_add_text(row, etl_sink_status_word(status.kind));
	etl_rows_add_text(row, status.reason);
	etl_rows_add(row, LSNGetDatum(position), position == InvalidXLogRecPtr);
	etl_rows_add(row, Int32GetDatum(head != NULL ? head->version : 0), head == NULL);

	/* From the same state as the status, which can be newer than the query's snapshot. */
	proposal = sink->pending != 0 ? sink->pending : sink->resync;
	etl_rows_add(row, Int64GetDatum(proposal), proposal == 0);
	return etl_row_datum(row);
}

/*
 * etlantic.sink_lag(sink), for the view etlantic.sinks.  Returns how far the sink's stream is
 * behind, and the time up to which it has the source's commits; or NULL if it has no stream.
 */
PG_FUNCTION_INFO_V1(etl_sink_lag_row);
Datum
etl_sink_lag_row(PG_FUNCTION_ARGS)
{
	const EtlSink *sink = readable_sink(fcinfo);
	EtlRows *row = etl_row_begin(fcinfo);
	EtlLag lag;

	if (sink == NULL || !etl_sink_lag(sink, &lag))
		PG_RETURN_NULL();
	etl_rows_add(row,
				 DirectFunctionCall2(timestamp_mi, TimestampTzGetDatum(lag.measured_at),
									 TimestampTzGetDatum(lag.applied_at)),
				 false);
	etl_rows_add(row, TimestampTzGetDatum(lag.applied_at), false);
	return etl_row_datum(row);
}

/*
 * etlantic.sink_mapping(sink), for the view etlantic.sink_columns.  Returns a row for each
 * column that the sink takes from its subject, with its name in both.
 */
PG_FUNCTION_INFO_V1(etl_sink_mapping);
Datum
etl_sink_mapping(PG_FUNCTION_ARGS)
{
	const EtlSink *sink = readable_sink(fcinfo);
	EtlRows *rows = etl_rows_begin(fcinfo);
	const EtlProjection *projection;
	ListCell *cell;

	if (sink == NULL)
		return (Datum) 0;
	projection = etl_project(etl_followed_schema(sink), &sink->options);
	foreach(cell, projection->shape->root.children)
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

/*
 * etlantic.policy_clauses(policy, alias) returns a row security policy's USING and WITH CHECK
 * clauses, written for a table of that name; or NULL if there is no such policy.
 */
PG_FUNCTION_INFO_V1(etl_policy_clauses);
Datum
etl_policy_clauses(PG_FUNCTION_ARGS)
{
	const char *clauses = etl_deparse_policy(PG_GETARG_OID(0), etl_text_arg(fcinfo, 1, "alias"));

	if (clauses == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(clauses));
}
