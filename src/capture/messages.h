/* Changes as the lines of an error, a warning or a notification. */
#ifndef ETL_CAPTURE_MESSAGES_H
#define ETL_CAPTURE_MESSAGES_H

#include "policy/policy.h"
#include "store/notifications.h"
#include "store/versions.h"

/* A part of an ereport().  It keeps the statement, which can hold a secret, out of the log. */
#define ETL_HIDE_STATEMENT errhidestmt(true), errhidecontext(true)

extern char *etl_clip_lines(const List *lines, const char *separator);
extern const char *etl_version_literal(const EtlVersion *version);
extern EtlNotification etl_notification_of(const char *event, const EtlChangeSet *changes,
										   EtlAction action);
extern void etl_set_repetition(EtlNotification *notification, int32 version);

#endif
