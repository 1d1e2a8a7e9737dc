/* Changes as lines of a message. */
#ifndef ETL_MESSAGES_H
#define ETL_MESSAGES_H

#include "policy/policy.h"
#include "store/notifications.h"

/* The first lines, and a count of the rest. */
extern char *etl_clip_lines(const List *lines, const char *separator);

/* The news of a change set. */
extern EtlNotification etl_notification_of(const char *event, const EtlChangeSet *changes,
										   EtlAction action);

#endif
