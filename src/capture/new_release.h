/* The baseline that a new release takes of what the older one did not record. */
#ifndef ETL_CAPTURE_NEW_RELEASE_H
#define ETL_CAPTURE_NEW_RELEASE_H

extern void etl_require_release_baseline(void);

#endif
