/*
 * The steps of a release as JSON: written in a scratch copy, and read where it is submitted.
 *
 * A step has "subject"; "before" and "after", each an observation's text unless the subject is
 * absent; "changes", a change set's text; and "consumers".
 *
 * Anyone can write such JSON.  So the digests are computed from the states, and so are the changes.
 * "changes" can only add to those, with what two states do not show: a hazard, lost rows, a new
 * name.  That lets nothing pass unseen, because releases.c holds a transaction to the list.
 */
#ifndef ETL_CAPTURE_RELEASE_STEPS_H
#define ETL_CAPTURE_RELEASE_STEPS_H

#include "capture/plan.h"
#include "store/releases.h"

extern char *etl_release_steps_json(const EtlPlan *plan);
extern List *etl_release_steps_from_json(const EtlJson *json);
extern const char *etl_release_request(const List *steps);
extern bool etl_change_covers(const EtlChange *listed, const EtlChange *change);
extern List *etl_step_affected_now(const EtlReleaseStep *step);

#endif
