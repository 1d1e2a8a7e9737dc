/*
 * Changes that capture missed, and that a later transaction's draft would put down to its author.
 * Only a worker sees the catalogs without that transaction, so it records them first.
 */
#ifndef ETL_CAPTURE_MISSED_H
#define ETL_CAPTURE_MISSED_H

#include "capture/plan.h"

extern List *etl_drafts_in_doubt(EtlPlan *plan);
extern bool etl_record_missed_changes(const List *drafts);

#endif
