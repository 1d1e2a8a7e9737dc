/*
 * Tasks for a background worker: writing that has to last although the caller's transaction is
 * about to fail.
 */
#ifndef ETL_WORKER_H
#define ETL_WORKER_H

/* Every task also records what markers are waiting for. */
typedef struct EtlWorkerTask
{
	List *refusals;
	List *notifications;
	List *subjects;	  /* the names of subjects to compare with their history */
	const char *sink; /* a sink to bring to its subject's next version */

	/* A run, and the version that blocks it. */
	const char *run;
	const char *run_subject;
	int32 run_version;
} EtlWorkerTask;

extern void etl_worker_connect(Oid database);

extern const char *etl_run_worker_task(const EtlWorkerTask *task);

#endif
