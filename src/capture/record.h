/*
 * The last step of a plan: signing and storing judged drafts.  The caller holds the lock that
 * orders the versions of their subjects.
 */
#ifndef ETL_CAPTURE_RECORD_H
#define ETL_CAPTURE_RECORD_H

#include "capture/draft.h"

extern void etl_assume_draft(void *argument);
extern void etl_record_draft(EtlDraft *draft);
extern void etl_end_grace(const EtlVersion *head);
extern void etl_store_shape_and_impact(const EtlDraft *draft);

#endif
