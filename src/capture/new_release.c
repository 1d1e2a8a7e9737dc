/*
 * The baseline that a new release takes of what the older one did not record.
 *
 * An update takes it at once.  A restored dump of an older release has had no update, so there
 * it is taken before the first DDL statement, which could else not be judged in full.
 */
#include "postgres.h"

#include "access/xact.h"
#include "capture/dry_run.h"
#include "capture/new_release.h"
#include "capture/triggers.h"
#include "capture/worker.h"
#include "commands/extension.h"
#include "model/errcodes.h"
#include "store/installation.h"
#include "store/keys.h"
#include "store/policies.h"

/*
 * Has a worker take the baseline if that is due.  If it cannot, a production policy refuses the
 * statement.  A restore in one transaction is left alone, as no worker could see its history.
 */
void
etl_require_release_baseline(void)
{
	const char *failure;

	if (creating_extension || !etl_capture_is_on() || !etl_settings()->are_outdated ||
		TransactionIdIsCurrentTransactionId(etl_settings()->xmin) || !etl_can_record() ||
		!etl_key_is_usable())
		return;
	failure = etl_run_worker_task(&(EtlWorkerTask){NIL});
	if (failure != NULL && etl_policy_in_force()->production)
		ereport(ERROR, errcode(ERRCODE_ETL_CAPTURE_FAILED),
				errmsg("etlantic could not take a baseline of this restored database"),
				errdetail("Its history is of an older release, and %s.", failure),
				errhint("Have a superuser call etl_watch()."));
}
