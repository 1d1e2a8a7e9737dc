/* The server's part of a migration's dry run. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/requests.h"
#include "capture/dry_run.h"
#include "server/call.h"

static bool commit_is_forbidden;

static void
on_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_ABORT)
		commit_is_forbidden = false;
	else if (commit_is_forbidden &&
			 (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE))
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
				errmsg("a dry run cannot commit"));
}

/*
 * No statement can take this back, as one could a setting or a deferred trigger.
 * Later callbacks run first, so capture never sees the attempt.
 */
PG_FUNCTION_INFO_V1(etl_forbid_commit);
Datum
etl_forbid_commit(PG_FUNCTION_ARGS)
{
	static bool registered;

	if (!registered)
		RegisterXactCallback(on_transaction, NULL);
	registered = commit_is_forbidden = true;
	PG_RETURN_VOID();
}

/* This reserves the approvals until the transaction ends, and uses none. */
PG_FUNCTION_INFO_V1(etl_pending_clearance);
Datum
etl_pending_clearance(PG_FUNCTION_ARGS)
{
	EtlRows *row = etl_row_begin(fcinfo);
	const EtlPlan *plan;
	const EtlRequest *request;

	if (!commit_is_forbidden)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this transaction is no dry run"),
				errhint("Call etlantic.forbid_commit() first."));
	plan = etl_dry_run(NIL, NULL);
	request = etl_check_approvals(plan->drafts, plan->policy);
	etl_rows_add_bool(row, request != NULL);
	etl_rows_add_bool(row, request != NULL && request->blocked);
	etl_rows_add(row, etl_text_array(request != NULL ? request->remarks : NIL), false);
	return etl_row_datum(row);
}
