/* What all of our background workers have in common. */
#ifndef ETL_SERVER_WORKER_H
#define ETL_SERVER_WORKER_H

#include "postmaster/bgworker.h"

/*
 * Returns the description of a worker that runs a function of this library, may connect to a
 * database, and is not restarted.
 */
static inline BackgroundWorker
etl_describe_worker(const char *name, const char *function)
{
	BackgroundWorker worker = {.bgw_flags =
								   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_RecoveryFinished,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "etlantic"};

	strlcpy(worker.bgw_name, name, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, name, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	return worker;
}

#endif
