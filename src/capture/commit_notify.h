/* The notifications of a commit. */
#ifndef ETL_CAPTURE_COMMIT_NOTIFY_H
#define ETL_CAPTURE_COMMIT_NOTIFY_H

extern void etl_mark_queued_notifications(void);
extern void etl_send_notifications(void);

#endif
