/* Recording how far an outside sink's DDL has run. */
#include "postgres.h"

#include "sink/due.h"
#include "sink/owner.h"
#include "sink/step.h"
#include "store/signing.h"

/* Returns whether the sink waits for its DDL to be run. */
bool
etl_sink_has_due_ddl(const EtlSink *sink)
{
	return sink->pending != 0 && etl_sink_is_outside(sink) &&
		   etl_proposal_find(sink->pending)->status == ETL_PROPOSAL_DUE;
}

/*
 * Stores the proposal as due, and the sink as waiting for it.  The sink has its table's new shape
 * already, and moves to the proposal's version when the last statement has run.
 */
void
etl_make_due(EtlSink *sink, EtlProposal *proposal, List *statements)
{
	Assert(etl_sink_is_outside(sink) && statements != NIL);
	proposal->status = ETL_PROPOSAL_DUE;
	proposal->ddl = etl_script(statements);
	proposal->statements = statements;
	proposal->ran = 0;
	proposal->error = NULL;
	etl_proposal_store(proposal);
	sink->pending = proposal->id;
	etl_sink_store(sink, NULL);
}

/*
 * Records that the due proposal's next statement is about to run.  Returns what is known of an
 * earlier attempt at it, or NULL if this is the first.
 */
const char *
etl_begin_statement(EtlProposal *proposal)
{
	const char *earlier = proposal->error;

	proposal->error =
		psprintf("statement %d was started, and may or may not have run", proposal->ran + 1);
	etl_proposal_store(proposal);
	if (earlier != NULL)
		etl_audit("sink_statement_repeated", proposal->subject, proposal->to_version, NULL,
				  etl_detail("sink", proposal->sink, "proposal",
							 psprintf(INT64_FORMAT, proposal->id), "earlier", earlier, NULL));
	return earlier;
}

/* Gives a proposal whose DDL has all run its next status, and moves the sink past it. */
static void
finish(EtlSink *sink, EtlProposal *proposal)
{
	if (proposal->id != sink->resync)
		proposal->status =
			proposal->decider.name != NULL ? ETL_PROPOSAL_APPLIED : ETL_PROPOSAL_AUTO_APPLIED;
	else if (sink->shadow != NULL)
		proposal->status = ETL_PROPOSAL_PENDING;
	else
	{
		proposal->status = ETL_PROPOSAL_RESYNCED;
		sink->resync = 0;
	}
	etl_proposal_store(proposal);
	sink->pending = 0;
	if (proposal->to_version > sink->version)
		etl_sink_finish_step(
			sink, etl_step_to(sink, etl_version_get(sink->subject, proposal->to_version)), NULL);
	else
		etl_sink_store(sink, NULL);
}

/*
 * Records that the due proposal's statement of this number has run, or else its error.  Returns
 * whether that was the last, so that the sink can go on.
 */
bool
etl_end_statement(EtlSink *sink, EtlProposal *proposal, int32 number, const char *error)
{
	if (number != proposal->ran + 1)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("statement %d of proposal " INT64_FORMAT " is not the one that is due",
					   number, proposal->id),
				errdetail("Statement %d is.", proposal->ran + 1));
	proposal->error = error != NULL ? psprintf("statement %d failed: %s", number, error) : NULL;
	if (error == NULL)
	{
		proposal->statements = list_delete_first(proposal->statements);
		proposal->ran++;
	}
	if (proposal->statements == NIL)
		finish(sink, proposal);
	else
		etl_proposal_store(proposal);
	return proposal->statements == NIL;
}
