/* Capture at the end of a transaction, just before it commits or is prepared. */
#ifndef ETL_CAPTURE_COMMIT_H
#define ETL_CAPTURE_COMMIT_H

#include "capture/commit_queue.h"

extern void etl_baseline_now(void);
extern void etl_commit_init(void);

#endif
