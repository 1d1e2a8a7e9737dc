/* The setting etlantic.dry_run, and the stronger form of it that no statement can take back. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/no_commit.h"
#include "storage/ipc.h"
#include "utils/guc.h"

static bool setting_is_on;
static bool is_irrevocable;

/* Makes the commit of this transaction fail, whatever it does from now on. */
void
etl_make_dry_run(void)
{
	is_irrevocable = true;
}

/* Returns whether this transaction is a dry run, by the setting or by etl_make_dry_run(). */
bool
etl_is_dry_run(void)
{
	return is_irrevocable || setting_is_on;
}

/*
 * Under the setting, a transaction that wrote nothing may end either way.  Otherwise a session that
 * has it from the start could neither log in nor remove its temporary tables.
 */
static void
on_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_ABORT)
		is_irrevocable = false;
	else if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		return;
	else if (is_irrevocable || (setting_is_on && !proc_exit_inprogress &&
								TransactionIdIsValid(GetTopTransactionIdIfAny())))
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
				errmsg("a dry run cannot commit"),
				is_irrevocable ? 0 : errdetail("The setting etlantic.dry_run is on."));
}

/*
 * Defines the setting, and registers the callback.  Later callbacks run first, so call this after
 * etl_commit_init(): capture then never sees the attempt.
 */
void
etl_no_commit_init(void)
{
	DefineCustomBoolVariable(
		"etlantic.dry_run",
		"Lets statements run that the policy will refuse, and forbids the commit.", NULL,
		&setting_is_on, false, PGC_USERSET, GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, NULL,
		NULL);
	RegisterXactCallback(on_transaction, NULL);
}
