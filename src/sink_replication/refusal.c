/*
 * Holding a table whose row the destination refuses.
 *
 * The apply worker would log the error, exit, and meet the same row again.  The
 * log is the one place where an extension hears of that error.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "sink/follow.h"
#include "sink_replication/apply.h"
#include "sink_replication/replica.h"
#include "utils/memutils.h"

static emit_log_hook_type previous_hook;

/* Those say nothing of the row, and the next worker may well get past them. */
static bool
is_passing(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_SYSTEM_ERROR ||
		   sqlstate == ERRCODE_LOCK_NOT_AVAILABLE;
}

static void
hold(EtlSink *sink, void *error)
{
	EtlProposal *proposal;

	if (sink->pending != 0 && !etl_replica_waits_because(sink, ETL_REASON_REFUSED_ROW))
	{
		etl_proposal_close(sink->pending, ETL_PROPOSAL_SUPERSEDED);
		sink->pending = 0;
	}
	proposal = etl_replica_proposal(sink, NULL);
	proposal->reason = ETL_REASON_REFUSED_ROW;
	proposal->error = etl_describe_error(error);
	etl_replica_pause(sink, proposal, ETL_REPLICA_HELD);
}

/* Outside a transaction, an error is logged only by the handler that is about to exit. */
static void
on_log(ErrorData *message)
{
	const char *table = etl_table_in_hand();
	ErrorData *error;

	if (message->elevel != ERROR || table == NULL || IsTransactionOrTransactionBlock() ||
		is_passing(message->sqlerrcode))
	{
		if (previous_hook != NULL)
			previous_hook(message);
		return;
	}
	emit_log_hook = previous_hook;
	MemoryContextSwitchTo(TopMemoryContext);
	error = CopyErrorData();
	EmitErrorReport();
	FlushErrorState();

	/* Whoever has a lock that we need may be waiting for us to exit. */
	InterruptHoldoffCount = 0;
	etl_stop_stream(table, hold, error);
}

void
etl_watch_for_refusals(void)
{
	previous_hook = emit_log_hook;
	emit_log_hook = on_log;
}
