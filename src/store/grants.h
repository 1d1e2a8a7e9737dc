/*
 * Grants, in the table grant_log.  Each gives a role one right over the subjects that a
 * pattern matches.  Nothing here checks the caller's own right.
 */
#ifndef ETL_STORE_GRANTS_H
#define ETL_STORE_GRANTS_H

#include "model/vocabulary.h"
#include "store/role.h"

typedef enum EtlRight
{
	ETL_RIGHT_READ,
	ETL_RIGHT_RECORD,
	ETL_RIGHT_REVIEW,
	ETL_RIGHT_ADMIN,
	ETL_RIGHT_REDACTED,
	ETL_RIGHT_PROPOSE
} EtlRight;

extern const EtlVocabulary etl_rights;

typedef struct EtlGrant
{
	EtlRole grantee;
	EtlRight right;
	const char *subjects; /* a pattern, in canonical form */
} EtlGrant;

/* Only while this is set, by src/exchange/redacted.c, does "redacted" include "read". */
extern bool etl_output_is_masked;

extern bool etl_right_includes(EtlRight right, EtlRight other);
extern List *etl_granted_patterns(Oid role, EtlRight right);
extern bool etl_has_redacted_grant(Oid role);
extern void etl_grant_add(const EtlGrant *grant);
extern void etl_grants_revoke(const EtlGrant *wanted);

#endif
