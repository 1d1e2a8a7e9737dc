/*
 * Submitted releases, in release_log, and how far their approvals are used, in release_use_log.
 *
 * A release is a list of steps, each of which takes one subject from one state to the next.  Its id
 * is a request id, and is approved like any other.  Releases are never pruned, so a state is kept
 * only as its digest, and changes without their secrets.  Nothing here checks a right.
 */
#ifndef ETL_STORE_RELEASES_H
#define ETL_STORE_RELEASES_H

#include "model/map.h"
#include "store/versions.h"

typedef struct EtlReleaseStep
{
	int32 number; /* its place in the release, from 1 */
	const char *subject;
	EtlHash before; /* digests; all zeros while the subject is absent */
	EtlHash after;
	List *changes;	 /* hazards are among them */
	List *consumers; /* as the submission found them */
} EtlReleaseStep;

extern void etl_release_store(const char *request, const List *steps);
extern List *etl_release_steps(const char *request);
extern bool etl_releases_exist(void);
extern List *etl_releases_starting_at(const char *subject, const EtlHash *digest);
extern EtlMap *etl_release_progress(int64 approval);
extern bool etl_step_is_used(EtlMap *progress, const EtlReleaseStep *step);
extern void etl_release_use(int64 approval, const EtlReleaseStep *last);

#endif
