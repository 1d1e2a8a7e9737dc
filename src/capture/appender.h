/* The background worker that finishes what commits left undone because they did not get a lock. */
#ifndef ETL_CAPTURE_APPENDER_H
#define ETL_CAPTURE_APPENDER_H

extern bool etl_call_appender(void);

#endif
