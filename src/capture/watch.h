/* Starting and stopping capture. */
#ifndef ETL_WATCH_H
#define ETL_WATCH_H

/* Warns, and leaves an audit event, if capture is or has been switched off by hand. */
extern void etl_report_capture_gaps(void);

#endif
