/* Starting and stopping capture. */
#ifndef ETL_CAPTURE_WATCH_H
#define ETL_CAPTURE_WATCH_H

#include "store/settings.h"

extern void etl_report_capture_gaps(void);
extern void etl_note_restore(void);
extern void etl_start_watching(EtlSettings settings);
extern void etl_require_right_to_unwatch(void);
extern void etl_stop_watching(void);

#endif
