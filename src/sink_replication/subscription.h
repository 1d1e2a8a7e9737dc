/*
 * The options of a subscription, and the subscriptions of PostgreSQL's that serve it.
 *
 * There is one of those for each stream, and one of the subscription's own name that never
 * runs.  That one keeps the connection string, which only superusers can read there.
 */
#ifndef ETL_SINK_REPLICATION_SUBSCRIPTION_H
#define ETL_SINK_REPLICATION_SUBSCRIPTION_H

#include "catalog/pg_subscription.h"
#include "sink/replication.h"

extern List *etl_subscription_sinks(const EtlSubscription *subscription);
extern Subscription *etl_connection_subscription(const EtlSubscription *subscription);
extern void etl_create_pg_subscription(const char *name, const char *conninfo,
									   const EtlSubscription *subscription, bool has_slot);
extern void etl_set_pg_subscription_conninfo(const char *subscription, const char *conninfo);
extern void etl_drop_pg_subscription(const char *name);
extern const char *etl_slot_prefix(const EtlSubscription *subscription);
extern EtlSinkOptions etl_subscription_options(const EtlSubscription *subscription,
											   const char *subject);
extern int etl_subscription_max_lag(const EtlSubscription *subscription);
extern const char *etl_subscription_sink_name(const EtlSubscription *subscription,
											  const char *subject);
extern void etl_subscription_set_options(EtlSubscription *subscription, const char *json);
extern void etl_subscription_warn_of_unknown_columns(const EtlSubscription *subscription,
													 const List *announcements);

#endif
