/* The two event triggers.  They load the library, and tell it where statements begin and end. */
#ifndef ETL_TRIGGERS_H
#define ETL_TRIGGERS_H

#include "store/settings.h"

typedef struct EtlTriggers
{
	bool exist;
	bool enabled; /* both, in every session */
	int64 identity;
	int64 xmin;
} EtlTriggers;

extern const EtlTriggers *etl_triggers(void);
extern bool etl_capture_is_on(void);
extern bool etl_triggers_were_altered(const EtlSettings *settings);
extern bool etl_triggers_came_from_template(const EtlSettings *settings);
extern void etl_triggers_drop(void);
extern void etl_triggers_create(void);

#endif
