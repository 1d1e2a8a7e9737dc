/* Running work so that its failure does not end the transaction. */
#ifndef ETL_SUBTRANSACTION_H
#define ETL_SUBTRANSACTION_H

extern ErrorData *etl_try_subtransaction(void (*work)(void *argument), void *argument);
extern void etl_run_and_undo(void (*work)(void *argument), void *argument);

#endif
