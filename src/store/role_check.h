/*
 * Whether the roles in signed rows still stand for the roles that they did.  Row security
 * trusts that.
 */
#ifndef ETL_STORE_ROLE_CHECK_H
#define ETL_STORE_ROLE_CHECK_H

#include "store/record.h"

/* What the rows so far have said.  It grows with the number of roles. */
typedef struct EtlRoleCheck EtlRoleCheck;

extern EtlRoleCheck *etl_role_check_begin(void);
extern const char *etl_role_check_row(EtlRoleCheck *check, const EtlRecord *record);

#endif
