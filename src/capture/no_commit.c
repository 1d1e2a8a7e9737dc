/* The setting etlantic.dry_run, and the stronger form of it that no statement can take back. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/no_commit.h"
#include "storage/ipc.h"
#include "utils/guc.h"

static bool setting_is_on;
static bool setting_is_defined;
static bool is_irrevocable;

/* The outermost subtransaction that switched the setting off after something was written. */
static SubTransactionId switched_off_in;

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
	return is_irrevocable || setting_is_on || switched_off_in != InvalidSubTransactionId;
}

/* Keeps a dry run one, also after RESET ALL or the end of a function that has the setting. */
static void
on_assignment(bool value, void *extra)
{
	if (setting_is_defined && setting_is_on && !value && IsTransactionState() &&
		TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
		switched_off_in == InvalidSubTransactionId)
		switched_off_in = GetCurrentSubTransactionId();
}

/* A rollback either undoes what ran under the setting, or brings the setting back. */
static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && switched_off_in >= id)
		switched_off_in = InvalidSubTransactionId;
}

/*
 * Under the setting, a transaction that wrote nothing may end either way.  Otherwise a session that
 * has it from the start could neither log in nor remove its temporary tables.
 */
static void
on_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_ABORT || event == XACT_EVENT_COMMIT)
	{
		is_irrevocable = false;
		switched_off_in = InvalidSubTransactionId;
	}
	else if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		return;
	else if (is_irrevocable || (etl_is_dry_run() && !proc_exit_inprogress &&
								TransactionIdIsValid(GetTopTransactionIdIfAny())))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
			errmsg("a dry run cannot commit"),
			is_irrevocable
				? 0
				: errdetail(
					  "The setting etlantic.dry_run is on, or was earlier in this transaction."));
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
		&setting_is_on, false, PGC_USERSET, GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL,
		on_assignment, NULL);
	setting_is_defined = true;
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}
