/* Adding to what the transaction's finished statements have done and locked. */
#ifndef ETL_HAZARD_LOG_H
#define ETL_HAZARD_LOG_H

#include "hazard/hazard.h"

extern void etl_log_work(const EtlHazard *hazard);
extern void etl_log_lock(Oid relid, EtlStatementId statement);
extern void etl_log_drop(Oid relid);
extern bool etl_log_has_locks(void);
extern void etl_log_changed_rows(const List *relids, uint64 rows);
extern void etl_log_roll_back(SubTransactionId subtransaction);
extern void etl_log_forget(void);

#endif
