/* Keeping a dropped table's shape from the next owner of its name. */
#ifndef ETL_CAPTURE_SUCCESSOR_H
#define ETL_CAPTURE_SUCCESSOR_H

#include "capture/draft.h"

extern void etl_conceal_predecessor(EtlDraft *draft);

#endif
