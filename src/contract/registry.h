/*
 * Stored contracts and versions, as the current role may see them.  A contract that a role may not
 * see is in force all the same.  Nothing here raises an error for a missing right.
 */
#ifndef ETL_REGISTRY_H
#define ETL_REGISTRY_H

#include "contract/promises.h"
#include "store/contracts.h"
#include "store/reviews.h"

#define ETL_HIDDEN_CONTRACT "The contract dates from another role's table, and is not shown."

extern bool etl_contract_is_visible(const EtlContract *contract);
extern EtlObservation *etl_visible_promise(const char *subject);
extern EtlComparison *etl_contract_compare(const EtlContract *contract, EtlObservation *actual);
extern EtlObservation *etl_visible_version(const char *subject, int32 number);
extern int32 etl_latest_number(const char *subject);
extern void etl_reject_unknown_subject(const char *subject) pg_attribute_noreturn();
extern EtlObservation *etl_without_identity(const EtlObservation *observation);

#endif
