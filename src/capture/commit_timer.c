/* The statement's timer at commit. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/commit_timer.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

/*
 * The server stops the statement's timer before it commits.  Starts it again for the time that was
 * left, and returns whether it did.
 *
 * If none is left, the timer was not running when it would have struck: the limit was lifted
 * meanwhile, or the time went into deferred triggers, which the server does not time.  That is no
 * reason to cancel, so the work then gets a whole timeout.
 */
static bool
resume_statement_timer(void)
{
	if (StatementTimeout <= 0 || MyBackendType != B_BACKEND ||
		get_timeout_active(STATEMENT_TIMEOUT))
		return false;
	if (get_timeout_start_time(STATEMENT_TIMEOUT) >= GetCurrentStatementStartTimestamp() &&
		get_timeout_finish_time(STATEMENT_TIMEOUT) > GetCurrentTimestamp())
		enable_timeout_at(STATEMENT_TIMEOUT, get_timeout_finish_time(STATEMENT_TIMEOUT));
	else
		enable_timeout_after(STATEMENT_TIMEOUT, StatementTimeout);
	return true;
}

/* Runs "work", which is cancelled when the committing statement's time is up. */
void
etl_within_statement_timeout(void (*work)(void *argument), void *argument)
{
	bool is_timed = resume_statement_timer();

	PG_TRY();
	{
		work(argument);
	}
	PG_FINALLY();
	{
		if (is_timed)
			disable_timeout(STATEMENT_TIMEOUT, true);
	}
	PG_END_TRY();

	/* A timeout that has just struck must end this transaction, and not the next statement. */
	CHECK_FOR_INTERRUPTS();
}
