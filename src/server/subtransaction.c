/* Running work so that its failure does not end the transaction. */
#include "postgres.h"

#include "access/xact.h"
#include "server/subtransaction.h"
#include "utils/resowner.h"

/* Returns NULL, or the work's error.  The work is undone unless it succeeds and "keeps" is set. */
static ErrorData *
run_in_subtransaction(void (*work)(void *argument), void *argument, bool keeps)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		work(argument);
		if (keeps)
			ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	if (error != NULL || !keeps)
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;
	return error;
}

/*
 * Runs "work" in a subtransaction, in the caller's memory context.  Returns NULL, or the error
 * after undoing the work.  A cancel, a statement timeout, a deadlock or a serialization failure is
 * raised again.
 */
ErrorData *
etl_try_subtransaction(void (*work)(void *argument), void *argument)
{
	ErrorData *error = run_in_subtransaction(work, argument, true);

	if (error != NULL && (error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
						  ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK))
		ReThrowError(error);
	return error;
}

/*
 * Runs "work" in a subtransaction, in the caller's memory context, and rolls that back.  So it
 * keeps no lock, role or setting.
 */
void
etl_run_and_undo(void (*work)(void *argument), void *argument)
{
	ErrorData *error = run_in_subtransaction(work, argument, false);

	if (error != NULL)
		ReThrowError(error);
}
