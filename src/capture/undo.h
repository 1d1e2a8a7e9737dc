/*
 * Undo: a transaction that the policy would refuse passes if it only takes back what its role has
 * just done, and loses nothing.  It is all or nothing, so that a request's id never depends on it.
 */
#ifndef ETL_CAPTURE_UNDO_H
#define ETL_CAPTURE_UNDO_H

#include "capture/draft.h"

extern bool etl_pass_as_undo(const List *drafts, const EtlPolicy *policy);
extern void etl_report_undo(const List *drafts);

#endif
