/* Makes work in a pre-commit callback obey statement_timeout. */
#ifndef ETL_CAPTURE_COMMIT_TIMER_H
#define ETL_CAPTURE_COMMIT_TIMER_H

extern void etl_within_statement_timeout(void (*work)(void *argument), void *argument);

#endif
