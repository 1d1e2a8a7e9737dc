/* What people decide: etl_sink_apply(), _reject(), _resync(), and the job's etl_sink_swap(). */
#include "postgres.h"

#include "capture/reference.h"
#include "miscadmin.h"
#include "server/call.h"
#include "sink/follow.h"
#include "sink/naming.h"
#include "sink/rejection.h"
#include "sink_replication/replica.h"
#include "sink/resync.h"
#include "sink/standing.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rls.h"

typedef struct Case
{
	EtlSink *sink;
	EtlProposal *proposal;
} Case;

static Case
open_case(FunctionCallInfo fcinfo, const char *function)
{
	EtlProposal *proposal;
	EtlSink *sink;
	int64 id;

	etl_require_arg(fcinfo, 0, "id");
	id = PG_GETARG_INT64(0);
	if ((proposal = etl_proposal_find(id)) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("proposal " INT64_FORMAT " does not exist", id),
				errhint("The view etlantic.sink_proposals lists them."));
	if (!etl_has_right(GetUserId(), ETL_RIGHT_REVIEW, proposal->subject))
		etl_require_right_discreetly(ETL_RIGHT_REVIEW, proposal->sink);
	etl_prepare_to_write(function);
	etl_sink_lock(proposal->sink);
	proposal = etl_proposal_find(id);
	sink = etl_sink_find(proposal->sink);
	if (proposal->status != ETL_PROPOSAL_PENDING || sink == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("proposal " INT64_FORMAT " is %s, and not pending", id,
					   etl_proposal_statuses.words[proposal->status]));
	return (Case){sink, proposal};
}

static void report_out_of_date(const Case *evaluation, const char *cause) pg_attribute_noreturn();

static void
report_out_of_date(const Case *evaluation, const char *cause)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("proposal " INT64_FORMAT " is out of date", evaluation->proposal->id),
			errdetail("%s", cause), errhint("CALL etl_sink_sync(), and look at the sink again."));
}

static EtlStep *
step_of(const Case *evaluation)
{
	EtlStep *step;

	if (evaluation->proposal->id == evaluation->sink->resync)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the resync of proposal " INT64_FORMAT " has begun", evaluation->proposal->id),
			errhint("Fill %s, and then run SELECT etl_sink_swap(%s);", evaluation->sink->shadow,
					etl_literal(evaluation->sink->name)));
	if ((step = etl_pending_step(evaluation->sink, evaluation->proposal)) == NULL)
		report_out_of_date(evaluation, "The subject has returned, or its gate has closed.");
	return step;
}

/* The versions that queued up behind the decision are taken at once. */
static void
conclude(const Case *evaluation, EtlProposalStatus status, const EtlStep *step,
		 const EtlSinkDecision *decision)
{
	EtlProposal *proposal = evaluation->proposal;

	proposal->status = status;
	proposal->error = NULL;
	etl_proposal_store(proposal);
	etl_audit(
		psprintf("sink_%s", etl_proposal_statuses.words[status]), proposal->subject,
		proposal->to_version, NULL,
		etl_detail("sink", proposal->sink, "proposal", psprintf(INT64_FORMAT, proposal->id), NULL));
	etl_sink_settle(evaluation->sink, step, decision);
	etl_sink_advance_all(evaluation->sink);
}

