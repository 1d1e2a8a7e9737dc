/* Writing that has to last although the caller's transaction is about to fail. */
#ifndef ETL_WORKER_H
#define ETL_WORKER_H

/* Every errand also records what markers are waiting for. */
typedef struct EtlWorkerTask
{
	List *refusals;
	List *notifications;
	const char *survey; /* a subject to compare with its history */
	const char *sink;	/* one to bring to its subject's next version */

	/* A run, and the version that blocks it. */
	const char *run;
	const char *run_subject;
	int32 run_version;
} EtlWorkerTask;

/*
 * Has a background worker do it, and waits a few seconds at most.  Gives NULL
 * once it has committed, or the cause.  It fails under the capture lock.
 */
extern const char *etl_run_worker_task(const EtlWorkerTask *errand);

#endif
