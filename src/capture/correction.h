/* Changes that undo a subject's open drift.  The draft must have its open_drift. */
#ifndef ETL_CAPTURE_CORRECTION_H
#define ETL_CAPTURE_CORRECTION_H

#include "capture/draft.h"

extern bool etl_returns_to_baseline(const EtlDraft *draft);
extern bool etl_is_correction(const EtlDraft *draft);
extern void etl_pass_as_correction(EtlDraft *draft);

#endif
