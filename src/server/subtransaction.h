/* Running work so that its failure does not end the transaction. */
#ifndef ETL_SUBTRANSACTION_H
#define ETL_SUBTRANSACTION_H

/*
 * Runs "work" in a subtransaction, in the caller's memory.  Gives NULL, or the
 * error after undoing the work.  A cancel, a timeout or a deadlock is raised.
 */
extern ErrorData *etl_try_subtransaction(void (*work)(void *argument), void *argument);

#endif
