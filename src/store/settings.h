/* What etl_watch() was told, and the policy in force. */
#ifndef ETL_SETTINGS_H
#define ETL_SETTINGS_H

#include "policy/policy.h"

typedef struct EtlSettings
{
	bool stored; /* false until the first etl_watch(), as in a schema-only copy */
	bool watching;
	List *include;
	List *exclude;
	const char *profile;
	const char *environment;
	int64 triggers;
	int64 trigger_xmin;
} EtlSettings;

/* Cached.  Without stored settings, the defaults. */
extern const EtlSettings *etl_settings(void);
extern const EtlPolicy *etl_policy_in_force(void);

/* The caller holds the administration lock. */
extern void etl_settings_store(const EtlSettings *settings);

/* The latest revision of a profile's policy; an error if there is no such profile. */
extern EtlPolicy *etl_policy_load(const char *profile);

/* Whether the settings let a local name be a subject. */
extern bool etl_name_is_watched(const EtlSettings *settings, const char *subject);
extern bool etl_name_is_scratch(const char *unquoted);

#endif
