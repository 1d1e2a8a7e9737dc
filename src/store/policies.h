/*
 * Policies. policy_log has each profile's revisions, numbered from 1, and the latest counts.
 * Nothing here checks a right.
 */
#ifndef ETL_STORE_POLICIES_H
#define ETL_STORE_POLICIES_H

#include "policy/policy.h"

extern const char *etl_policy_document(const char *profile, int32 *revision);
extern EtlPolicy *etl_policy_load(const char *profile);
extern const EtlPolicy *etl_policy_in_force(void);
extern int32 etl_policy_store(const char *profile, const char *json);
extern bool etl_policy_is_in_force(const char *profile, int64 revision);

#endif
