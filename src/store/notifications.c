/* Storing and sending notifications. */
#include "postgres.h"

#include "commands/async.h"
#include "store/locks.h"
#include "store/notifications.h"
#include "store/settings.h"
#include "store/signing.h"

#define CHANNEL "etlantic"

/* Appends a notification in the form that markers and workers' tasks carry. */
void
etl_notification_encode(StringInfo out, const EtlNotification *notification)
{
	etl_put_string(out, notification->event);
	etl_put_string(out, notification->subject);
	etl_put_uint(out, notification->version);
	etl_put_optional_string(out, notification->action);
	etl_put_optional_string(out, notification->impact);
	etl_put_optional_string(out, notification->request);
	etl_put_string(out, notification->message);
	etl_put_hash(out, &notification->identity);
}

/* Reads what etl_notification_encode() wrote, and moves past it. */
EtlNotification
etl_notification_decode(EtlBytes *in)
{
	EtlNotification notification;

	notification.event = etl_get_string(in);
	notification.subject = etl_get_string(in);
	notification.version = (int32) etl_get_uint(in, PG_INT32_MAX);
	notification.action = etl_get_optional_string(in);
	notification.impact = etl_get_optional_string(in);
	notification.request = etl_get_optional_string(in);
	notification.message = etl_get_string(in);
	notification.identity = etl_get_hash(in);
	return notification;
}

/* Returns the hash by which a notification is known to repeat an earlier one. */
static EtlHash
once_key(const EtlNotification *notification, const EtlPolicy *policy, const char *environment)
{
	StringInfoData out;

	initStringInfo(&out);
	etl_put_string(&out, notification->subject);
	etl_put_hash(&out, &notification->identity);
	etl_put_string(&out, environment);
	etl_put_string(&out, policy->profile);
	etl_put_uint(&out, policy->revision);
	return etl_hash(etl_bytes_of(&out));
}

/*
 * Takes the locks that a commit needs to store and send notifications.  Returns false if they are
 * not free within a moment.
 */
bool
etl_notifications_lock(void)
{
	if (!etl_lock_briefly(ETL_LOCK_NOTIFICATIONS, 0))
		return false;
	if (etl_lock_notify_queue())
		return true;
	etl_unlock(ETL_LOCK_NOTIFICATIONS, 0);
	return false;
}

/*
 * Stores a notification and sends its id on the channel, unless it repeats an earlier one.  The
 * caller has called etl_notifications_lock(); others use etl_notify_at_commit().
 */
void
etl_notification_store(const EtlNotification *notification)
{
	const char *environment = etl_settings()->environment;
	const EtlPolicy *policy = etl_policy_in_force();
	EtlHash once = once_key(notification, policy, environment);
	EtlCursor *earlier = etl_cursor("notification_log_once");
	EtlRecord *record;

	Assert(etl_holds_lock(ETL_LOCK_NOTIFICATIONS, 0));
	etl_where_hash(earlier, &once);
	if (etl_cursor_finds(earlier))
		return;
	record = etl_record_create("notification_log");
	etl_set_text(record, "event", notification->event);
	etl_set_text(record, "subject", notification->subject);
	etl_set_optional_number(record, "version", notification->version);
	etl_set_text(record, "environment", environment);
	etl_set_text(record, "profile", policy->profile);
	etl_set_number(record, "policy_revision", policy->revision);
	etl_set_text(record, "action", notification->action);
	etl_set_text(record, "impact", notification->impact);
	etl_set_text(record, "request", notification->request);
	etl_set_text(record, "message", notification->message);
	etl_set_hash(record, "once", &once);
	Async_Notify(CHANNEL, psprintf(INT64_FORMAT, etl_evidence_append(record)));
}
