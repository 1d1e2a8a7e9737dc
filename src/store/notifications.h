/* Notifications: rows that alerting reads, whose ids are also sent with NOTIFY. */
#ifndef ETL_NOTIFICATIONS_H
#define ETL_NOTIFICATIONS_H

#include "model/bytes.h"

typedef struct EtlNotification
{
	const char *event;
	const char *subject;
	int32 version;		/* may be 0 */
	const char *action; /* this and the next two may be NULL */
	const char *impact;
	const char *request;
	const char *message;

	/* What makes it a repeat.  The environment and the policy's revision count too. */
	EtlHash identity;
} EtlNotification;

extern void etl_notification_encode(StringInfo out, const EtlNotification *notification);
extern EtlNotification etl_notification_decode(EtlBytes *in);
extern bool etl_notifications_lock(void);
extern void etl_notification_store(const EtlNotification *notification);

#endif
