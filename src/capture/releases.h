/*
 * Whether a transaction is a part of an approved release.
 *
 * It is if it takes each of its subjects from the state before an unused step to the state after
 * that or a later one, and those steps list each of its gated changes.  Whether the approval counts
 * is for requests.c to say.
 */
#ifndef ETL_CAPTURE_RELEASES_H
#define ETL_CAPTURE_RELEASES_H

#include "capture/draft.h"
#include "store/approvals.h"
#include "store/releases.h"

/* An approval of a release, and the steps of it that some drafts take. */
typedef struct EtlReleaseMatch
{
	EtlApproval *approval;
	List *steps; /* all of the release's */
	List *drafts;
	List *spans; /* for each draft, the list of its steps */
} EtlReleaseMatch;

extern List *etl_release_matches(const List *drafts, List **remarks);
extern void etl_release_spend(const EtlReleaseMatch *match);
extern bool etl_release_may_cover(const EtlApproval *approval, const char *subject,
								  const EtlChange *change);

#endif
