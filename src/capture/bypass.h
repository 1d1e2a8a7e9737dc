/*
 * The ways past a guarded table's row security: views, rules and SECURITY DEFINER functions, which
 * work with their owner's rights for whoever may use them.
 */
#ifndef ETL_CAPTURE_BYPASS_H
#define ETL_CAPTURE_BYPASS_H

#include "capture/plan.h"

extern bool etl_may_bypass_row_security(const EtlObject *object);
extern List *etl_tables_opened_by(EtlPlan *plan, Oid role, const EtlObject *object,
								  bool is_granted);

#endif
