/*
 * Who may do what to which subjects.  A superuser may do everything.  Rights come from
 * grants, and the right to read also from owning a subject.
 */
#ifndef ETL_STORE_RIGHTS_H
#define ETL_STORE_RIGHTS_H

#include "store/grants.h"
#include "store/visibility.h"

extern bool etl_has_right_over(Oid role, EtlRight right, const char *pattern);
extern bool etl_has_right(Oid role, EtlRight right, const char *subject);
extern void etl_require_right(EtlRight right, const char *subject);
extern void etl_require_right_discreetly(EtlRight right, const char *subject);
extern void etl_require_right_over(EtlRight right, const char *pattern);
extern void etl_require_some_right(EtlRight right);
extern void etl_require_unredacted(const char *subject);
extern void etl_require_superuser(const char *function);

#endif