static void
apply(Case evaluation, bool drop_columns)
{
	const EtlStep *step = step_of(&evaluation);
	EtlSinkDecision decision = {.version = step->to->version, .decider = etl_actor(GetUserId())};
	EtlSink *sink = evaluation.sink;
	EtlImpersonation impersonation;
	const EtlTable *table;
	EtlSinkDdl ddl;

	impersonation = etl_become_owner(sink);
	table = etl_table_open(etl_sink_working_table(sink));
	ddl = etl_ddl_alter(sink, step, table, ETL_KEEP_COLUMNS);
	if (ddl.needs_resync)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("proposal " INT64_FORMAT " cannot be applied: %s", evaluation.proposal->id,
					   ddl.doubt),
				errhint("Run SELECT etl_sink_resync(" INT64_FORMAT ");", evaluation.proposal->id));

	/* What runs is what the person was shown. */
	if (!etl_same_text(etl_script(ddl.statements), evaluation.proposal->ddl))
		report_out_of_date(&evaluation, "The sink or its source has changed, and so has the DDL.");
	if (drop_columns)
		ddl = etl_ddl_alter(sink, step, table, ETL_DROP_COLUMNS);
	decision.before = table->observation->digest;
	decision.after = etl_sink_run(sink, table, &ddl);
	etl_unbecome(impersonation);

	evaluation.proposal->ddl = etl_script(ddl.statements);
	conclude(&evaluation, ETL_PROPOSAL_APPLIED, step, sink->shadow == NULL ? &decision : NULL);
}

PG_FUNCTION_INFO_V1(etl_sink_apply);
Datum
etl_sink_apply(PG_FUNCTION_ARGS)
{
	Case evaluation = open_case(fcinfo, "etl_sink_apply");

	etl_require_arg(fcinfo, 1, "drop_columns");
	if (evaluation.sink->replica.feed != NULL)
		etl_replica_decide(evaluation.sink, evaluation.proposal,
						   PG_GETARG_BOOL(1) ? ETL_APPLY_DROPPING : ETL_APPLY);
	else
		apply(evaluation, PG_GETARG_BOOL(1));
	PG_RETURN_VOID();
}

static void
reject(Case evaluation)
{
	EtlStep *step = step_of(&evaluation);
	EtlImpersonation impersonation = etl_become_owner(evaluation.sink);
	const char *obstacle = etl_keep_old_shape(
		evaluation.sink, step, etl_table_open(etl_sink_working_table(evaluation.sink)));

	if (obstacle != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s cannot carry on in its old shape", evaluation.sink->name),
				errdetail("%s", obstacle),
				errhint("%s", evaluation.proposal->needs_resync
								  ? "Resync the sink."
								  : "Apply the proposal, or resync the sink."));
	etl_unbecome(impersonation);
	conclude(&evaluation, ETL_PROPOSAL_REJECTED, step, NULL);
}

PG_FUNCTION_INFO_V1(etl_sink_reject);
Datum
etl_sink_reject(PG_FUNCTION_ARGS)
{
	Case evaluation = open_case(fcinfo, "etl_sink_reject");

	if (evaluation.sink->replica.feed != NULL)
		etl_replica_decide(evaluation.sink, evaluation.proposal, ETL_REJECT);
	else
		reject(evaluation);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(etl_sink_resync);
Datum
etl_sink_resync(PG_FUNCTION_ARGS)
{
	Case evaluation = open_case(fcinfo, "etl_sink_resync");

	if (evaluation.sink->replica.feed != NULL)
	{
		etl_replica_resync(evaluation.sink, evaluation.proposal);
		PG_RETURN_NULL();
	}
	evaluation.sink->sponsor = etl_actor(GetUserId());
	etl_resync_begin(evaluation.sink);
	PG_RETURN_TEXT_P(cstring_to_text(etl_table_sql(evaluation.sink->shadow)));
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

PG_FUNCTION_INFO_V1(etl_sink_swap);
Datum
etl_sink_swap(PG_FUNCTION_ARGS)
{
	const char *name = etl_subject_resolve(etl_text_arg(fcinfo, 0, "sink"));
	EtlSink *sink;

	etl_require_arg(fcinfo, 1, "allow_empty");
	require_right_to_swap(etl_sink_require(name));
	etl_prepare_to_write("etl_sink_swap");
	etl_sink_lock(name);
	sink = etl_sink_require(name);
	if (sink->shadow == NULL || sink->replica.feed != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s has no shadow table", name),
				errhint("etl_sink_resync() makes one."));
	etl_sink_gate(sink->shadow);
	etl_resync_swap(etl_sink_require(name), PG_GETARG_BOOL(1));
	PG_RETURN_VOID();
}
