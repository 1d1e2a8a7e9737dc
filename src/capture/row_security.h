/*
 * How other objects bear on the rows that tables hide: the functions and views that policies use,
 * and the views that read past policies.
 *
 * Only a guarded table counts: one that had row security before this transaction, still has it, and
 * is not new to the role that made the change.  Nothing here locks a user's object.
 */
#ifndef ETL_CAPTURE_ROW_SECURITY_H
#define ETL_CAPTURE_ROW_SECURITY_H

#include "capture/plan.h"

extern bool etl_table_is_guarded(EtlPlan *plan, Oid role, Oid relid);
extern bool etl_policy_uses(EtlPlan *plan, Oid role, const EtlObject *object);
extern bool etl_view_shows_hidden_rows(EtlPlan *plan, Oid role, Oid view);
extern bool etl_view_is_open_to_others(Oid view);

#endif
