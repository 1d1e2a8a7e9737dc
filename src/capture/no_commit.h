/* Transactions that are dry runs, and so must not commit. */
#ifndef ETL_CAPTURE_NO_COMMIT_H
#define ETL_CAPTURE_NO_COMMIT_H

extern void etl_make_dry_run(void);
extern bool etl_is_dry_run(void);
extern void etl_no_commit_init(void);

#endif
