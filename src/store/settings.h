/* What etl_watch() was told.  The table is setting_log, whose latest row counts. */
#ifndef ETL_SETTINGS_H
#define ETL_SETTINGS_H

#include "store/policies.h"

#define ETL_DEFAULT_ENVIRONMENT "default"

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

	/* An older release stored them, so no baseline of what it did not record has been taken. */
	bool are_outdated;
	TransactionId xmin; /* of their row */
} EtlSettings;

extern const EtlSettings *etl_settings(void);

extern void etl_settings_store(const EtlSettings *settings);
extern bool etl_settings_renew(void);

extern bool etl_name_is_watched(const EtlSettings *settings, const char *subject);
extern bool etl_name_is_scratch(const char *unquoted);

#endif
